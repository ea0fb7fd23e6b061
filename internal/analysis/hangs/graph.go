package hangs

import (
	"slices"

	"github.com/rankprof/rankprof/internal/base/parallel"
	"github.com/rankprof/rankprof/internal/trace"
)

// A waitNode stands between the ranks that wait and those that they wait for. Ranks in one collective
// share one, so the graph grows with the number of ranks and not with its square.
type waitNode struct {
	nodeKey
	name              string // of the collective
	waiters, blockers []int
}

type nodeKind uint8

const (
	unknown nodeKind = iota // any rank that is not stuck itself may be the reason
	collective
	startOfMPI
	endOfMPI
	message
	anyMessage
	receipt
)

type nodeKey struct {
	kind     nodeKind
	comm     uint64
	sequence int64
	peer     int
}

// A graph says who waits for whom.
type graph struct {
	*Snapshot
	histories []history
	// A rank is stuck if it waits, and has long been quiet. It is moving if it has not been quiet.
	stuck, moving []bool
	nodes         []*waitNode
	byKey         map[nodeKey]*waitNode
	waitsAt       [][]*waitNode // by position
	indexes       []map[uint64]trace.CommIndex
	slowest       map[uint64]int64 // the fewest collectives that a member has entered, by communicator
}

// newGraph takes ranks that have been quiet for leastNS to be standing still.
func newGraph(snapshot *Snapshot, leastNS int64) *graph {
	count := len(snapshot.states)
	g := &graph{
		Snapshot: snapshot, histories: make([]history, count), stuck: make([]bool, count), moving: make([]bool, count),
		slowest: map[uint64]int64{},
		byKey:   map[nodeKey]*waitNode{}, waitsAt: make([][]*waitNode, count),
		indexes: make([]map[uint64]trace.CommIndex, count),
	}
	wanted := map[channel]bool{}
	for _, s := range snapshot.states {
		for _, part := range s.call.Awaits {
			if len(s.call.Awaits) > 1 && part.Kind != trace.Joined {
				wanted[snapshot.channelOf(s, part)] = true
			}
		}
	}
	parallel.Each(count, func(position int) {
		s := snapshot.states[position]
		g.histories[position] = snapshot.historyOf(s, wanted, leastNS)
		if !snapshot.hasLeft(s) {
			g.moving[position] = g.histories[position].quietNS < leastNS ||
				s.dependsOnOthers && s.call.NS < leastNS && !s.isPolling() && !s.waitsForGPU()
			g.stuck[position] = s.dependsOnOthers && !g.moving[position] && s.call.NS >= leastNS
		}
	})
	// MPI_Finalize is where a rank that skipped a call ends up, so it is a cause before it is a wait.
	if slices.ContainsFunc(snapshot.states, func(s *rankState) bool {
		return g.stuck[s.position] && s.call.Class != trace.ClassFinalize
	}) {
		for _, s := range snapshot.states {
			g.stuck[s.position] = g.stuck[s.position] && s.call.Class != trace.ClassFinalize
		}
	}
	for _, s := range snapshot.states {
		if g.stuck[s.position] {
			g.connect(s)
		}
	}
	g.pruneProgressing()
	return g
}

// hasLeft reports whether a rank ended, or fell silent, well before the others were last seen.
func (snapshot *Snapshot) hasLeft(s *rankState) bool {
	const killingTakesNS = 35e9 // Slurm and torchrun give 30 s between SIGTERM and SIGKILL
	switch goneNS := snapshot.latestNS - s.LastSeenNS; {
	case s.StillRunning:
		return false
	case s.Exit != nil && s.Exit.Stopped != "":
		return goneNS > killingTakesNS
	case s.Exit != nil && s.Exit.Signal != "SIGKILL" && !s.dependsOnOthers:
		return true
	default:
		// One that had waited longer than it has been gone was a victim, as of a time-out.
		return goneNS > max(flushLagNS, min(s.call.NS, killingTakesNS))
	}
}

func (s *rankState) isPolling() bool {
	for _, total := range s.Totals {
		if total.Name == s.call.Name {
			return total.Role == trace.RolePoll
		}
	}
	return false
}

func (g *graph) addEdge(s *rankState, key nodeKey, blockers func() []int) *waitNode {
	n := g.byKey[key]
	if n == nil {
		n = &waitNode{nodeKey: key, name: s.call.Name, blockers: blockers()}
		g.byKey[key] = n
		g.nodes = append(g.nodes, n)
	}
	if !slices.Contains(g.waitsAt[s.position], n) {
		n.waiters, g.waitsAt[s.position] = append(n.waiters, s.position), append(g.waitsAt[s.position], n)
	}
	return n
}

func (g *graph) among(positions []int, keep func(*rankState) bool) (kept []int) {
	for _, position := range positions {
		if keep(g.states[position]) {
			kept = append(kept, position)
		}
	}
	return kept
}

func (g *graph) where(keep func(*rankState) bool) (positions []int) {
	for _, s := range g.states {
		if keep(s) {
			positions = append(positions, s.position)
		}
	}
	return positions
}

// progressOn returns how far a rank has come on a communicator.
func (g *graph) progressOn(s *rankState, comm uint64) trace.Progress {
	return s.Progress[g.indexOn(s, comm)]
}

func (g *graph) indexOn(s *rankState, comm uint64) trace.CommIndex {
	if g.indexes[s.position] == nil {
		g.indexes[s.position] = map[uint64]trace.CommIndex{}
		for index, c := range s.Comms {
			g.indexes[s.position][c.ID] = index
		}
	}
	return g.indexes[s.position][comm]
}

// pruneProgressing frees the ranks that wait, directly or not, for one that is moving: an idle server, or a team that
// is done.
func (g *graph) pruneProgressing() {
	blocks := make([][]*waitNode, len(g.states))
	for _, n := range g.nodes {
		for _, position := range n.blockers {
			blocks[position] = append(blocks[position], n)
		}
	}
	cleared := map[*waitNode]bool{}
	for queue := g.where(func(s *rankState) bool { return g.moving[s.position] }); len(queue) > 0; queue = queue[1:] {
		for _, n := range blocks[queue[0]] {
			for i := 0; !cleared[n] && i < len(n.waiters); i++ {
				if waiter := n.waiters[i]; g.stuck[waiter] {
					g.stuck[waiter] = false
					queue = append(queue, waiter)
				}
			}
			cleared[n] = true
		}
	}
	g.nodes = slices.DeleteFunc(g.nodes, func(n *waitNode) bool {
		n.waiters = slices.DeleteFunc(n.waiters, func(position int) bool { return !g.stuck[position] })
		return len(n.waiters) == 0
	})
}

// cycle returns ranks of which each waits for the next, and the last for the first; nil if there are none.
func (g *graph) cycle() []int {
	var path []int
	places := map[int]int{}
	exhausted := map[*waitNode]bool{}
	var visit func(position int) []int
	visit = func(position int) []int {
		if place, seen := places[position]; seen {
			return path[min(place, len(path)):]
		}
		places[position] = len(path)
		path = append(path, position)
		for _, n := range g.waitsAt[position] {
			for i := 0; !exhausted[n] && i < len(n.blockers); i++ {
				if next := n.blockers[i]; g.stuck[next] && (next != position || n.kind != anyMessage) {
					if found := visit(next); len(found) > 0 {
						return found
					}
				}
			}
			exhausted[n] = true
		}
		places[position] = len(g.states)
		path = path[:len(path)-1]
		return nil
	}
	for position, stuck := range g.stuck {
		if stuck {
			if found := visit(position); len(found) > 0 {
				return found
			}
		}
	}
	return nil
}
