package replay

import (
	"cmp"
	"math"
	"slices"
	"sort"

	"github.com/rankprof/rankprof/internal/trace"
)

// arrivals are those at the hubs of a stretch that is being linked.
type arrivals struct {
	nodes []Node
	first int
	// lastNS is by hub.
	lastNS []int64
	// sorted has the nodes that arrive, by hub and time. It is made when it is first needed.
	sorted []int32
}

// arrivalsAt takes the nodes from first on.
func (g *Graph) arrivalsAt(hubs, first int) *arrivals {
	a := &arrivals{nodes: g.Nodes, first: first, lastNS: slices.Repeat([]int64{math.MinInt64}, hubs)}
	for _, n := range g.Nodes[first:] {
		if n.Hub != trace.None {
			a.lastNS[n.Hub] = max(a.lastNS[n.Hub], n.Call.StartNS)
		}
	}
	return a
}

func (a *arrivals) compare(i, hub int32, ns int64) int {
	return cmp.Or(cmp.Compare(a.nodes[i].Hub, hub), cmp.Compare(a.nodes[i].Call.StartNS, ns))
}

// lastDuring returns the last node to arrive at a hub during a call. A brief call is not worth the search.
func (a *arrivals) lastDuring(hub int32, call trace.Interval) (node int32, isThere bool) {
	const briefNS = 20_000
	if call.DurationNS() < briefNS {
		return 0, false
	}
	if a.sorted == nil {
		for i := a.first; i < len(a.nodes); i++ {
			if a.nodes[i].Hub != trace.None {
				a.sorted = append(a.sorted, int32(i))
			}
		}
		slices.SortFunc(a.sorted, func(i, k int32) int { return a.compare(i, a.nodes[k].Hub, a.nodes[k].Call.StartNS) })
	}
	after := sort.Search(len(a.sorted), func(n int) bool { return a.compare(a.sorted[n], hub, call.EndNS) >= 0 })
	if after == 0 || a.compare(a.sorted[after-1], hub, call.StartNS) <= 0 {
		return 0, false
	}
	return a.sorted[after-1], true
}
