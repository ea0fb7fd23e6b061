// Package symbols gives sampled addresses their functions, files and lines.
//
// A library is read once for all ranks, and only for the addresses that were sampled.
// What is found is kept in the run folder, so that a report has its names without the binaries.
package symbols

import (
	"cmp"
	"fmt"
	"maps"
	"path/filepath"
	"slices"
	"strings"
	"sync"

	"github.com/rankprof/rankprof/internal/base/parallel"
	"github.com/rankprof/rankprof/internal/base/words"
	"github.com/rankprof/rankprof/internal/rundir"
	"github.com/rankprof/rankprof/internal/system/symtab"
	"github.com/rankprof/rankprof/internal/trace"
)

// Table holds the names of one run. Want may be called concurrently before Resolve, and the rest after it.
type Table struct {
	mutex         sync.Mutex
	libraries     map[trace.Library]*library
	keptIsDamaged bool
	sites         sync.Map // from *rundir.Site to its *trace.Frame, which is nil until it is asked for
}

type library struct {
	trace.Library
	// paths are all under which ranks had it.
	paths []string
	// frames has nil for an address that is wanted and has no name yet.
	frames map[uint64][]*trace.Frame
	// functions are the extents of the symbols that were met, by start. They name further addresses without the file.
	functions symtab.Functions
	// problem says why the file could not be read.
	problem string
}

// identity leaves out the path where a build id tells more.
func identity(l trace.Library) trace.Library {
	if l.BuildID != "" {
		l.Path = ""
	}
	return l
}

func (t *Table) library(l trace.Library) *library {
	if t.libraries == nil {
		t.libraries = map[trace.Library]*library{}
	}
	found := t.libraries[identity(l)]
	if found == nil {
		found = &library{Library: l, frames: map[uint64][]*trace.Frame{}}
		t.libraries[identity(l)] = found
	}
	if !slices.Contains(found.paths, l.Path) {
		found.paths = append(found.paths, l.Path)
		found.Path = min(found.Path, l.Path)
	}
	return found
}

// Want announces addresses.
func (t *Table) Want(l trace.Library, addresses []uint64) {
	t.mutex.Lock()
	defer t.mutex.Unlock()
	frames := t.library(l).frames
	for _, address := range addresses {
		frames[address] = nil
	}
}

// Resolve names the wanted addresses from what a run folder keeps, and the rest from the libraries' files.
// It adds those to the folder, if that can be written. Where a file is gone, the ranks' logs have the functions.
func (t *Table) Resolve(runFolder string, logs []string) {
	if len(t.libraries) == 0 {
		return
	}
	t.readKept(runFolder)
	all := slices.SortedFunc(maps.Values(t.libraries), func(a, b *library) int {
		return cmp.Or(cmp.Compare(a.Path, b.Path), cmp.Compare(a.BuildID, b.BuildID), cmp.Compare(a.Stamp, b.Stamp))
	})
	learnt := make([]bool, len(all))
	parallel.Each(len(all), func(i int) { learnt[i] = all[i].resolve() })
	if slices.Contains(learnt, true) {
		_ = keep(runFolder, all) // the next reader tries again
	}
	if slices.ContainsFunc(all, func(l *library) bool { return l.problem != "" }) {
		t.readEarly(logs)
	}
}

func (l *library) isFile() bool { return !strings.HasPrefix(l.Path, "[") || l.Path == symtab.VDSO }

func (l *library) resolve() (learnt bool) {
	var missing []uint64
	for address, frames := range l.frames {
		if frames == nil {
			missing = append(missing, address)
		}
	}
	if len(missing) == 0 || !l.isFile() {
		return false
	}
	slices.Sort(missing)
	err := l.readFile(missing)
	if err != nil && l.lacksNames() {
		l.problem = err.Error()
	}
	return err == nil
}

func (l *library) lacksNames() bool {
	for address, frames := range l.frames {
		if frames == nil && l.functions.NameAt(address) == "" {
			return true
		}
	}
	return false
}

func (l *library) frame(address uint64, name string) *trace.Frame {
	return &trace.Frame{Function: name, Library: l.Path, BuildID: l.BuildID, Address: address}
}

func (l *library) offsetName(address uint64) string {
	return fmt.Sprintf("%s+%#x", filepath.Base(l.Path), address)
}

// Frames returns the function at an address, after those that were inlined into it.
func (t *Table) Frames(named trace.Library, address uint64) []*trace.Frame {
	l := t.libraries[identity(named)]
	if l == nil {
		l = &library{Library: named} // a running rank has loaded it since
	}
	switch frames := l.frames[address]; {
	case frames != nil:
		return frames
	case !l.isFile():
		return []*trace.Frame{{Function: l.Path}}
	}
	return []*trace.Frame{l.frame(address, cmp.Or(l.functions.NameAt(address), l.offsetName(address)))}
}

// Notes says which of the libraries have addresses without a name.
func (t *Table) Notes(libraries []trace.Library) []string {
	var problems []string
	for _, named := range libraries {
		if l := t.libraries[identity(named)]; l != nil && l.problem != "" {
			problems = append(problems, l.Path+" "+l.problem)
		}
	}
	if len(problems) == 0 {
		return nil
	}
	slices.Sort(problems)
	if t.keptIsDamaged {
		problems = slices.Insert(problems, 0, "the run folder's "+rundir.SymbolsFile+" is damaged")
	}
	return []string{fmt.Sprintf(
		"some functions have no names: %s. Run `rankprof report` once where the job's own files are, "+
			"and the run folder keeps the names", words.List(slices.Compact(problems), 2))}
}
