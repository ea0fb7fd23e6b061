package gpu

import (
	"cmp"
	"slices"

	"github.com/rankprof/rankprof/internal/base/scalar"
	"github.com/rankprof/rankprof/internal/report"
	"github.com/rankprof/rankprof/internal/trace"
)

type regionTally struct {
	report.Region
	gpuNS, selfGPUNS int64
	// latestWork keeps a region within another of its name from counting the same work again.
	latestWork int
}

// regions sums the spans of one kind by name, in the order in which the names first occur.
func (t *timeline) regions(kind trace.Kind) (list []report.Region) {
	if !t.hasKind[kind] {
		return nil
	}
	tallies := map[trace.NameID]*regionTally{}
	order := t.addHostTime(kind, tallies)
	around := t.sweep(func(s *trace.Span) bool { return s.Kind == kind })
	for n, i := range t.launched {
		w := &t.work[i]
		lane, ns := t.origin(w)
		around.advance(ns)
		isInnermost := true
		for _, open := range slices.Backward(around.open) {
			s := &t.Spans[open]
			if r := tallies[s.Name]; t.hasRecord(int(w.record)) && t.hasSpan(open) && t.covers(s, lane) && r.latestWork != n+1 {
				r.gpuNS = r.gpuNS + w.endNS - w.startNS
				r.latestWork = n + 1
				if isInnermost {
					r.selfGPUNS = r.selfGPUNS + w.endNS - w.startNS
					isInnermost = false
				}
			}
		}
	}
	// An operator returns long before its kernel starts, so there the time alone says nothing.
	knowsGPU := len(t.work) > 0 && !t.Untimed && (t.isLinked || kind != trace.Operator)
	for _, r := range order {
		if knowsGPU {
			r.GPUNS = &r.gpuNS
			r.SelfGPUNS = &r.selfGPUNS
		}
		list = append(list, r.Region)
	}
	return list
}

// addHostTime counts the time of a region within another of its name once.
func (t *timeline) addHostTime(kind trace.Kind, tallies map[trace.NameID]*regionTally) (order []*regionTally) {
	stacks := make([][]*trace.Span, t.Tracks.Len())
	for _, i := range t.byStart {
		s := &t.Spans[i]
		if s.Kind != kind || !t.hasSpan(i) {
			continue
		}
		r := tallies[s.Name]
		if r == nil {
			r = &regionTally{Region: report.Region{Name: t.Names.Value(s.Name)}}
			tallies[s.Name] = r
			order = append(order, r)
		}
		stack := stacks[s.Track]
		for len(stack) > 0 && stack[len(stack)-1].EndNS < s.EndNS {
			stack = stack[:len(stack)-1]
		}
		r.Calls++
		r.SelfNS += s.DurationNS()
		if len(stack) > 0 {
			tallies[stack[len(stack)-1].Name].SelfNS -= s.DurationNS()
		}
		if !slices.ContainsFunc(stack[max(0, len(stack)-maxOpen):], func(outer *trace.Span) bool {
			return outer.Name == s.Name
		}) {
			r.TotalNS += s.DurationNS()
		}
		stacks[s.Track] = append(stack, s)
	}
	for _, r := range order {
		r.SelfNS = max(0, r.SelfNS) // children that overlap each other
	}
	return order
}

// sortOperators goes by the GPU time that each launched itself, then by its own time on the host.
func sortOperators[T any](list []T, region func(T) report.Region) {
	slices.SortFunc(list, func(x, y T) int {
		a := region(x)
		b := region(y)
		return cmp.Or(cmp.Compare(scalar.OrZero(b.SelfGPUNS), scalar.OrZero(a.SelfGPUNS)), cmp.Compare(b.SelfNS, a.SelfNS),
			cmp.Compare(a.Name, b.Name))
	})
}

func mergeRegions(ranks []Rank, regionsOf func(Rank) []report.Region) []report.RegionSpread {
	list := []report.RegionSpread{}
	positions := map[string]int{}
	either := func(a, b *int64) *int64 { return cmp.Or(plus(a, b), a, b) }
	for _, rank := range ranks {
		for _, r := range regionsOf(rank) {
			if _, isKnown := positions[r.Name]; !isKnown {
				positions[r.Name] = len(list)
				list = append(list, report.RegionSpread{Region: report.Region{Name: r.Name}, MaxRank: rank.Number})
			}
			s := &list[positions[r.Name]]
			s.Ranks++
			s.Calls += r.Calls
			s.TotalNS += r.TotalNS
			s.SelfNS += r.SelfNS
			s.GPUNS, s.SelfGPUNS = either(s.GPUNS, r.GPUNS), either(s.SelfGPUNS, r.SelfGPUNS)
			if r.TotalNS > s.MaxNS {
				s.MaxNS = r.TotalNS
				s.MaxRank = rank.Number
			}
		}
	}
	return list
}
