// Package stragglers finds the ranks that hold the others up. Calls, a profiler's collectives, stacks and totals each
// give the same RankTime, and one rule judges them all. docs/causes.md describes it. Ranks are known by their position.
package stragglers

import (
	"math"
	"slices"

	"github.com/rankprof/rankprof/internal/analysis/waits"
	"github.com/rankprof/rankprof/internal/model"
	"github.com/rankprof/rankprof/internal/report"
	"github.com/rankprof/rankprof/internal/summary"
	"github.com/rankprof/rankprof/internal/trace"
)

// Basis says what tells working from waiting.
type Basis string

// The bases.
const (
	Calls  Basis = "calls"
	GPU    Basis = "gpu"
	Stacks Basis = "stacks"
	Totals Basis = "totals"
)

// RankTime is how one rank spent the time that is judged.
type RankTime struct {
	// Covered is by the rank's own clock. WorkNS is the part in which it did not depend on others.
	Covered trace.Interval
	WorkNS  int64
	// Waiting is never nil. It is empty where the basis does not tell who waits for whom.
	Waiting *waits.Rank
	// History is nil where the basis has none.
	History trace.History
}

// Times are those of all ranks, on one basis.
type Times struct {
	Basis  Basis
	Ranks  []RankTime
	Groups []waits.Group
	// NoiseNS is the least difference between two ranks that is more than chance.
	NoiseNS int64
}

const (
	// The host's scheduler moves calls by some milliseconds, and a GPU's kernels far less.
	hostNoiseNS, gpuNoiseNS = 50e6, 1e6
	// noiseSamples keeps chance from making a straggler of a rank that is known only from its stacks.
	noiseSamples = 20
)

var unknownWaiting waits.Rank

// fromCalls is nil if the ranks are not seen to communicate.
func fromCalls(ranks []*model.Rank, waiting *waits.Result) *Times {
	inMPI := slices.ContainsFunc(ranks, func(r *model.Rank) bool { return r.World != nil && r.World.Size > 1 })
	if !inMPI && len(waiting.Groups) == 0 {
		return nil
	}
	t := &Times{Basis: Calls, Groups: waiting.Groups, NoiseNS: hostNoiseNS}
	for position, rank := range ranks {
		own := &waiting.Ranks[position]
		workNS := max(0, rank.WorkNS-rank.Driver().CommunicationNS-own.SpinNS)
		t.Ranks = append(t.Ranks, RankTime{rank.Work(), workNS, own, rank.History})
	}
	return t
}

// fromTotals takes all communication for waiting, and compares the ranks of each role. It serves where little could be
// matched.
func fromTotals(calls *Times) *Times {
	t := &Times{Basis: Totals, Ranks: slices.Clone(calls.Ranks), NoiseNS: calls.NoiseNS}
	t.groupBy(roles(calls))
	return t
}

// groupBy makes a group of the ranks that communicate and have one role. All but their work counts as waiting.
func (t *Times) groupBy(role []uint64) {
	places := map[uint64]int{}
	t.Groups = nil
	for position := range t.Ranks {
		own := &t.Ranks[position]
		own.Waiting = &unknownWaiting
		waitNS := own.Covered.DurationNS() - own.WorkNS
		if waitNS <= 0 && t.Basis != Stacks {
			continue
		}
		if _, known := places[role[position]]; !known {
			places[role[position]] = len(t.Groups)
			t.Groups = append(t.Groups, nil)
		}
		group := &t.Groups[places[role[position]]]
		*group = append(*group, waits.Member{Position: position, WaitNS: waitNS})
	}
}

// fromGPUs judges the time that the profilers recorded. Collecting counters runs kernels one at a time, so it is nil
// then, as it is if no collective was matched.
func fromGPUs(ranks []*model.Rank, summaries []*summary.GPUSummary, waiting *waits.Result) *Times {
	if len(waiting.Groups) == 0 || slices.ContainsFunc(ranks, func(r *model.Rank) bool {
		return r.Profile.HasCounters()
	}) {
		return nil
	}
	var covered trace.Interval
	for _, s := range summaries {
		if s != nil && s.GPU != nil && s.GPU.SpanNS != nil {
			covered.EndNS = max(covered.EndNS, *s.GPU.SpanNS/int64(*s.GPU.Devices))
		} else if s != nil {
			covered.EndNS = max(covered.EndNS, s.WindowNS)
		}
	}
	t := &Times{Basis: GPU, Groups: waiting.Groups, NoiseNS: gpuNoiseNS}
	for position := range ranks {
		own := &waiting.Ranks[position]
		t.Ranks = append(t.Ranks, RankTime{Covered: covered, WorkNS: covered.EndNS - own.WaitNS, Waiting: own})
	}
	return t
}

// fromStacks serves jobs on gloo, whose calls the probe does not see. It is nil unless every rank runs Python. It
// covers the time from when the ranks had found each other to their last collective. A rank that always comes last is
// hardly seen in either, so all ranks' samples set those bounds.
func fromStacks(ranks []*model.Rank) *Times {
	covered := trace.Interval{StartNS: math.MaxInt64}
	var connectedNS int64
	for _, rank := range ranks {
		python := rank.Summary.Python
		if python == nil || rank.Stacks == nil {
			return nil
		} else if python.Collectives != nil {
			covered = covered.Join(*python.Collectives)
		}
		connectedNS = max(connectedNS, python.ConnectedNS)
	}
	if covered.DurationNS() <= 0 {
		return nil
	} else if connectedNS > 0 {
		covered.StartNS = min(covered.StartNS, connectedNS)
	}
	t := &Times{Basis: Stacks, NoiseNS: max(hostNoiseNS, noiseSamples*ranks[0].Stacks.PeriodNS)}
	var group waits.Group
	for position, rank := range ranks {
		python := rank.Summary.Python
		waitNS := python.History[len(python.History)-1].CommunicationNS
		t.NoiseNS = max(t.NoiseNS, thinnedNoiseNS(waitNS, covered.DurationNS(), rank.Stacks.MeanPeriodNS))
		setUpNS := python.SetUp.Intersect(trace.Intervals{covered}).DurationNS()
		group = append(group, waits.Member{Position: position, WaitNS: waitNS})
		t.Ranks = append(t.Ranks, RankTime{
			covered, max(0, covered.DurationNS()-waitNS-setUpNS), &unknownWaiting, python.History,
		})
	}
	t.Groups = []waits.Group{group}
	return t
}

// thinnedNoiseNS is three standard deviations of the difference between two ranks that wait equally long, where samples
// have thinned out. Each look finds a rank waiting or not, so the count is binomial.
func thinnedNoiseNS(waitNS, lengthNS, periodNS int64) int64 {
	variance := float64(waitNS) * max(0, 1-float64(waitNS)/float64(lengthNS)) * float64(periodNS)
	return int64(3 * math.Sqrt(2*variance))
}

// efficiency gives the POP efficiencies, with the ranks' work as the useful time.
func (t *Times) efficiency() *report.Efficiency {
	var sum, most, longest float64
	for _, rank := range t.Ranks {
		sum += float64(rank.WorkNS)
		most = max(most, float64(rank.WorkNS))
		longest = max(longest, float64(rank.Covered.DurationNS()))
	}
	if most == 0 {
		return nil
	}
	mean := sum / float64(len(t.Ranks))
	return &report.Efficiency{LoadBalance: mean / most, Communication: most / longest, Parallel: mean / longest}
}
