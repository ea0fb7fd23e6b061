package rundir

import (
	"encoding/json"
	"slices"

	"github.com/rankprof/rankprof/internal/model"
)

const librariesBlock blockKind = 'D'

// AddLibraries queues libraries that the rank has loaded.
func (w *Writer) AddLibraries(libraries []model.LoadedLibrary) {
	// Even with the longest paths, all escaped, this many fit a block.
	const librariesPerBlock = 32
	if w.stopped != "" {
		return
	}
	for some := range slices.Chunk(libraries, librariesPerBlock) {
		w.pending = appendJSON(w.pending, librariesBlock, some)
	}
}

func (l *Log) absorbLibraries(payload []byte) bool {
	var some []model.LoadedLibrary
	if json.Unmarshal(payload, &some) != nil {
		return false
	}
	l.libraries = append(l.libraries, some...)
	return true
}
