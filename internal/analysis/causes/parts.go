package causes

import (
	"cmp"
	"maps"
	"slices"

	"github.com/rankprof/rankprof/internal/analysis/replay"
	"github.com/rankprof/rankprof/internal/base/words"
	"github.com/rankprof/rankprof/internal/model"
)

// cutPart takes a part of a rank's work away. The timeline says in which pieces its longer calls lie. The rest of its
// total is spread evenly: over the periods if there are any, and else over all pieces.
func (j *job) cutPart(position int, totalNS float64, within func(*replay.Node) float32, cuts []float32) {
	hasPeriods := slices.ContainsFunc(j.lanes[position], func(l lane) bool { return l.FromTotals })
	var roomNS float64
	for i, l := range j.nodesOf(position) {
		n := &j.graph.Nodes[i]
		totalNS -= float64(within(n))
		// What earlier changes took from a piece may have been this part.
		cuts[i] = max(0, within(n)-max(0, j.onCores[i]-j.cured.Work[i]))
		if l.FromTotals == hasPeriods {
			roomNS += l.Weight * float64(n.WorkNS-within(n))
		}
	}
	if totalNS <= 0 || roomNS == 0 {
		return
	}
	for i, l := range j.nodesOf(position) {
		if n := &j.graph.Nodes[i]; l.FromTotals == hasPeriods {
			cuts[i] += max(0, (n.WorkNS-within(n))*float32(min(1, totalNS/roomNS))-max(0, j.onCores[i]-j.cured.Work[i]))
		}
	}
}

// atFault gives the ranks that have far more of a loss than a typical one, or none if most are alike.
func (j *job) atFault(lossOf func(position int) float64) []int {
	losses := make([]float64, len(j.Ranks))
	for position := range losses {
		losses[position] = lossOf(position)
	}
	mostNS := slices.Max(losses)
	var positions []int
	for position, ns := range losses {
		if ns >= mostNS/3 {
			positions = append(positions, position)
		}
	}
	if 2*len(positions) > j.working() {
		return nil
	}
	return j.numbers(positions)
}

// subject gives "rank 2 spends", or "the ranks spend" where none is at fault.
func subject(ranks []int, plainVerb string) string {
	if len(ranks) == 0 {
		return "the ranks " + plainVerb
	}
	return words.Ranks(ranks) + " " + verb(plainVerb, len(ranks))
}

// A heap sums the totals of one file, region or call over ranks.
type heap struct {
	name string
	model.Total
	lostNS int64
}

// largest groups the totals of some ranks by a name, and returns those that lose the most first.
func largest(ranks []*model.Rank, lossOf func(*model.Total) (name string, ns int64)) []*heap {
	byName := map[string]*heap{}
	for _, rank := range ranks {
		for _, total := range rank.Totals {
			name, ns := lossOf(total)
			if ns <= 0 {
				continue
			} else if byName[name] == nil {
				byName[name] = &heap{name: name, Total: model.Total{Site: total.Site}}
			}
			h := byName[name]
			h.lostNS += ns
			h.Calls += total.Calls
			h.Bytes += total.Bytes
			h.MeanWorkNS += total.MeanWorkNS
			h.MostWorkNS += total.MostWorkNS
		}
	}
	return slices.SortedFunc(maps.Values(byName), func(a, b *heap) int {
		return cmp.Or(cmp.Compare(b.lostNS, a.lostNS), cmp.Compare(a.name, b.name))
	})
}

// verb gives a verb in the number of its subjects.
func verb(plain string, subjects int) string {
	if subjects == 1 {
		return plain + "s"
	}
	return plain
}
