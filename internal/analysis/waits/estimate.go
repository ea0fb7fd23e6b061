package waits

import (
	"math"
	"slices"

	"github.com/rankprof/rankprof/internal/trace"
)

// The totals hold every call, and the windows only some. A call is its transfer and its waiting. The transfer stays
// much the same from call to call, while the waiting is what changes when a rank slows down. So the calls that were
// not measured are taken to transfer as long as the measured ones of their name, and the rest of their time is waiting.
// If they took longer than that on every rank, nobody can be shown to have waited, and the least such excess counts
// as transfer too.

// unmeasured returns how many of a tally's calls were not measured, and by how much they took longer than a measured
// call's transfer.
func (m *matcher) unmeasured(position int, t *tally) (calls, beyondNS int64) {
	mayWait := t.Class.IsMatched() || t.measuredWaitNS > 0 || t.Role == trace.RoleReceive ||
		t.Class == trace.ClassCompletion
	calls = t.Calls - t.measured
	if !mayWait || calls <= 0 {
		return 0, 0
	}
	beyondNS = t.NS - t.measuredNS - scale(t.measuredNS-t.measuredWaitNS, calls, t.measured)
	for _, running := range m.ranks[position].Unfinished {
		if running.Name == t.Name {
			beyondNS -= running.NS
		}
	}
	return calls, max(0, beyondNS)
}

func (m *matcher) estimateTheRest() {
	commonNS := m.commonExcess()
	for position := range m.accounts {
		a := &m.accounts[position]
		rank := &m.Ranks[position]
		var inMessagesNS int64
		for i := range a.tallies {
			t := &a.tallies[i]
			calls, beyondNS := m.unmeasured(position, t)
			ns := max(0, beyondNS-int64(float64(calls)*commonNS[t.name]))
			rank.EstimatedNS += ns
			if !t.Class.IsMatched() {
				inMessagesNS += ns
			}
		}
		if rank.HasMessages {
			lateReceiverNS := scale(inMessagesNS, rank.LateReceiverNS, rank.LateSenderNS+rank.LateReceiverNS)
			rank.LateReceiverNS += lateReceiverNS
			rank.LateSenderNS += inMessagesNS - lateReceiverNS
		}
		for i := range a.groups {
			// The nanosecond shares the estimate out evenly where no waiting was measured.
			a.groups[i].waitNS += scale(rank.EstimatedNS, a.groups[i].waitNS+1, rank.WaitNS+int64(len(a.groups)))
		}
		rank.SpinNS += scale(rank.SpinNS, rank.EstimatedNS, rank.WaitNS)
		rank.WaitNS += rank.EstimatedNS
	}
	m.blameTheRest()
}

// commonExcess has, by name, the least time by which any rank's unmeasured call was longer than its measured one.
func (m *matcher) commonExcess() []float64 {
	least := slices.Repeat([]float64{math.MaxInt64}, m.names.Len())
	for position := range m.accounts {
		for i := range m.accounts[position].tallies {
			t := &m.accounts[position].tallies[i]
			if calls, beyondNS := m.unmeasured(position, t); calls > 0 {
				excessNS := max(0, beyondNS-scale(t.measuredWaitNS, calls, t.measured))
				least[t.name] = min(least[t.name], float64(excessNS)/float64(calls))
			}
		}
	}
	return least
}

// blameTheRest gives the estimated waiting to the ranks that waited far less than a typical one, as far as their lead
// explains it. The remainder goes the way of the measured waiting.
func (m *matcher) blameTheRest() {
	var positions []int
	var estimates []int64
	var restNS, measuredNS int64
	for position, rank := range m.Ranks {
		if len(m.accounts[position].tallies) > 0 {
			positions = append(positions, position)
			estimates = append(estimates, rank.EstimatedNS)
			restNS += rank.EstimatedNS
			measuredNS += rank.CausedNS
		}
	}
	if restNS == 0 {
		return
	}
	slices.Sort(estimates)
	typicalNS := estimates[len(estimates)/2]
	longestLeadNS := typicalNS - estimates[0]
	leadOf := func(estimateNS int64) int64 {
		if leadNS := typicalNS - estimateNS; 2*leadNS > longestLeadNS {
			return leadNS
		}
		return 0
	}
	var leadsNS, explainedNS int64
	for _, ns := range estimates {
		leadsNS += leadOf(ns)
		explainedNS += min(ns-estimates[0], longestLeadNS)
	}
	for _, position := range positions {
		rank := &m.Ranks[position]
		ns := scale(explainedNS, leadOf(rank.EstimatedNS), leadsNS)
		ns += scale(restNS-explainedNS, rank.CausedNS+1, measuredNS+int64(len(positions)))
		rank.WorstVictimNS += scale(rank.WorstVictimNS, ns, rank.CausedNS)
		rank.InheritedNS += scale(rank.InheritedNS, ns, rank.CausedNS)
		rank.CausedNS += ns
	}
}
