package sample

import (
	"sync"
	"time"

	"github.com/rankprof/rankprof/internal/rundir"
	"github.com/rankprof/rankprof/internal/system/symtab"
	"github.com/rankprof/rankprof/internal/trace"
)

// SiteNames keeps the symbols of a rank's call sites in its log, as a Sampler does for samples. It needs no Sampler.
type SiteNames struct {
	libraries map[trace.Library]*earlyNames
	// searching guards the above. A pass over a large library takes so long that the rings would fill meanwhile.
	searching sync.Mutex
	noted     []rundir.Place
}

// Note announces an address in a library.
func (n *SiteNames) Note(place rundir.Place) { n.noted = append(n.noted, place) }

// KeepDue starts the search for the symbols that are due, and returns at once. The caller of Note calls it.
func (n *SiteNames) KeepDue(log *rundir.SampleLog) {
	if !n.searching.TryLock() {
		return
	}
	if n.libraries == nil {
		n.libraries = map[trace.Library]*earlyNames{}
	}
	for _, place := range n.noted {
		if n.libraries[place.Home.Library] == nil {
			n.libraries[place.Home.Library] = newEarlyNames(place.Home.Library)
		}
		n.libraries[place.Home.Library].note(place.Offset)
	}
	n.noted = nil
	for _, names := range n.libraries {
		if names.isDue(time.Now()) {
			go n.search(names, log)
			return
		}
	}
	n.searching.Unlock()
}

func (n *SiteNames) search(names *earlyNames, log *rundir.SampleLog) {
	defer n.searching.Unlock()
	// The report says so if it cannot read the file either.
	_ = symtab.WithFiles(names.library, []string{names.library.Path}, func(own, _ *symtab.Binary) {
		log.AddSymbols(names.library, names.find(own.Image))
	})
	names.pending = nil
}
