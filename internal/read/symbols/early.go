package symbols

import (
	"maps"
	"slices"
	"sync"

	"github.com/rankprof/rankprof/internal/base/parallel"
	"github.com/rankprof/rankprof/internal/rundir"
	"github.com/rankprof/rankprof/internal/system/symtab"
	"github.com/rankprof/rankprof/internal/trace"
)

// readEarly takes from the ranks' logs the symbols of the libraries whose files are gone.
func (t *Table) readEarly(logs []string) {
	var mutex sync.Mutex
	found := map[*library]map[symtab.Function]bool{}
	parallel.Each(len(logs), func(i int) {
		// ReadLog has told of a log that cannot be read, and a library without names keeps its problem.
		_ = rundir.ReadEarlySymbols(logs[i], func(named trace.Library, symbols []rundir.Symbol) {
			l := t.libraries[identity(named)]
			if l == nil || l.problem == "" {
				return
			}
			mutex.Lock()
			defer mutex.Unlock()
			if found[l] == nil {
				found[l] = map[symtab.Function]bool{}
			}
			for _, s := range symbols {
				found[l][symtab.Function(s)] = true
			}
		})
	})
	for l, functions := range found {
		l.functions.Add(madeReadable(slices.Collect(maps.Keys(functions)))...)
		if !l.lacksNames() {
			l.problem = ""
		}
	}
}
