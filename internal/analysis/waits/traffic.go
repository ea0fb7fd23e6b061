package waits

import (
	"cmp"
	"slices"

	"github.com/rankprof/rankprof/internal/report"
	"github.com/rankprof/rankprof/internal/trace"
)

// The ranks together keep about maxPairs, which is all pairs of 512 ranks, and each at least its largest few.
const maxPairs, fewestPairs = 1 << 18, 8

// flows sums what one rank sends, and what it fetches from others' memory.
type flows struct {
	pairs  []report.Flow
	missed bool
}

// add takes the messages of one window.
func (f *flows) add(m *matcher, position int, routes []route) {
	for _, r := range routes {
		if r.messages == 0 {
			continue
		}
		if r.other == trace.None {
			f.missed = true
			continue
		}
		flow := report.Flow{From: m.ranks[position].Rank, To: m.ranks[r.other].Rank, Messages: r.messages, Bytes: r.bytes}
		if r.channel&1 == 1 {
			flow.From, flow.To = flow.To, flow.From
		}
		f.pairs = append(f.pairs, flow)
	}
	all := sumByPair(f.pairs)
	limit := max(fewestPairs, maxPairs/len(m.ranks))
	f.missed = f.missed || len(all) > limit
	f.pairs = slices.Clone(all[:min(len(all), limit)])
}

func byPair(a, b report.Flow) int { return cmp.Or(a.From-b.From, a.To-b.To) }

// sumByPair works in place, and puts the most bytes first.
func sumByPair(all []report.Flow) []report.Flow {
	slices.SortFunc(all, byPair)
	sums := all[:0]
	for _, flow := range all {
		if last := len(sums) - 1; last >= 0 && byPair(sums[last], flow) == 0 {
			sums[last].Messages += flow.Messages
			sums[last].Bytes += flow.Bytes
		} else {
			sums = append(sums, flow)
		}
	}
	slices.SortStableFunc(sums, func(a, b report.Flow) int { return cmp.Compare(b.Bytes, a.Bytes) })
	return sums
}

func (m *matcher) traffic() *report.Traffic {
	t := &report.Traffic{Complete: slices.Equal(m.Matched, trace.Intervals{trace.Always})}
	for position, a := range m.accounts {
		t.Pairs = append(t.Pairs, a.flows.pairs...)
		t.Complete = t.Complete && !a.flows.missed && m.ranks[position].Dropped == 0
	}
	if len(t.Pairs) == 0 {
		return nil
	}
	t.Pairs = sumByPair(t.Pairs)
	return t
}
