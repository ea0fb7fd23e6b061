package symbols

import (
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/rankprof/rankprof/internal/base/parallel"
	"github.com/rankprof/rankprof/internal/model"
	"github.com/rankprof/rankprof/internal/record/sample/unwind"
	"github.com/rankprof/rankprof/internal/rundir"
)

// A job that is killed never gets to keep its names, and by the time that someone reads the run, the program may have
// been rebuilt. So a rank looks up each function that it samples while it runs, and writes the symbol into its own log.
// That takes one pass over a library's symbol table for all functions that are new since the last, and passes soon
// cease, since a program spends its time in few functions. Files and lines cost far more, and are left to the end.

// Early finds the symbols of one library for a running rank.
type Early struct {
	library  library
	seen     map[uint64]bool
	pending  []uint64
	nameless map[uint64]bool // the starts of functions that have no symbol
	dueAt    time.Time
}

// NewEarly makes one for a library.
func NewEarly(l model.Library) *Early {
	return &Early{
		library: library{Library: l, paths: []string{l.Path}}, seen: map[uint64]bool{}, nameless: map[uint64]bool{},
	}
}

// Note says that an address was sampled.
func (e *Early) Note(address uint64) {
	const mostSeen = 1 << 14
	if e.seen[address] {
		return
	}
	if len(e.seen) >= mostSeen {
		clear(e.seen)
	}
	e.seen[address] = true
	if e.library.functionAt(address) == "" {
		e.pending = append(e.pending, address)
	}
}

// IsDue reports whether Find has work, and has rested long enough.
func (e *Early) IsDue(now time.Time) bool { return len(e.pending) > 0 && now.After(e.dueAt) }

// Find returns the symbols that it has not returned before.
func (e *Early) Find(image *unwind.Image) (found []rundir.Symbol) {
	const restPerWork, longestRest = 500, 5 * time.Second
	start := time.Now()
	addresses := slices.DeleteFunc(e.pending, func(address uint64) bool {
		first, _ := image.Function(address)
		return e.nameless[first] && first != 0
	})
	e.pending = nil
	if len(addresses) == 0 {
		return nil
	}
	slices.Sort(addresses)
	var functions []function
	_ = e.library.withFiles(func(own, full *binary) { // the report says so if it cannot read the file either
		functions = findFunctions(addresses, full.File, own.File)
	})
	for i, f := range functions {
		if f.name == "" {
			first, _ := image.Function(addresses[i])
			e.nameless[first] = true
		} else if i == 0 || f != functions[i-1] {
			e.library.functions = append(e.library.functions, f)
			found = append(found, rundir.Symbol{Start: f.start, Size: f.size, Name: f.name})
		}
	}
	e.library.sortFunctions()
	e.dueAt = time.Now().Add(min(restPerWork*time.Since(start), longestRest))
	return found
}

// readEarly takes from the ranks' logs the symbols of the libraries whose files are gone.
func (t *Table) readEarly(logs []string) {
	var mutex sync.Mutex
	found := map[*library]map[function]bool{}
	parallel.Each(len(logs), func(i int) {
		rundir.ReadEarlySymbols(logs[i], func(named model.Library, symbols []rundir.Symbol) {
			l := t.libraries[identity(named)]
			if l == nil || l.problem == "" {
				return
			}
			mutex.Lock()
			defer mutex.Unlock()
			if found[l] == nil {
				found[l] = map[function]bool{}
			}
			for _, s := range symbols {
				found[l][function{s.Start, s.Size, s.Name}] = true
			}
		})
	})
	for l, functions := range found {
		l.functions = append(l.functions, madeReadable(slices.Collect(maps.Keys(functions)))...)
		l.sortFunctions()
		if !l.lacksNames() {
			l.problem = ""
		}
	}
}
