package compare

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/rankprof/rankprof/internal/model"
	"github.com/rankprof/rankprof/internal/system/rocm"
)

// builds are the files that a run loaded under one library's name.
type builds struct{ paths, identities []string }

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

func buildsByName(libraries []model.LoadedLibrary) map[string]builds {
	all := map[string]builds{}
	for _, library := range libraries {
		name := libraryName(library.Path)
		b := all[name]
		identity := cmp.Or(library.BuildID, fmt.Sprint(library.Path, " ", library.Bytes))
		all[name] = builds{withValue(b.paths, library.Path), withValue(b.identities, identity)}
	}
	return all
}

// withValue adds to a sorted set.
func withValue(set []string, value string) []string {
	if i, found := slices.BinarySearch(set, value); !found {
		return slices.Insert(set, i, value)
	}
	return set
}

func libraryChanges(baseLibraries, nextLibraries []model.LoadedLibrary) []LibraryChange {
	list := []LibraryChange{}
	if len(baseLibraries) == 0 || len(nextLibraries) == 0 {
		return list
	}
	base := buildsByName(baseLibraries)
	next := buildsByName(nextLibraries)
	for _, name := range allKeys(base, next) {
		b := base[name]
		n := next[name]
		c := LibraryChange{Name: name, Base: append([]string{}, b.paths...), New: append([]string{}, n.paths...)}
		switch {
		case b.paths == nil:
			c.State = Added
		case n.paths == nil:
			c.State = Removed
		case !slices.Equal(b.identities, n.identities):
			c.State = Changed
		case !slices.Equal(b.paths, n.paths):
			c.State = Moved
		default:
			continue
		}
		list = append(list, c)
	}
	slices.SortStableFunc(list, func(a, b LibraryChange) int { return cmp.Compare(a.order(), b.order()) })
	return list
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
