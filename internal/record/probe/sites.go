package probe

import (
	"encoding/binary"
	"encoding/hex"
	"slices"
	"strings"
	"unsafe"

	"github.com/rankprof/rankprof/internal/record/sample/python"
	"github.com/rankprof/rankprof/internal/rundir"
	"github.com/rankprof/rankprof/internal/trace"
)

// at returns an entry and its text.
func (t *table) at(id uint64) (name, []byte) {
	entry := t.entries[id%maxNames]
	text := t.text[min(int(entry.offset), len(t.text)):]
	return entry, text[:min(int(entry.length), len(text))]
}

// site lists the places of a site, the innermost first. Libraries have the paths by which the loader knows them.
func (m *Memory) site(id uint64) (places []rundir.Place) {
	const mostPlaces, linkSize = 8, 8
	for id != 0 && len(places) < mostPlaces {
		entry, link := m.shared.places.at(id)
		if entry.kind != placeOffset || len(link) != linkSize {
			break
		}
		if place, isKnown := m.place(uint64(binary.LittleEndian.Uint32(link)), entry.site); isKnown {
			places = append(places, place)
		}
		id = uint64(binary.LittleEndian.Uint32(link[4:]))
	}
	slices.Reverse(places)
	return places
}

// The probe keeps to these lengths, but the program may have overwritten its table.
const longestPath, longestBuildID = 4096, 64

func (m *Memory) place(home, offset uint64) (place rundir.Place, isKnown bool) {
	entry, text := m.shared.places.at(home)
	if entry.kind == placeCode && len(text) == int(unsafe.Sizeof(pythonCode{})) {
		var code pythonCode
		copy(unsafe.Slice((*byte)(unsafe.Pointer(&code)), len(text)), text)
		return m.placeInPython(code, int(int32(offset)))
	}
	_, build := m.shared.places.at(entry.site)
	if entry.kind != placeLibrary || len(text) > longestPath || len(build) > longestBuildID {
		return place, false
	}
	library := trace.Library{Path: strings.TrimSuffix(string(text), " (deleted)"), BuildID: hex.EncodeToString(build)}
	return rundir.Place{Home: &rundir.Home{Library: library}, Offset: offset}, true
}

func (m *Memory) placeInPython(code pythonCode, offset int) (place rundir.Place, isKnown bool) {
	text := func(id uint32) string {
		entry, data := m.shared.places.at(uint64(id))
		return python.Text(data[:min(len(data), longestPath)], int(min(entry.site, 4)))
	}
	place.Home = &rundir.Home{Library: trace.Library{Path: text(code.file)}, Function: text(code.name)}
	if _, table := m.shared.places.at(uint64(code.lines)); code.lines != 0 {
		place.Offset = uint64(python.Line(int(code.minor), table, int(code.firstLine), offset))
	}
	return place, place.Home.Function != ""
}
