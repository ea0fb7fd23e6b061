package analysis

import (
	"math"
	"slices"

	"github.com/rankprof/rankprof/internal/analysis/frames"
	"github.com/rankprof/rankprof/internal/analysis/waits"
	"github.com/rankprof/rankprof/internal/base/parallel"
	"github.com/rankprof/rankprof/internal/model"
	"github.com/rankprof/rankprof/internal/trace"
)

// paceFromStacks serves jobs on gloo, whose calls the probe does not see. It is nil unless every rank runs Python.
func paceFromStacks(run *model.Run) *pace {
	if slices.ContainsFunc(run.Ranks, func(r *model.Rank) bool { return r.Stacks == nil }) {
		return nil
	}
	startNS, endNS := commonShift(run.Ranks)
	if endNS <= startNS {
		return nil
	}
	count := len(run.Ranks)
	collectiveNS := make([]int64, count)
	setUpNS := make([]int64, count)
	parallel.Each(count, func(i int) {
		eachPythonSample(run.Ranks[i].Stacks, func(activity frames.Activity, fromNS, toNS int64) {
			switch ns := max(0, min(toNS, endNS)-max(fromNS, startNS)); activity {
			case frames.InCollective:
				collectiveNS[i] += ns
			case frames.Importing, frames.Connecting:
				setUpNS[i] += ns
			}
		})
	})
	group := &waits.Group{WaitNS: map[int]int64{}}
	p := &pace{
		waiting:   &waits.Result{Ranks: make([]waits.Rank, count), Groups: []*waits.Group{group}},
		sampledNS: run.Ranks[0].Stacks.PeriodNS,
	}
	for i := range count {
		group.WaitNS[i] = collectiveNS[i]
		p.shifts = append(p.shifts, shift{startNS, endNS - startNS, max(0, endNS-startNS-collectiveNS[i]-setUpNS[i])})
	}
	return p
}

// commonShift runs from when the ranks had found each other to their last collective. A rank that
// always comes last is hardly seen in either, so all ranks' samples count.
func commonShift(ranks []*model.Rank) (startNS, endNS int64) {
	type bounds struct {
		connectedNS, firstNS, lastNS int64
		runsPython                   bool
	}
	all := make([]bounds, len(ranks))
	parallel.Each(len(ranks), func(i int) {
		b := &all[i]
		b.firstNS = math.MaxInt64
		eachPythonSample(ranks[i].Stacks, func(activity frames.Activity, fromNS, toNS int64) {
			b.runsPython = true
			if activity == frames.InCollective {
				b.firstNS = min(b.firstNS, fromNS)
				b.lastNS = toNS
			} else if activity == frames.Connecting && b.lastNS == 0 {
				b.connectedNS = toNS
			}
		})
	})
	firstNS := int64(math.MaxInt64)
	for _, b := range all {
		if !b.runsPython {
			return 0, 0
		}
		firstNS = min(firstNS, b.firstNS)
		endNS = max(endNS, b.lastNS)
	}
	for _, b := range all {
		startNS = max(startNS, min(b.connectedNS, firstNS))
	}
	if startNS == 0 {
		return firstNS, endNS
	}
	return startNS, endNS
}

// eachPythonSample visits the samples of the main threads that are in Python. A loader's workers make no collectives.
// A file that cannot be read is reported with the functions.
func eachPythonSample(stacks *trace.Stacks, visit func(activity frames.Activity, fromNS, toNS int64)) {
	type meaning struct {
		activity frames.Activity
		isPython bool
	}
	meanings := map[*trace.Stack]meaning{}
	driver := trace.None
	_ = stacks.Samples(func(s *trace.Sample) {
		if !stacks.Threads[s.Thread].IsMain() {
			return
		}
		m, known := meanings[s.Stack]
		if !known {
			m.activity, _ = frames.Classify(s.Stack)
			m.isPython = slices.ContainsFunc(s.Stack.Frames, func(f *trace.Frame) bool { return f.Python })
			meanings[s.Stack] = m
		}
		if m.isPython && driver == trace.None {
			driver = s.Thread
		}
		// A child's imports do not keep the rank from working.
		if m.isPython && (m.activity != frames.Importing || s.Thread == driver) {
			visit(m.activity, s.UnixNS, s.UnixNS+s.Count*stacks.PeriodNS)
		}
	})
}
