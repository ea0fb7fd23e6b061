// Package unwind finds the callers in a copy of an x86-64 stack, by the rules in .eh_frame.
//
// The rules are read one function at a time, found through .eh_frame_hdr. Go's libraries for them want a whole section
// parsed first, which takes 170 ms and 53 MB for PyTorch's library, and leave kilobytes of garbage for each address.
// A test compares all of the C library's rules with delve's reading of them.
package unwind

import (
	"bytes"
	"debug/elf"
	"encoding/binary"
	"encoding/hex"
	"errors"
	"io"
	"sync"
)

var le = binary.LittleEndian

// Image is a program or library. Its addresses are those that its symbols have.
type Image struct {
	BuildID string // "" if it has none
	// Malformed counts the rules that could not be parsed or followed.
	Malformed int

	// Loaded, if set, is a process's memory in which the image lies at Base. It is read in preference to the file.
	Loaded io.ReaderAt
	Base   uint64

	file     io.ReaderAt
	entry    uint64
	segments []segment
	index    index
	// unindexed holds all functions of a file without .eh_frame_hdr, as static programs are.
	unindexed func() []*function

	functions  map[uint64]*function // by the address of the entry
	commons    map[uint64]*common   // the same
	usualEntry [256]byte
	// recent spares the index for a hot function, in which most samples have a new address.
	recent *function
	rowAt  map[uint64]*row
	rows   map[row]*row
}

type segment struct {
	address, offset, size uint64
	executable            bool
}

// Open reads a file's headers. The file must stay open.
func Open(file io.ReaderAt) (*Image, error) {
	const headerSize, programHeaderSize = 64, 56
	image := &Image{file: file}
	header := image.readOffset(0, headerSize)
	if len(header) < headerSize || !bytes.HasPrefix(header, []byte(elf.ELFMAG)) ||
		elf.Class(header[elf.EI_CLASS]) != elf.ELFCLASS64 || elf.Machine(le.Uint16(header[18:])) != elf.EM_X86_64 {
		return nil, errors.New("not an ELF file for x86-64")
	}
	image.entry = le.Uint64(header[24:])
	var indexAt uint64
	headers := image.readOffset(le.Uint64(header[32:]), uint64(le.Uint16(header[56:]))*programHeaderSize)
	for ; len(headers) >= programHeaderSize; headers = headers[programHeaderSize:] {
		s := segment{offset: le.Uint64(headers[8:]), address: le.Uint64(headers[16:]), size: le.Uint64(headers[32:])}
		switch elf.ProgType(le.Uint32(headers)) {
		case elf.PT_LOAD:
			s.executable = elf.ProgFlag(le.Uint32(headers[4:]))&elf.PF_X != 0
			image.segments = append(image.segments, s)
		case elf.PT_GNU_EH_FRAME:
			indexAt = s.address
		case elf.PT_NOTE:
			if id := buildID(image.readOffset(s.offset, s.size)); id != "" {
				image.BuildID = id
			}
		default:
		}
	}
	if len(image.segments) == 0 {
		return nil, errors.New("it has no segments")
	}
	image.Forget()
	image.readIndex(indexAt)
	image.unindexed = sync.OnceValue(image.readUnindexed)
	return image, nil
}

func buildID(notes []byte) string {
	const headerSize, gnuBuildID = 12, 3
	padded := func(size uint32) uint64 { return (uint64(size) + 3) &^ 3 }
	for len(notes) >= headerSize {
		size := le.Uint32(notes[4:])
		start := headerSize + padded(le.Uint32(notes))
		if start+uint64(size) > uint64(len(notes)) {
			break
		}
		if le.Uint32(notes[8:]) == gnuBuildID && string(notes[headerSize:start]) == "GNU\x00" {
			return hex.EncodeToString(notes[start : start+uint64(size)])
		}
		notes = notes[min(start+padded(size), uint64(len(notes))):]
	}
	return ""
}

// Reopen gives the image another way to its file.
func (i *Image) Reopen(file io.ReaderAt) { i.file = file }

// Forget frees what was cached.
func (i *Image) Forget() {
	i.functions = map[uint64]*function{}
	i.commons = map[uint64]*common{}
	i.rowAt = map[uint64]*row{}
	i.rows = map[row]*row{}
}

// Cached counts what Forget would free, in addresses.
func (i *Image) Cached() int { return len(i.rowAt) }

// Bias returns what the loader added to the image's addresses, given where it mapped code from which offset.
func (i *Image) Bias(start, offset uint64) (uint64, bool) {
	const pageSize = 4096
	for _, s := range i.segments {
		if s.executable && offset >= s.offset&^(pageSize-1) && offset < s.offset+s.size {
			return start - offset - (s.address - s.offset), true
		}
	}
	return 0, false
}

// Entry is where a program starts.
func (i *Image) Entry() uint64 { return i.entry }

// Read returns up to size bytes at an address.
func (i *Image) Read(address, size uint64) []byte {
	return i.readInto(make([]byte, min(size, mostBytes)), address)
}

func (i *Image) readInto(buffer []byte, address uint64) []byte {
	for _, s := range i.segments {
		if within := address - s.address; within < s.size {
			buffer = buffer[:min(uint64(len(buffer)), s.size-within)]
			if i.Loaded != nil {
				if _, err := i.Loaded.ReadAt(buffer, int64(i.Base+address)); err == nil {
					return buffer
				}
			}
			n, _ := i.file.ReadAt(buffer, int64(s.offset+within)) // callers check the length
			return buffer[:max(n, 0)]
		}
	}
	return nil
}

// mostBytes is far beyond any header or function's rules.
const mostBytes = 1 << 20

func (i *Image) readOffset(offset, size uint64) []byte {
	data := make([]byte, min(size, mostBytes))
	n, _ := i.file.ReadAt(data, int64(offset)) // callers check the length
	return data[:max(n, 0)]
}
