package ptrace

import (
	"encoding/binary"
	"fmt"
	"slices"
	"strconv"

	"golang.org/x/sys/unix"

	"github.com/rankprof/rankprof/internal/system/remote"
)

// A transfer is a blocking read or write that the stop cut short. Many programs count on all bytes being moved,
// so the thread is made to move the rest in further calls, and then sees one call that did it all.
type transfer struct {
	original registers // with the bytes moved so far as the result
	next     registers // the call for the rest, without its buffer
	rest     []memoryRange
	inCall   bool
}

type memoryRange struct{ address, size uint64 }

// cutTransfer returns nil unless a thread's call has moved only a part, and would have waited to move all.
func cutTransfer(tid int, r registers) *transfer {
	const longModeSegment, syscallSize = 0x33, 2
	if r.syscall == noSyscall || int64(r.rax) <= 0 || r.cs != longModeSegment {
		return nil
	}
	t := &transfer{original: r, next: r, rest: []memoryRange{{r.rsi, r.rdx}}}
	t.next.rax = r.syscall
	t.next.syscall = noSyscall
	t.next.rip = r.rip - syscallSize
	switch r.syscall {
	case sysRead, sysWrite, sysSendto, sysRecvfrom:
	case sysGetrandom:
		t.rest = []memoryRange{{r.rdi, r.rsi}}
	case sysWritev:
		t.next.rax = sysWrite
		t.rest = readSpans(tid, memoryRange{r.rsi, r.rdx})
	case sysSendmsg:
		const vectorInMessage = 16
		t.next.rax = sysSendto
		t.next.r10 = r.rdx
		t.next.r8 = 0
		t.next.r9 = 0
		t.rest = nil
		if vector := readSpans(tid, memoryRange{r.rsi + vectorInMessage, 1}); len(vector) == 1 {
			t.rest = readSpans(tid, vector[0])
		}
	default:
		return nil
	}
	t.skip(r.rax)
	if len(t.rest) == 0 || !wouldWait(tid, t.next) {
		return nil
	}
	return t
}

// readSpans reads an array of struct iovec.
func readSpans(tid int, array memoryRange) (spans []memoryRange) {
	const most, size = 1024, 16
	data := make([]byte, min(array.size, most)*size)
	if _, err := remote.Memory(tid).ReadAt(data, int64(array.address)); err != nil {
		return nil
	}
	for entry := range slices.Chunk(data, size) {
		spans = append(spans, memoryRange{binary.LittleEndian.Uint64(entry), binary.LittleEndian.Uint64(entry[8:])})
	}
	return spans
}

func (t *transfer) skip(bytes uint64) {
	for len(t.rest) > 0 && t.rest[0].size <= bytes {
		bytes -= t.rest[0].size
		t.rest = t.rest[1:]
	}
	if len(t.rest) > 0 {
		t.rest[0] = memoryRange{t.rest[0].address + bytes, t.rest[0].size - bytes}
	}
}

func wouldWait(tid int, call registers) bool {
	if call.rax == sysGetrandom {
		return true
	}
	var file unix.Stat_t
	path := fmt.Sprintf("/proc/%d/fd/%d", tid, int32(call.rdi))
	if unix.Stat(path, &file) != nil {
		return false
	}
	kind := file.Mode & unix.S_IFMT
	if call.rax == sysRead {
		const zeroAndRandom = 1
		return kind == unix.S_IFCHR && unix.Major(file.Rdev) == zeroAndRandom
	}
	flags, err := strconv.ParseUint(procField(tid, fmt.Sprintf("fdinfo/%d", int32(call.rdi)), "flags:"), 8, 64)
	if err != nil || flags&unix.O_NONBLOCK != 0 {
		return false
	}
	switch call.rax {
	case sysSendto:
		return call.r10&unix.MSG_DONTWAIT == 0
	case sysRecvfrom:
		return call.r10&(unix.MSG_WAITALL|unix.MSG_DONTWAIT|unix.MSG_PEEK) == unix.MSG_WAITALL && isStream(path)
	}
	return kind == unix.S_IFIFO || kind == unix.S_IFSOCK || kind == unix.S_IFCHR
}

func isStream(socket string) bool {
	name := make([]byte, 32)
	_, err := unix.Getxattr(socket, "system.sockprotoname", name)
	return err == nil && slices.Contains([]string{"TCP", "TCPv6", "UNIX-STREAM"}, unix.ByteSliceToString(name))
}

// passed notes the start or the end of a call for the rest.
func (t *transfer) passed(r registers) {
	t.inCall = !t.inCall
	if t.inCall {
		return
	}
	switch errno := r.errno(); {
	case int64(r.rax) > 0:
		t.original.rax += r.rax
		t.skip(r.rax)
	case errno != unix.EINTR && (errno < firstRestart || errno > lastRestart):
		t.rest = nil // the program's next call meets the same error, or the end
	}
}

// proceed sets a stopped thread up for the next call, or else for going on, and reports which.
func (t *transfer) proceed(tid int, giveUp bool) (more bool) {
	if t.inCall {
		if giveUp {
			_ = request(unix.PTRACE_INTERRUPT, tid, 0) // so that the call cannot block
		}
		return true
	}
	if giveUp || len(t.rest) == 0 {
		t.original.set(tid)
		return false
	}
	call := t.next
	if call.rax == sysGetrandom {
		call.rdi = t.rest[0].address
		call.rsi = t.rest[0].size
	} else {
		call.rsi = t.rest[0].address
		call.rdx = t.rest[0].size
	}
	call.set(tid)
	return true
}
