package probe

import (
	"encoding/hex"
	"sync/atomic"

	"golang.org/x/sys/unix"

	"github.com/rankprof/rankprof/internal/model"
)

// NoteLibraries asks the probe to list the libraries that the rank loads. Call it before the rank starts.
func (m *Memory) NoteLibraries() { m.shared.notesLoaded = 1 }

// NextLibrary returns one that it has not returned before, under the path by which the loader knows it.
func (m *Memory) NextLibrary() (library model.LoadedLibrary, found bool) {
	for i := range min(atomic.LoadUint32(&m.shared.loadedUsed), maxLoaded) {
		if entry := &m.shared.loaded[i]; atomic.CompareAndSwapUint32(&entry.complete, 1, 0) {
			build := entry.build[:min(int(entry.buildSize), len(entry.build))]
			return model.LoadedLibrary{Path: unix.ByteSliceToString(entry.path[:]), BuildID: hex.EncodeToString(build)}, true
		}
	}
	return library, false
}
