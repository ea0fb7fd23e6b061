// Package gpu says where the GPUs' time goes: first for each rank by itself, then across ranks.
package gpu

import (
	"math"

	"github.com/rankprof/rankprof/internal/report"
	"github.com/rankprof/rankprof/internal/summary"
	"github.com/rankprof/rankprof/internal/trace"
)

// Summarise analyses one rank. With a range's name, it covers what that range launched or called.
func Summarise(activity *trace.Activity, rangeName string) *summary.GPUSummary {
	t := newTimeline(activity)
	s := &summary.GPUSummary{
		Linked: t.isLinked, Launches: t.launchCalls, WindowNS: t.windowNS(), OnUnixClock: activity.UnixOffsetNS != nil,
	}
	if rangeName != "" {
		t.narrow(rangeName)
	}
	s.Kernels = t.kernelSums()
	s.Copies = t.copyTotals()
	s.GPU = t.gpuTime(s.Kernels, len(s.Copies) > 0)
	s.Calls = t.callTotals()
	s.Ranges = t.rangeTotals()
	s.Operators = t.regions(trace.Operator)
	s.Steps = t.regions(trace.Step)
	sortOperators(s.Operators, func(r report.Region) report.Region { return r })
	s.Messages, s.Collectives = t.collectives()
	return s
}

func (t *timeline) windowNS() int64 {
	first := int64(math.MaxInt64)
	last := int64(0)
	for i := range t.work {
		first = min(first, t.work[i].startNS)
		last = max(last, t.work[i].endNS)
	}
	for i := range t.Spans {
		first = min(first, t.Spans[i].StartNS)
		last = max(last, t.Spans[i].EndNS)
	}
	return max(0, last-first)
}

// sums returns the rows of a profiler's statistics that are of some kinds. They cannot be narrowed to a range.
func (t *timeline) sums(isWanted func(trace.Kind) bool) (rows []trace.Sum) {
	for _, sum := range t.Sums {
		if isWanted(sum.Kind) && t.narrowed == nil && !t.hasKind[sum.Kind] {
			rows = append(rows, sum)
		}
	}
	return rows
}

func is(kind trace.Kind) func(trace.Kind) bool {
	return func(other trace.Kind) bool { return other == kind }
}
