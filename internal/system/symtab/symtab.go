// Package symtab opens the very build of a library that ran, and finds the functions at its addresses.
// The recorder uses it while a rank runs, and the report afterwards.
package symtab

import (
	"bufio"
	"cmp"
	"debug/elf"
	"encoding/binary"
	"io"
	"slices"
	"strings"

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
	best := make([]symbol, len(addresses))
	for _, file := range slices.Compact(files) {
		for _, kind := range []elf.SectionType{elf.SHT_SYMTAB, elf.SHT_DYNSYM} {
			if table := file.SectionByType(kind); table != nil && int(table.Link) < len(file.Sections) {
				scanTable(table, file.Sections[table.Link], addresses, best)
			}
		}
	}
	functions := make([]Function, len(addresses))
	for i, s := range best {
		functions[i] = s.Function
	}
	return functions
}

func scanTable(table, names *elf.Section, addresses []uint64, best []symbol) {
	const indirectFunction = elf.STT_LOOS
	reader := bufio.NewReaderSize(table.Open(), 64<<10)
	for entry := make([]byte, elf.Sym64Size); ; {
		if _, err := io.ReadFull(reader, entry); err != nil {
			return
		}
		kind := elf.ST_TYPE(entry[4])
		isDefined := elf.SectionIndex(le.Uint16(entry[6:])) != elf.SHN_UNDEF
		if kind != elf.STT_FUNC && kind != indirectFunction || !isDefined {
			continue
		}
		s := symbol{
			Function{Start: le.Uint64(entry[8:]), Size: le.Uint64(entry[16:])}, elf.ST_BIND(entry[4]) == elf.STB_LOCAL,
		}
		i, _ := slices.BinarySearch(addresses, s.Start)
		for ; i < len(addresses) && addresses[i]-s.Start < s.Size; i++ {
			if s.Name == "" {
				s.Name = nameAt(names, le.Uint32(entry))
			}
			if s.Name != "" && (best[i].Name == "" || compare(s, best[i]) < 0) {
				best[i] = s
			}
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
