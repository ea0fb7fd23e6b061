package symbols

import (
	"debug/dwarf"
	"debug/elf"
	"path/filepath"
	"slices"
	"strings"
)

// A source is a place in a function's text.
type source struct {
	name, file string
	line       int
}

// mostDebugBytes bounds the memory of a report, since debug/dwarf holds whole sections.
const mostDebugBytes = 512 << 20

// findSources returns for each of the sorted addresses its place, and then those where that was inlined.
func findSources(addresses []uint64, file *elf.File, path string) [][]source {
	sources := make([][]source, len(addresses))
	data := debugData(file, path)
	if data == nil {
		return sources
	}
	for units := data.Reader(); ; units.SkipChildren() {
		entry, err := units.Next()
		if err != nil || entry == nil {
			return sources
		}
		u := unit{data: data, addresses: addresses, sources: sources}
		if len(u.covered(entry)) > 0 {
			u.read(entry)
		}
	}
}

func debugData(file *elf.File, path string) *dwarf.Data {
	// Nearly every stack has the C library, whose lines help nobody and take a quarter of a second to unpack.
	for _, start := range []string{"libc.so", "libc-2", "ld-linux", "ld-2", "libm.so", "libm-2", "libpthread"} {
		if strings.HasPrefix(filepath.Base(path), start) {
			return nil
		}
	}
	var size uint64
	for _, section := range file.Sections {
		if strings.HasPrefix(section.Name, ".debug_") {
			size += min(section.Size, mostDebugBytes)
		}
	}
	if size == 0 || size >= mostDebugBytes {
		return nil
	}
	data, _ := file.DWARF() // without it, the symbols still give names
	return data
}

// A unit reads one compilation unit.
type unit struct {
	data      *dwarf.Data
	addresses []uint64
	sources   [][]source
	files     []*dwarf.LineFile
}

// covered returns the indices of the addresses within an entry's code.
func (u *unit) covered(entry *dwarf.Entry) (indices []int) {
	ranges, _ := u.data.Ranges(entry)
	for _, r := range ranges {
		indices = u.appendWithin(indices, r[0], r[1])
	}
	return indices
}

func (u *unit) appendWithin(indices []int, start, end uint64) []int {
	if start <= 1 { // what the linker left of code that it dropped
		return indices
	}
	for i, _ := slices.BinarySearch(u.addresses, start); i < len(u.addresses) && u.addresses[i] < end; i++ {
		indices = append(indices, i)
	}
	return indices
}

func (u *unit) read(entry *dwarf.Entry) {
	lines, err := u.data.LineReader(entry)
	if err != nil || lines == nil {
		return
	}
	innermost := u.readLines(lines)
	u.files = lines.Files()
	chains := map[int][]*dwarf.Entry{} // outermost first
	reader := u.data.Reader()
	reader.Seek(entry.Offset)
	for depth := 0; ; {
		child, err := reader.Next()
		if err != nil || child == nil {
			break
		}
		if child.Tag == dwarf.TagSubprogram || child.Tag == dwarf.TagInlinedSubroutine {
			for _, i := range u.covered(child) {
				if child.Tag == dwarf.TagSubprogram {
					chains[i] = nil
				}
				chains[i] = append(chains[i], child)
			}
		}
		if child.Children {
			depth++
		} else if child.Tag == 0 {
			depth--
		}
		if depth == 0 {
			break
		}
	}
	for i, place := range innermost {
		u.sources[i] = u.unfold(place, chains[i])
	}
}

func (u *unit) readLines(lines *dwarf.LineReader) map[int]source {
	places := map[int]source{}
	var previous, row dwarf.LineEntry
	var indices []int
	for dropped, first := false, true; lines.Next(&row) == nil; previous, first = row, row.EndSequence {
		if first {
			dropped = row.Address <= 1
		} else if !dropped && previous.File != nil {
			indices = u.appendWithin(indices[:0], previous.Address, row.Address)
			for _, i := range indices {
				places[i] = source{file: previous.File.Name, line: previous.Line}
			}
		}
	}
	return places
}

// unfold gives each function of a chain the place at which it calls the next.
func (u *unit) unfold(place source, chain []*dwarf.Entry) (sources []source) {
	if len(chain) == 0 {
		return []source{place}
	}
	for _, entry := range slices.Backward(chain) {
		place.name = u.nameOf(entry)
		sources = append(sources, place)
		place = source{}
		if file, known := entry.Val(dwarf.AttrCallFile).(int64); known && uint64(file) < uint64(len(u.files)) &&
			u.files[file] != nil {
			line, _ := entry.Val(dwarf.AttrCallLine).(int64)
			place = source{file: u.files[file].Name, line: int(line)}
		}
	}
	return sources
}

// nameOf follows an entry to its declaration, and prefers the symbol, which has the namespace.
func (u *unit) nameOf(entry *dwarf.Entry) (name string) {
	const oldLinkageName, mostSteps = dwarf.Attr(0x2007), 8
	for range mostSteps {
		for _, attribute := range []dwarf.Attr{dwarf.AttrLinkageName, oldLinkageName} {
			if symbol, _ := entry.Val(attribute).(string); symbol != "" && readable(symbol) != fortranMain {
				return readable(symbol)
			}
		}
		if plain, known := entry.Val(dwarf.AttrName).(string); known {
			name = readable(plain)
		}
		origin, known := entry.Val(dwarf.AttrAbstractOrigin).(dwarf.Offset)
		if !known {
			origin, known = entry.Val(dwarf.AttrSpecification).(dwarf.Offset)
			if !known {
				break
			}
		}
		reader := u.data.Reader()
		reader.Seek(origin)
		entry, _ = reader.Next()
		if entry == nil {
			break
		}
	}
	return name
}
