// Package symtab opens the very build of a library that ran, and finds the functions at its addresses.
// The recorder uses it while a rank runs, and the report afterwards.
package symtab

import (
	"cmp"
	"debug/elf"
	"encoding/binary"
	"io"
	"slices"
	"strings"
	"sync"

	"golang.org/x/sys/unix"
)

var le = binary.LittleEndian

// Function is a symbol and the addresses that it covers.
type Function struct {
	Start, Size uint64
	Name        string
}

// Functions are those of one library that are known so far, by start.
type Functions []Function

// Add keeps the first of several functions that have one start.
func (known *Functions) Add(functions ...Function) {
	all := append(*known, functions...)
	slices.SortStableFunc(all, func(a, b Function) int { return cmp.Compare(a.Start, b.Start) })
	*known = slices.CompactFunc(all, func(a, b Function) bool { return a.Start == b.Start })
}

// NameAt returns "" for an address in none of them.
func (known Functions) NameAt(address uint64) string {
	i, found := slices.BinarySearchFunc(known, address, func(f Function, address uint64) int {
		return cmp.Compare(f.Start, address)
	})
	if !found {
		i--
	}
	if i < 0 || address-known[i].Start >= known[i].Size {
		return ""
	}
	return known[i].Name
}

// A symbol is one that covers a wanted address.
type symbol struct {
	Function
	local bool
}

// Find returns the function at each of the sorted addresses, or the zero function.
//
// debug/elf would build every symbol's name, which for PyTorch's library takes 419 MB.
// This streams the tables, and reads only the names of the symbols that are hit.
func Find(addresses []uint64, files ...*elf.File) []Function {
	s := searches.Get().(*search)
	defer searches.Put(s)
	s.addresses = addresses
	s.best = make([]symbol, len(addresses))
	clear(s.near[:])
	for _, address := range addresses {
		word, bit := s.nearBit(address)
		*word |= bit
	}
	for _, file := range slices.Compact(files) {
		for _, kind := range []elf.SectionType{elf.SHT_SYMTAB, elf.SHT_DYNSYM} {
			if table := file.SectionByType(kind); table != nil && int(table.Link) < len(file.Sections) {
				s.scan(table, file.Sections[table.Link])
			}
		}
	}
	functions := make([]Function, len(addresses))
	for i, best := range s.best {
		functions[i] = best.Function
	}
	return functions
}

// A search is one call of Find.
type search struct {
	addresses []uint64
	best      []symbol
	// near has a bit for each KiB of code that holds an address, folded to its own size. It rules out nearly all
	// symbols at a glance, which matters because PyTorch's library has 700,000.
	near   [1 << 10]uint64
	buffer [1365 * elf.Sym64Size]byte
}

var searches = sync.Pool{New: func() any { return new(search) }}

const nearBytes = 1 << 10

func (s *search) nearBit(address uint64) (word *uint64, bit uint64) {
	number := address / nearBytes
	return &s.near[number/64%uint64(len(s.near))], 1 << (number % 64)
}

func (s *search) isNear(address uint64) bool {
	word, bit := s.nearBit(address)
	return *word&bit != 0
}

func (s *search) scan(table, names *elf.Section) {
	for reader := table.Open(); ; {
		n, err := io.ReadFull(reader, s.buffer[:])
		for entries := s.buffer[:n]; len(entries) >= elf.Sym64Size; entries = entries[elf.Sym64Size:] {
			start := le.Uint64(entries[8:])
			size := le.Uint64(entries[16:])
			if size > nearBytes || s.isNear(start) || s.isNear(start+size) {
				s.consider(entries, Function{Start: start, Size: size}, names)
			}
		}
		if err != nil {
			return
		}
	}
}

func (s *search) consider(entry []byte, function Function, names *elf.Section) {
	const indirectFunction = elf.STT_LOOS
	kind := elf.ST_TYPE(entry[4])
	isDefined := elf.SectionIndex(le.Uint16(entry[6:])) != elf.SHN_UNDEF
	if kind != elf.STT_FUNC && kind != indirectFunction || !isDefined {
		return
	}
	found := symbol{function, elf.ST_BIND(entry[4]) == elf.STB_LOCAL}
	i, _ := slices.BinarySearch(s.addresses, found.Start)
	for ; i < len(s.addresses) && s.addresses[i]-found.Start < found.Size; i++ {
		if found.Name == "" {
			found.Name = nameAt(names, le.Uint32(entry))
		}
		if found.Name != "" && (s.best[i].Name == "" || compare(found, s.best[i]) < 0) {
			s.best[i] = found
		}
	}
}

func nameAt(names *elf.Section, offset uint32) string {
	for size := 256; size <= 64<<10; size *= 16 {
		data := make([]byte, size)
		n, _ := names.ReadAt(data, int64(offset))
		if name := unix.ByteSliceToString(data[:n]); len(name) < n {
			name, _, _ = strings.Cut(name, "@") // the symbol's version
			return name
		}
	}
	return ""
}

// compare puts the innermost symbol first, and of a function's aliases the one that programs use.
func compare(a, b symbol) int {
	obscurity := func(s symbol) int {
		n := len(s.Name) - len(strings.TrimLeft(s.Name, "_"))
		if strings.HasPrefix(s.Name, "MPI_") {
			return -1
		} else if s.local {
			n += 2
		}
		return n
	}
	return cmp.Or(cmp.Compare(b.Start, a.Start), obscurity(a)-obscurity(b), len(a.Name)-len(b.Name),
		cmp.Compare(b.Name, a.Name))
}
