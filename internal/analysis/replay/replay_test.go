package replay

import (
	"math"
	"slices"
	"testing"

	"pgregory.net/rapid"

	"github.com/rankprof/rankprof/internal/trace"
)

const transferNS = 50

// A move is some work on every rank, and then a message from one to another or, if those are the same, a barrier.
type move struct {
	works    []int64
	from, to int
}

// play runs the moves by MPI's rules. It returns their graph, the nodes' work in its order, and when the job ends.
func play(ranks int, moves []move) (g *Graph, work []float32, endNS int64) {
	drafts := make([]Draft, ranks)
	hubs := 0
	for _, m := range moves {
		arrivals := make([]int64, ranks)
		for rank := range arrivals {
			arrivals[rank] = drafts[rank].EndNS + m.works[rank]
		}
		for rank, atNS := range arrivals {
			n := Node{Call: trace.Interval{StartNS: atNS, EndNS: atNS + transferNS}, Hub: trace.None}
			switch {
			case m.from == m.to:
				n.Call.EndNS = slices.Max(arrivals) + transferNS
				n.Hub = int32(hubs)
				n.Flags = Depends
				drafts[rank].Add(n, Need{From: n.Hub, Kind: Hub})
			case rank == m.to:
				n.Call.EndNS = max(atNS, arrivals[m.from]) + transferNS
				n.Flags = Depends
				drafts[rank].Add(n, Need{AtNS: arrivals[m.from], From: int32(m.from), Kind: Message})
			default:
				drafts[rank].Add(n)
			}
			endNS = max(endNS, n.Call.EndNS)
		}
		if m.from == m.to {
			hubs++
		}
	}
	g = &Graph{}
	g.Add(Stretch{Weight: 1, IsFirst: true, IsLast: true}, drafts, hubs)
	return g, g.Measured().Work, endNS
}

func TestAReplayWithOtherWorkEndsWhenThatJobDoes(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		ranks := rapid.IntRange(2, 6).Draw(t, "ranks")
		works := rapid.SliceOfN(rapid.Int64Range(0, 100_000), ranks, ranks)
		var measured, changed []move
		for range rapid.IntRange(1, 40).Draw(t, "moves") {
			from := rapid.IntRange(0, ranks-1).Draw(t, "from")
			to := rapid.IntRange(0, ranks-1).Draw(t, "to")
			measured = append(measured, move{works.Draw(t, "work"), from, to})
			changed = append(changed, move{works.Draw(t, "other work"), from, to})
		}
		g, _, measuredNS := play(ranks, measured)
		_, otherWork, changedNS := play(ranks, changed)

		player := NewPlayer(g)
		scenario := g.Measured()
		before := player.Run(scenario)
		scenario.Work = otherWork
		gain := g.Gains(before, player.Run(scenario))[0]
		if got := slices.Max(before[0]); got != float64(measuredNS) || math.Abs(gain-float64(measuredNS-changedNS)) > 1 {
			t.Fatalf("it ends at %v and gains %v, want %d and %d", got, gain, measuredNS, measuredNS-changedNS)
		}
	})
}

func TestARankThatIsSlowToLeaveIsNotWaiting(t *testing.T) {
	drafts := make([]Draft, 2)
	barrier := func(startNS, endNS int64, waitNS float32) Node {
		return Node{Call: trace.Interval{StartNS: startNS, EndNS: endNS}, WaitNS: waitNS, Flags: Depends}
	}
	drafts[0].Add(barrier(100, 1000, 890), Need{Kind: Hub})
	drafts[1].Add(barrier(300, 310, 0), Need{Kind: Hub})
	g := &Graph{}
	g.Add(Stretch{Weight: 1, IsLast: true}, drafts, 1)
	if ends := NewPlayer(g).Run(g.Measured()); g.Nodes[0].WaitNS != 200 || !slices.Equal(ends[0], []float64{1000, 310}) {
		t.Errorf("it waits %v, and the ranks end at %v", g.Nodes[0].WaitNS, ends)
	}
}

func TestACallThatEndsWhenANeighbourComesBackWaitedForIt(t *testing.T) {
	const ms = 1_000_000
	for receiversHost, wantGainNS := range map[int32]float64{1: 90 * ms, 2: 0} {
		drafts := []Draft{{Host: 1}, {Host: receiversHost}}
		drafts[0].Add(Node{Call: trace.Interval{StartNS: 10 * ms, EndNS: 100*ms + 5000}, Hub: trace.None})
		drafts[1].Add(Node{Call: trace.Interval{StartNS: 100 * ms, EndNS: 100*ms + 1000}, Hub: trace.None})
		g := &Graph{}
		g.Add(Stretch{Weight: 1, IsLast: true}, drafts, 0)
		player := NewPlayer(g)
		scenario := g.Measured()
		before := player.Run(scenario)
		scenario.Work[1] = 10 * ms
		if gain := g.Gains(before, player.Run(scenario))[0]; math.Abs(gain-wantGainNS) > 100 {
			t.Errorf("with the receiver on host %d, the gain is %v", receiversHost, gain)
		}
	}
}
