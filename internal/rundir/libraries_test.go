package rundir

import (
	"slices"
	"testing"

	"pgregory.net/rapid"

	"github.com/rankprof/rankprof/internal/model"
)

func TestLibrariesAreReadAsTheyWereWritten(t *testing.T) {
	library := rapid.Custom(func(t *rapid.T) model.LoadedLibrary {
		l := rapid.Make[model.LoadedLibrary]().Draw(t, "library")
		l.Path = rapid.StringMatching(`(/usr|/lib|/é|/è){0,100}`).Draw(t, "path")
		l.BuildID = rapid.StringMatching(`[0-9a-fF]{0,6}`).Draw(t, "id")
		return l
	})
	rapid.Check(t, func(t *rapid.T) {
		want := rapid.SliceOfN(library, 1, 20).Draw(t, "libraries")
		if got, ok := readLibraries(appendLibraries(nil, want)[blockHeaderSize:]); !ok || !slices.Equal(got, want) {
			t.Fatalf("got %+v, %v", got, ok)
		}
	})
}

func TestLibrariesOfFormat1AreRead(t *testing.T) {
	want := []model.LoadedLibrary{{Path: "/lib/libm.so.6", BuildID: "0a1b"}}
	var log Log
	log.absorb(block{kind: 'D', payload: []byte(`[{"path":"/lib/libm.so.6","build_id":"0a1b"}]`)})
	if !slices.Equal(log.libraries, want) {
		t.Errorf("got %+v", log.libraries)
	}
}
