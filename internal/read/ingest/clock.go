package ingest

import (
	"cmp"
	"time"

	"github.com/rankprof/rankprof/internal/base/scalar"
	"github.com/rankprof/rankprof/internal/model"
	"github.com/rankprof/rankprof/internal/read/format"
	"github.com/rankprof/rankprof/internal/trace"
)

// Only this file decides where a profiler's records lie on the Unix clock of their host. Where nothing tells, it
// makes a guess for the timelines, which no analysis uses.

// unixOffset prefers our own readings of the host's clocks to a file's.
func (p process) unixOffset(clocks *model.Clocks) *int64 {
	switch clock := p[0].clock; {
	case clocks != nil && clock == format.BootClock:
		return &clocks.BootOffsetNS
	case clocks != nil && clock == format.MonotonicClock:
		return &clocks.MonotonicOffsetNS
	}
	if offset := first(p, nil, func(p *processOutline) *int64 { return p.unixOffsetNS }); offset != nil {
		return offset
	}
	const year2001 = 1e18
	if p[0].window.StartNS > year2001 {
		return new(int64)
	}
	return nil
}

// windowOf is the time of the records that activityOf joins, on the Unix clock if the first process can be placed.
func windowOf(processes []process, clocks *model.Clocks) (window trace.Interval) {
	for _, p := range processes {
		offset := processes[0].unixOffset(clocks)
		if offset != nil {
			offset = cmp.Or(p.unixOffset(clocks), offset)
		}
		for _, from := range p.sources(false) {
			window.Extend(from.window.Shift(scalar.OrZero(offset)))
		}
	}
	return window
}

func moveTo(profile *model.Profile, startNS int64) {
	if !profile.Window.IsZero() {
		profile.GuessedOffsetNS = new(startNS - profile.Window.StartNS)
		profile.Window = profile.Window.Shift(*profile.GuessedOffsetNS)
	}
}

// guessStart puts the first record of a profiler whose clock is unknown at the start of its rank.
func guessStart(rank *model.Rank) { moveTo(rank.Profile, rank.Life().StartNS) }

// unrelatedClocks is the distance from which two ranks' records are taken to be on different hosts' boot clocks.
const unrelatedClocks = int64(10 * time.Second)

// gatherUnplaced moves the ranks whose clocks are unknown, and far from those of the ranks before, to start with them.
func gatherUnplaced(ranks []*model.Rank, candidates []*rankCandidate) {
	var whole trace.Interval
	for i, rank := range ranks {
		if candidates[i].unixOffsetNS == nil && !whole.IsZero() && distance(rank.Profile.Window, whole) > unrelatedClocks {
			moveTo(rank.Profile, whole.StartNS)
		}
		whole.Extend(rank.Profile.Window)
	}
}
