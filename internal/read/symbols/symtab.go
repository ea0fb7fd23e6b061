package symbols

import (
	"bufio"
	"cmp"
	"debug/elf"
	byteorder "encoding/binary"
	"io"
	"slices"
	"strings"

	"golang.org/x/sys/unix"
)

var le = byteorder.LittleEndian

// A symbol is one that covers a wanted address.
type symbol struct {
	function
	local bool
}

// findFunctions returns the function at each of the sorted addresses, or the zero function.
//
// debug/elf would build every symbol's name, which for PyTorch's library takes 419 MB.
// This streams the tables, and reads only the names of the symbols that are hit.
func findFunctions(addresses []uint64, files ...*elf.File) []function {
	best := make([]symbol, len(addresses))
	for _, file := range slices.Compact(files) {
		for _, kind := range []elf.SectionType{elf.SHT_SYMTAB, elf.SHT_DYNSYM} {
			if table := file.SectionByType(kind); table != nil && int(table.Link) < len(file.Sections) {
				scanTable(table, file.Sections[table.Link], addresses, best)
			}
		}
	}
	functions := make([]function, len(addresses))
	for i, s := range best {
		functions[i] = s.function
	}
	return functions
}

// madeReadable replaces symbols by the names that the source has.
func madeReadable(functions []function) []function {
	readableOf := map[string]string{}
	for i, f := range functions {
		if _, known := readableOf[f.name]; !known {
			readableOf[f.name] = readable(f.name)
		}
		functions[i].name = readableOf[f.name]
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
			function{start: le.Uint64(entry[8:]), size: le.Uint64(entry[16:])}, elf.ST_BIND(entry[4]) == elf.STB_LOCAL,
		}
		i, _ := slices.BinarySearch(addresses, s.start)
		for ; i < len(addresses) && addresses[i]-s.start < s.size; i++ {
			if s.name == "" {
				s.name = nameAt(names, le.Uint32(entry))
			}
			if s.name != "" && (best[i].name == "" || compare(s, best[i]) < 0) {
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
		n := len(s.name) - len(strings.TrimLeft(s.name, "_"))
		if strings.HasPrefix(s.name, "MPI_") {
			return -1
		} else if s.local {
			n += 2
		}
		return n
	}
	return cmp.Or(cmp.Compare(b.start, a.start), obscurity(a)-obscurity(b), len(a.name)-len(b.name),
		cmp.Compare(b.name, a.name))
}
