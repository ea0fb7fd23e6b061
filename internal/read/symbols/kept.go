package symbols

import (
	"maps"
	"slices"

	"github.com/rankprof/rankprof/internal/rundir"
	"github.com/rankprof/rankprof/internal/system/symtab"
	"github.com/rankprof/rankprof/internal/trace"
)

// readKept takes what it can. The names in a damaged file are looked up again, and the file is replaced.
func (t *Table) readKept(runFolder string) {
	all, err := rundir.ReadSymbols(runFolder)
	t.keptIsDamaged = err != nil
	for _, kept := range all {
		l := t.library(kept.Library)
		text := func(index uint64) string {
			if index >= uint64(len(kept.Texts)) {
				return ""
			}
			return kept.Texts[index]
		}
		functions := make([]symtab.Function, len(kept.Functions))
		for i, f := range kept.Functions {
			functions[i] = symtab.Function{Start: f[0], Size: f[1], Name: text(f[2])}
		}
		l.functions.Add(functions...)
		for _, place := range kept.Places {
			var frames []*trace.Frame
			for i := 1; i+2 < len(place) && text(place[i]) != ""; i += 3 {
				frame := l.frame(place[0], text(place[i]))
				frame.File = text(place[i+1])
				frame.Line = int(int32(place[i+2]))
				frame.Inlined = i+3 < len(place)
				frames = append(frames, frame)
			}
			if len(frames) > 0 {
				l.frames[place[0]] = frames
			}
		}
	}
}

func keep(runFolder string, libraries []*library) error {
	var all []rundir.Symbols
	for _, l := range libraries {
		kept := rundir.Symbols{Library: l.Library}
		indices := map[string]uint64{}
		index := func(text string) uint64 {
			if _, known := indices[text]; !known {
				indices[text] = uint64(len(kept.Texts))
				kept.Texts = append(kept.Texts, text)
			}
			return indices[text]
		}
		for _, f := range l.functions {
			kept.Functions = append(kept.Functions, [3]uint64{f.Start, f.Size, index(f.Name)})
		}
		for _, address := range slices.Sorted(maps.Keys(l.frames)) {
			place := []uint64{address}
			for _, frame := range l.frames[address] {
				place = append(place, index(frame.Function), index(frame.File), uint64(frame.Line))
			}
			if len(place) > 1 {
				kept.Places = append(kept.Places, place)
			}
		}
		if len(kept.Places) > 0 {
			all = append(all, kept)
		}
	}
	return rundir.WriteSymbols(runFolder, all)
}
