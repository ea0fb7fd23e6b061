package probe

import (
	"encoding/binary"
	"encoding/hex"
	"slices"
	"strings"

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

func (m *Memory) place(home, offset uint64) (place rundir.Place, isKnown bool) {
	const longestPath, longestBuildID = 1024, 64
	entry, text := m.shared.places.at(home)
	_, build := m.shared.places.at(entry.site)
	if entry.kind != placeLibrary || len(text) > longestPath || len(build) > longestBuildID {
		return place, false
	}
	library := trace.Library{Path: strings.TrimSuffix(string(text), " (deleted)"), BuildID: hex.EncodeToString(build)}
	return rundir.Place{Home: &rundir.Home{Library: library}, Offset: offset}, true
}
