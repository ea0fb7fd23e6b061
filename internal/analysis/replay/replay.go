package replay

import (
	"math"
	"slices"

	"github.com/rankprof/rankprof/internal/base/scalar"
	"github.com/rankprof/rankprof/internal/trace"
)

// A replay gives each lane its measured start, and from there on uses only durations and edges. It goes through the
// nodes in the order in which they were seen to end. A moment of a lane is known once the call before it has ended,
// and whatever a call needed was seen before that call's end, so one pass is enough.

// Scenario has the durations with which a graph is run, by node.
type Scenario struct {
	Work, Own []float32
	// Unhindered marks the nodes whose messages are there at once, if the sender's node is marked too. It may be nil.
	Unhindered []bool
}

// Measured returns the scenario with nothing changed.
func (g *Graph) Measured() Scenario {
	s := Scenario{Work: make([]float32, len(g.Nodes)), Own: make([]float32, len(g.Nodes))}
	for i := range g.Nodes {
		s.Work[i] = g.Nodes[i].WorkNS
		s.Own[i] = g.Nodes[i].OwnNS()
	}
	return s
}

// Ends are the times at which the lanes end, by stretch and lane. They count from the start of a stretch's first lane.
type Ends [][]float64

// Player runs a graph. It keeps its memory from one run to the next.
type Player struct {
	*Graph
	// starts has when each node's call begins, and hubs the last arrival so far.
	starts, hubs []float64
	isLast       []bool
}

// NewPlayer is for a graph that has all its stretches.
func NewPlayer(g *Graph) *Player {
	p := &Player{g, make([]float64, len(g.Nodes)), make([]float64, g.Hubs), make([]bool, len(g.Nodes))}
	for _, s := range g.Stretches {
		for _, lane := range s.Lanes {
			p.isLast[lane.End-1] = true
		}
	}
	return p
}

func (g *Graph) originOf(s *Stretch) int64 { return g.Nodes[s.Lanes[0].First].Work().StartNS }

// MeasuredEnds are the ends that were recorded.
func (g *Graph) MeasuredEnds() (ends Ends) {
	for _, s := range g.Stretches {
		own := make([]float64, len(s.Lanes))
		for i, lane := range s.Lanes {
			own[i] = float64(g.Nodes[lane.End-1].Call.EndNS - g.originOf(s))
		}
		ends = append(ends, own)
	}
	return ends
}

// Run replays every stretch.
func (p *Player) Run(scenario Scenario) (ends Ends) {
	for i := range p.starts {
		p.starts[i] = math.Inf(-1)
	}
	for i := range p.hubs {
		p.hubs[i] = math.Inf(-1)
	}
	for _, s := range p.Stretches {
		for _, lane := range s.Lanes {
			p.begin(lane.First, float64(p.Nodes[lane.First].Work().StartNS-p.originOf(s)), &scenario)
		}
		own := make([]float64, len(s.Lanes))
		for _, i := range s.order {
			end := p.readyAt(i, &scenario) + float64(scenario.Own[i])
			if !p.isLast[i] {
				p.begin(i+1, end, &scenario)
				continue
			}
			lane, _ := slices.BinarySearchFunc(s.Lanes, i+1, func(l Lane, end int32) int { return int(l.End - end) })
			own[lane] = end
		}
		ends = append(ends, own)
	}
	return ends
}

// begin lets a node's work start, which also settles when it arrives at its call.
func (p *Player) begin(i int32, ns float64, scenario *Scenario) {
	p.starts[i] = ns + float64(scenario.Work[i])
	if hub := p.Nodes[i].Hub; hub != trace.None && p.starts[i] > p.hubs[hub] {
		p.hubs[hub] = p.starts[i]
	}
}

func (p *Player) readyAt(i int32, scenario *Scenario) float64 {
	ready := p.starts[i]
	n := &p.Nodes[i]
	for _, e := range p.edges[n.firstEdge:][:n.edges] {
		var at float64
		switch {
		case e.kind == Hub:
			at = p.hubs[e.to]
		case e.kind == Message && scenario.Unhindered != nil && scenario.Unhindered[i] && scenario.Unhindered[e.to]:
			continue
		case e.share > 1:
			at = p.starts[e.to] + float64((e.share-1)*scenario.Own[e.to])
		default:
			at = p.starts[e.to] - float64((1-e.share)*scenario.Work[e.to])
		}
		if at > ready {
			ready = at
		}
	}
	return ready
}

// Gains says how much sooner each stretch ends in one replay than in another, times its weight. The last stretch ends
// with its last rank. Any other is cut off in mid-run, where ranks that keep step have gained alike, so the typical
// rank speaks for it.
func (g *Graph) Gains(before, after Ends) []float64 {
	gains := make([]float64, len(g.Stretches))
	for i, s := range g.Stretches {
		if s.IsLast {
			gains[i] = s.Weight * (slices.Max(before[i]) - slices.Max(after[i]))
			continue
		}
		shifts := make([]float64, len(s.Lanes))
		for lane := range shifts {
			shifts[lane] = before[i][lane] - after[i][lane]
		}
		gains[i] = s.Weight * scalar.HighMedian(shifts)
	}
	return gains
}
