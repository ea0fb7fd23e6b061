package compare

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/rankprof/rankprof/internal/base/lists"
	"github.com/rankprof/rankprof/internal/model"
	"github.com/rankprof/rankprof/internal/system/rocm"
)

// libraryName is what stays the same from one version to the next.
func libraryName(path string) string {
	name, _ := rocm.SplitName(path)
	// libc-2.17.so, libopenblasp-r0.3.21.so and _C.cpython-312-x86_64-linux-gnu.so have a version before .so.
	name, _, _ = strings.Cut(name, ".cpython-")
	if dash := strings.LastIndexByte(name, '-'); dash > 0 && strings.Trim(name[dash+1:], "r0123456789.") == "" {
		name = name[:dash]
	}
	return name
}

// buildsOf gives the distinct files that a run loaded under one library's name.
func buildsOf(libraries []model.LoadedLibrary) (paths, identities []string) {
	for _, library := range libraries {
		paths = append(paths, library.Path)
		identities = append(identities, cmp.Or(library.BuildID, fmt.Sprint(library.Path, " ", library.Bytes)))
	}
	return append([]string{}, lists.Set(paths)...), lists.Set(identities)
}

func libraryChanges(baseLibraries, nextLibraries []model.LoadedLibrary) []LibraryChange {
	list := []LibraryChange{}
	if len(baseLibraries) == 0 || len(nextLibraries) == 0 {
		return list
	}
	nameOf := func(library model.LoadedLibrary) string { return libraryName(library.Path) }
	base, baseNames := lists.GroupBy(baseLibraries, nameOf)
	next, nextNames := lists.GroupBy(nextLibraries, nameOf)
	for _, name := range lists.Set(append(baseNames, nextNames...)) {
		basePaths, baseBuilds := buildsOf(base[name])
		nextPaths, nextBuilds := buildsOf(next[name])
		c := LibraryChange{Name: name, Base: basePaths, New: nextPaths}
		switch {
		case baseBuilds == nil:
			c.State = Added
		case nextBuilds == nil:
			c.State = Removed
		case !slices.Equal(baseBuilds, nextBuilds):
			c.State = Changed
		case !slices.Equal(basePaths, nextPaths):
			c.State = Moved
		default:
			continue
		}
		list = append(list, c)
	}
	return lists.SortedBy(list, LibraryChange.order)
}

// networkMarks are in the names of the libraries that carry a job's messages.
var networkMarks = []string{"ccl", "mpi", "fabric", "libuc", "verbs", "cxi", "pmi"}

// order puts first a plugin that has come or gone, then the rest of what a job's speed most often depends on.
func (c LibraryChange) order() int {
	states := []LibraryState{Changed, Removed, Added}
	switch {
	case c.State == Moved:
		return 1 + 2*len(states)
	case strings.Contains(c.Name, "ccl-net"):
		return 0
	case rocm.IsLibrary(c.Name) || slices.ContainsFunc(networkMarks, func(mark string) bool {
		return strings.Contains(c.Name, mark)
	}):
		return 1 + slices.Index(states, c.State)
	default:
		return 1 + len(states) + slices.Index(states, c.State)
	}
}
