package unwind

import (
	"cmp"
	"debug/elf"
	"slices"
	"sort"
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

func (i *Image) readIndex(address uint64) {
	// Version 1 with four-byte fields, which is all that linkers write.
	const version, unsigned4, signed4InSection = 1, 0x03, 0x3b
	header := i.Read(address, indexHeaderSize)
	if address == 0 || len(header) < indexHeaderSize || header[0] != version || header[2] != unsigned4 ||
		header[3] != signed4InSection {
		return
	}
	i.index = index{
		address: address, count: int(le.Uint32(header[8:])), firsts: map[int]uint64{},
		page: make([]byte, entriesPerPage*indexEntrySize),
	}
}

// readUnindexed lists the functions of a file without an index.
func (i *Image) readUnindexed() (functions []*function) {
	const most = 2 << 20 // parsed, it takes about three times this
	defer func() {
		if recover() != nil { // debug/elf is not hardened against damaged files
			i.Malformed++
		}
	}()
	file, err := elf.NewFile(i.file)
	if err != nil {
		return nil
	}
	section := file.Section(".eh_frame")
	if section == nil || section.Size > most {
		return nil
	}
	data, _ := section.Data()
	for all := (cursor{rest: string(data)}); ; {
		entry := cursor{rest: all.take(all.fixed(4, false))}
		if entry.rest == "" {
			break
		}
		entry.end = section.Addr + uint64(len(data)-len(all.rest))
		if f := i.parseFunction(entry); f != nil {
			functions = append(functions, f)
		}
	}
	slices.SortFunc(functions, func(a, b *function) int { return cmp.Compare(a.start, b.start) })
	return functions
}

func (i *Image) unindexedFunction(address uint64) *function {
	all := i.unindexed()
	n := sort.Search(len(all), func(n int) bool { return all[n].start > address }) - 1
	if n < 0 || !all[n].covers(address) {
		return nil
	}
	return all[n]
}

func (x index) field(bytes []byte) uint64 { return x.address + uint64(int32(le.Uint32(bytes))) }

func (i *Image) entries(first, count int) []byte {
	return i.readInto(i.index.page[:min(count, i.index.count-first)*indexEntrySize],
		i.index.address+indexHeaderSize+uint64(first)*indexEntrySize)
}

// Function returns the start of the function that holds an address, which even a stripped file tells.
func (i *Image) Function(address uint64) (start uint64, found bool) {
	if function := i.function(address); function != nil {
		return function.start, true
	}
	return 0, false
}

func (i *Image) function(address uint64) *function {
	if i.recent.covers(address) {
		return i.recent
	}
	x := i.index
	if x.count == 0 {
		return i.unindexedFunction(address)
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
		function = i.parseFunction(i.entryAt(at))
		i.functions[at] = function
	}
	if !function.covers(address) {
		return nil
	}
	i.recent = function
	return function
}
