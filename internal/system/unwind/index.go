package unwind

import (
	"debug/elf"
	"slices"
	"sort"

	"github.com/go-delve/delve/pkg/dwarf/frame"
)

// index is the sorted table in .eh_frame_hdr; see the Linux Standard Base Core, section 10.6.2.
// Each entry has a function's start and the address of its rules, both relative to the section.
type index struct {
	address uint64
	count   int
	// firsts caches the first function of each page of entries, so that a search mostly reads one page.
	firsts map[int]uint64
	page   []byte
}

const (
	indexHeaderSize = 12
	indexEntrySize  = 8
	entriesPerPage  = 128
)

func (i *Image) readIndex(address uint64) bool {
	// Version 1 with four-byte fields, which is all that linkers write.
	const version, unsigned4, signed4InSection = 1, 0x03, 0x3b
	header := i.Read(address, indexHeaderSize)
	if address == 0 || len(header) < indexHeaderSize || header[0] != version || header[2] != unsigned4 ||
		header[3] != signed4InSection {
		return false
	}
	i.index = index{
		address: address, count: int(le.Uint32(header[8:])), firsts: map[int]uint64{},
		page: make([]byte, entriesPerPage*indexEntrySize),
	}
	return true
}

func (i *Image) readUnindexed() {
	const most = 2 << 20 // parsed, it takes about five times this
	defer ignoreMalformed()
	file, err := elf.NewFile(i.file)
	if err != nil {
		return
	}
	if section := file.Section(".eh_frame"); section != nil && section.Size <= most {
		data, _ := section.Data()
		functions, _ := frame.Parse(data, le, 0, 8, section.Addr)
		i.unindexed = functions.Append(nil) // sorts them
	}
}

// ignoreMalformed is deferred around delve, which panics on rules that are cut short.
func ignoreMalformed() { _ = recover() }

func (x index) field(bytes []byte) uint64 { return x.address + uint64(int32(le.Uint32(bytes))) }

func (i *Image) entries(first, count int) []byte {
	return i.readInto(i.index.page[:min(count, i.index.count-first)*indexEntrySize],
		i.index.address+indexHeaderSize+uint64(first)*indexEntrySize)
}

// Function returns the start of the function that holds an address, which even a stripped file tells.
func (i *Image) Function(address uint64) (start uint64, found bool) {
	if function := i.function(address); function != nil {
		return function.Begin(), true
	}
	return 0, false
}

func (i *Image) function(address uint64) *frame.FrameDescriptionEntry {
	if i.recent != nil && i.recent.Cover(address) {
		return i.recent
	}
	x := i.index
	if x.count == 0 {
		function, _ := i.unindexed.FDEForPC(address)
		return function
	}
	page := sort.Search((x.count+entriesPerPage-1)/entriesPerPage, func(page int) bool {
		if _, known := x.firsts[page]; !known {
			if entry := i.entries(page*entriesPerPage, 1); len(entry) == indexEntrySize {
				x.firsts[page] = x.field(entry)
			}
		}
		return x.firsts[page] > address
	}) - 1
	if page < 0 {
		return nil
	}
	entries := i.entries(page*entriesPerPage, entriesPerPage)
	n := sort.Search(len(entries)/indexEntrySize, func(n int) bool {
		return x.field(entries[n*indexEntrySize:]) > address
	}) - 1
	if n < 0 {
		return nil
	}
	at := x.field(entries[n*indexEntrySize+4:])
	function, known := i.functions[at]
	if !known {
		function = i.parseFunction(at)
		i.functions[at] = function
	}
	if function == nil || !function.Cover(address) {
		return nil
	}
	i.recent = function
	return function
}

// parseFunction makes a section of one function's entry and the common entry to which it points.
func (i *Image) parseFunction(at uint64) *frame.FrameDescriptionEntry {
	defer ignoreMalformed()
	own := i.record(at)
	if own == nil {
		return nil
	}
	common := i.record(at + 4 - uint64(le.Uint32(own[4:])))
	le.PutUint32(own[4:], uint32(len(common)+4))
	functions, err := frame.Parse(slices.Concat(common, own), le, 0, 8, at-uint64(len(common)))
	if err != nil || len(functions) != 1 {
		return nil
	}
	return functions[0]
}

func (i *Image) record(at uint64) []byte {
	const usual = 128
	data := i.Read(at, usual)
	if len(data) < 8 {
		return nil
	}
	size := 4 + uint64(le.Uint32(data))
	if size > usual {
		data = i.Read(at, size)
	}
	if size < 8 || size > uint64(len(data)) {
		return nil
	}
	return data[:size]
}
