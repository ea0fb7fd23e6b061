package waits

import (
	"slices"

	"github.com/rankprof/rankprof/internal/analysis/hangs"
	"github.com/rankprof/rankprof/internal/model"
	"github.com/rankprof/rankprof/internal/trace"
)

// leastUnfinishedNS spares the search where a job was stopped in full flight.
const leastUnfinishedNS = 50e6

// chargeUnfinished counts as waiting the whole of each call that never returned because a rank died or stayed away.
func (m *matcher) chargeUnfinished() {
	if !slices.ContainsFunc(m.ranks, func(r *model.Rank) bool { return lastCall(r).NS >= leastUnfinishedNS }) {
		return
	}
	for position, origin := range hangs.Look(m.ranks).Origins() {
		call := lastCall(m.ranks[position])
		t := m.accounts[position].tallyOf(call)
		if origin == trace.None || t == nil {
			continue
		}
		t.waitNS += call.NS
		rank := &m.Ranks[position]
		rank.WaitNS += call.NS
		reason := reasonOf(call)
		rank.addByReason(reason, call.NS)
		m.Ranks[origin].CausedNS += call.NS
		m.accounts[origin].blameIn(t.name).causedNS[reason] += call.NS
	}
}

// tallyOf is nil if the call has none.
func (a *account) tallyOf(call model.Unfinished) *tally {
	if i := slices.IndexFunc(a.tallies, func(t tally) bool { return t.id == call.ID && t.Name == call.Name }); i >= 0 {
		return &a.tallies[i]
	}
	return nil
}

func reasonOf(call model.Unfinished) Reason {
	awaits := func(kind trace.RequestKind) bool {
		return slices.ContainsFunc(call.Awaits, func(r trace.RequestEvent) bool {
			return r.Kind == kind && !r.IsFromNeighbour()
		})
	}
	switch {
	case awaits(trace.Received):
		return LateSender
	case awaits(trace.Delivered):
		return LateReceiver
	case call.Class == trace.ClassCompletion:
		return LateStart
	}
	return LateArrival
}
