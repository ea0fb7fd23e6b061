package rundir

import (
	"slices"

	"github.com/rankprof/rankprof/internal/model"
)

const librariesBlock blockKind = 'D'

// AddLibraries queues libraries that the rank has loaded.
func (w *Writer) AddLibraries(libraries []model.LoadedLibrary) {
	if w.stopped == "" && !w.log.droppedLibraries {
		w.pending = appendLibraries(w.pending, libraries)
	}
}

func appendLibraries(out []byte, libraries []model.LoadedLibrary) []byte {
	// Even with the longest paths, all escaped, this many fit a block.
	const librariesPerBlock = 32
	for some := range slices.Chunk(libraries, librariesPerBlock) {
		out = appendJSON(out, librariesBlock, some)
	}
	return out
}

func (l *Log) absorbLibraries(payload []byte) bool {
	some, ok := sharedLibraries.decode(payload)
	l.libraries = append(l.libraries, some...)
	return ok
}
