package sample

import (
	"slices"

	"golang.org/x/sys/unix"

	"github.com/rankprof/rankprof/internal/record/sample/ledger"
	"github.com/rankprof/rankprof/internal/record/telemetry"
	"github.com/rankprof/rankprof/internal/rundir"
	"github.com/rankprof/rankprof/internal/system/remote"
	"github.com/rankprof/rankprof/internal/system/unwind"
)

// descend reads the stack of a thread that is not blocked. The sighting has no places if it cannot.
func (s *Sampler) descend(t *thread) (awake ledger.Sighting) {
	c := code{s, t}
	s.pages.Reset(remote.Memory(t.tid))
	s.findOutermost(t)
	descent := t.process.descender.Descend(c, &s.pages, t.outermost, s.pcs[:0])
	s.pcs = descent.PCs
	if len(s.pcs) == 0 {
		t.outermost = 0
		return awake
	}
	t.searches = 0
	places := slices.Clone(s.placesOf(c))
	switch call := descent.SystemCall; {
	case places[0].Home.Library == probeCode: // it reaches the function that it times through a pointer
		places[0] = rundir.Place{Home: systemCall}
		awake.InSystemCall = true
	case slices.Contains(memoryCalls, call):
		// More likely that is over, and the caller is faulting the new pages in. It pays for them either way.
		library := places[0].Home
		places = places[max(0, slices.IndexFunc(places, func(p rundir.Place) bool { return p.Home != library })):]
		awake.InSystemCall = true
	default:
		awake.InSystemCall = call != unwind.NoSystemCall
		awake.Yields = call == unix.SYS_SCHED_YIELD
	}
	awake.Look.Places = places
	awake.IsTimed = isTimed(awake.Look)
	return awake
}

var memoryCalls = []int{unix.SYS_MMAP, unix.SYS_MREMAP, unix.SYS_MPROTECT, unix.SYS_MADVISE, unix.SYS_BRK}

func (s *Sampler) findOutermost(t *thread) {
	const mostSearches, belowArguments = 8, 256
	if t.outermost != 0 || t.searches >= mostSearches || t.sp == 0 && t.tid != t.pid {
		return
	}
	t.searches++
	if t.tid == t.pid {
		t.outermost, _ = unwind.FindOutermost(code{s, t}, &s.pages, telemetry.StackStart(t.pid)-belowArguments)
	}
	if t.outermost == 0 { // a fork goes on with the stack of the thread that made it
		t.outermost, _ = unwind.FindOutermost(code{s, t}, &s.pages, t.sp)
	}
}
