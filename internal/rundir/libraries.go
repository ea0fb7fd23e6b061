package rundir

import (
	"encoding/hex"
	"slices"

	"github.com/rankprof/rankprof/internal/model"
)

const (
	librariesBlock blockKind = 'B'
	// jsonLibrariesBlock is that of format 1. It took a third of a short run's log.
	jsonLibrariesBlock blockKind = 'D'
)

// mostSharedBytes bounds what a damaged block can unpack to.
const mostSharedBytes = 255

// AddLibraries queues libraries that the rank has loaded.
func (w *Writer) AddLibraries(libraries []model.LoadedLibrary) {
	if w.stopped == "" && !w.log.droppedLibraries {
		w.pending = appendLibraries(w.pending, libraries)
	}
}

// appendLibraries leaves out the start that a path shares with the one before it, and packs the build ids.
func appendLibraries(out []byte, libraries []model.LoadedLibrary) []byte {
	// Even with the longest paths, this many fit a block.
	const librariesPerBlock = 128
	for some := range slices.Chunk(libraries, librariesPerBlock) {
		var payload []byte
		var previous string
		for _, library := range some {
			shared := 0
			for shared < min(len(previous), len(library.Path), mostSharedBytes) && previous[shared] == library.Path[shared] {
				shared++
			}
			id := library.BuildID
			packed, _ := hex.DecodeString(id)
			isPacked := hex.EncodeToString(packed) == id
			if isPacked {
				id = string(packed)
			}
			payload = appendNumbers(payload, uint64(shared), flag(isPacked), uint64(library.Bytes))
			payload = appendTexts(payload, library.Path[shared:], id, library.ROCm)
			previous = library.Path
		}
		out = appendBlock(out, librariesBlock, payload)
	}
	return out
}

func readLibraries(payload []byte) (libraries []model.LoadedLibrary, ok bool) {
	n := &numbers{rest: payload}
	var previous string
	for len(n.rest) > 0 {
		shared := n.next()
		isPacked := n.next() != 0
		library := model.LoadedLibrary{Bytes: int64(n.next()), Path: n.text(), BuildID: n.text(), ROCm: n.text()}
		if n.bad || shared > uint64(min(len(previous), mostSharedBytes)) {
			return nil, false
		}
		library.Path = previous[:shared] + library.Path
		if isPacked {
			library.BuildID = hex.EncodeToString([]byte(library.BuildID))
		}
		libraries = append(libraries, library)
		previous = library.Path
	}
	return libraries, true
}

func (l *Log) absorbLibraries(b block) (ok bool) {
	var some []model.LoadedLibrary
	if b.kind == jsonLibrariesBlock {
		some, ok = sharedLibraries.decode(b.payload)
	} else {
		some, ok = sharedLibraries.get(b.payload, func() ([]model.LoadedLibrary, bool) { return readLibraries(b.payload) })
	}
	l.libraries = append(l.libraries, some...)
	return ok
}
