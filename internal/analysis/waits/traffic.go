package waits

import (
	"cmp"
	"slices"

	"github.com/rankprof/rankprof/internal/model"
	"github.com/rankprof/rankprof/internal/report"
	"github.com/rankprof/rankprof/internal/trace"
)

// The ranks together keep about maxPairs, which is all pairs of 512 ranks, and each at least its largest few.
const maxPairs, fewestPairs = 1 << 18, 8

// flows sums what one rank sends, and what it fetches from others' memory.
type flows struct {
	ranks    []*model.Rank
	position int
	byPair   map[[2]int32]*report.Flow
	missed   bool
}

func newFlows(ranks []*model.Rank, position int) *flows {
	return &flows{ranks: ranks, position: position, byPair: map[[2]int32]*report.Flow{}}
}

func (f *flows) add(part *trace.RequestEvent, routes *router) {
	f.missed = f.missed || part.Kind == trace.Gap
	if part.Kind != trace.Sent && part.Kind != trace.Fetched {
		return
	}
	pair := [2]int32{int32(f.position), int32(routes.routeOf(part).other)}
	if pair[1] == trace.None {
		f.missed = true
		return
	}
	if part.Kind == trace.Fetched {
		pair[0], pair[1] = pair[1], pair[0]
	}
	flow := f.byPair[pair]
	if flow == nil {
		flow = &report.Flow{From: f.ranks[pair[0]].Rank, To: f.ranks[pair[1]].Rank}
		f.byPair[pair] = flow
	}
	flow.Messages++
	flow.Bytes += max(0, part.Bytes)
}

func (f *flows) largest() (list []report.Flow, isAll bool) {
	for _, flow := range f.byPair {
		list = append(list, *flow)
	}
	slices.SortFunc(list, mostBytesFirst)
	limit := max(fewestPairs, maxPairs/len(f.ranks))
	return slices.Clone(list[:min(len(list), limit)]), !f.missed && len(list) <= limit
}

func byPair(a, b report.Flow) int { return cmp.Or(a.From-b.From, a.To-b.To) }

func mostBytesFirst(a, b report.Flow) int { return cmp.Or(cmp.Compare(b.Bytes, a.Bytes), byPair(a, b)) }

func traffic(surveys []survey) *report.Traffic {
	var all []report.Flow
	t := &report.Traffic{Complete: true}
	for _, s := range surveys {
		all = append(all, s.flows...)
		t.Complete = t.Complete && s.allFlows
	}
	if len(all) == 0 {
		return nil
	}
	slices.SortFunc(all, byPair)
	for _, flow := range all {
		if n := len(t.Pairs); n > 0 && byPair(t.Pairs[n-1], flow) == 0 {
			t.Pairs[n-1].Messages += flow.Messages
			t.Pairs[n-1].Bytes += flow.Bytes
		} else {
			t.Pairs = append(t.Pairs, flow)
		}
	}
	slices.SortFunc(t.Pairs, mostBytesFirst)
	return t
}
