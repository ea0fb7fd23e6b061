// Package remote reads another process's memory without stopping it; see process_vm_readv(2).
package remote

import (
	"encoding/binary"
	"io"
	"unsafe"

	"golang.org/x/sys/unix"
)

// Memory is that of the process to which a thread id belongs. Offsets are addresses.
type Memory int

// ReadAt reads up to the first page that is not mapped.
func (m Memory) ReadAt(into []byte, address int64) (int, error) {
	if len(into) == 0 {
		return 0, nil
	}
	n, err := m.Gather(into, []unix.RemoteIovec{{Base: uintptr(address), Len: len(into)}})
	if err == nil && n < len(into) {
		err = io.ErrUnexpectedEOF
	}
	return n, err
}

// MaxRanges is the most that Gather takes.
const MaxRanges = 1024

// Gather reads ranges one after the other into a buffer, up to the first that fails.
func (m Memory) Gather(into []byte, ranges []unix.RemoteIovec) (int, error) {
	local := unix.Iovec{Base: unsafe.SliceData(into)}
	local.SetLen(len(into))
	n, err := unix.ProcessVMReadv(int(m), []unix.Iovec{local}, ranges, 0)
	return max(n, 0), err
}

const pageSize = 4096

// Pages reads words, and keeps the last few pages, so that neighbours cost one call and are of one moment.
type Pages struct {
	Memory  Memory
	numbers [8]uint64 // 0 for none
	pages   [8][pageSize]byte
	next    int
}

// Reset forgets what was read, and turns to a process.
func (p *Pages) Reset(memory Memory) {
	p.Memory = memory
	p.numbers = [len(p.numbers)]uint64{}
}

// IsEmpty reports whether nothing has been read since the last reset.
func (p *Pages) IsEmpty() bool { return p.numbers == [len(p.numbers)]uint64{} }

// Word reads eight bytes.
func (p *Pages) Word(address uint64) (uint64, bool) {
	var word [8]byte
	for filled := 0; filled < len(word); {
		at := address + uint64(filled)
		page := p.page(at / pageSize)
		if page == nil {
			return 0, false
		}
		filled += copy(word[filled:], page[at%pageSize:])
	}
	return binary.LittleEndian.Uint64(word[:]), true
}

func (p *Pages) page(number uint64) []byte {
	if number == 0 {
		return nil
	}
	for i, held := range p.numbers {
		if held == number {
			return p.pages[i][:]
		}
	}
	i := p.next
	p.next = (i + 1) % len(p.numbers)
	p.numbers[i] = 0
	if _, err := p.Memory.ReadAt(p.pages[i][:], int64(number*pageSize)); err != nil {
		return nil
	}
	p.numbers[i] = number
	return p.pages[i][:]
}
