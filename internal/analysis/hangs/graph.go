package hangs

import (
	"slices"

	"github.com/rankprof/rankprof/internal/base/parallel"
	"github.com/rankprof/rankprof/internal/trace"
)

// An obstacle stands between the ranks that wait and those that they wait for. Ranks in one collective
// share one, so the graph grows with the number of ranks and not with its square.
type obstacle struct {
	obstacleKey
	name              string // of the collective
	waiters, blockers []int
}

type obstacleKind uint8

const (
	unknown obstacleKind = iota // any rank that is not stuck itself may be the reason
	collective
	startOfMPI
	endOfMPI
	message
	anyMessage
	receipt
)

type obstacleKey struct {
	kind     obstacleKind
	comm     uint64
	sequence int64
	peer     int
}

// A graph says who waits for whom.
type graph struct {
	*Scene
	pasts []past
	// A rank is stuck if it waits, and has long been quiet. It is moving if it has not been quiet.
	stuck, moving []bool
	obstacles     []*obstacle
	byKey         map[obstacleKey]*obstacle
	facing        [][]*obstacle // by position
	indexes       []map[uint64]trace.CommIndex
	slowest       map[uint64]int64 // the fewest collectives that a member has entered, by communicator
}

// newGraph takes ranks that have been quiet for leastNS to be standing still.
func newGraph(scene *Scene, leastNS int64) *graph {
	count := len(scene.spots)
	g := &graph{
		Scene: scene, pasts: make([]past, count), stuck: make([]bool, count), moving: make([]bool, count),
		slowest: map[uint64]int64{},
		byKey:   map[obstacleKey]*obstacle{}, facing: make([][]*obstacle, count),
		indexes: make([]map[uint64]trace.CommIndex, count),
	}
	wanted := map[channel]bool{}
	for _, s := range scene.spots {
		for _, part := range s.call.Awaits {
			if len(s.call.Awaits) > 1 && part.Kind != trace.Joined {
				wanted[scene.channelOf(s, part)] = true
			}
		}
	}
	parallel.Each(count, func(position int) {
		s := scene.spots[position]
		g.pasts[position] = scene.pastOf(s, wanted)
		if !scene.hasLeft(s) {
			g.moving[position] = g.pasts[position].quietNS < leastNS ||
				s.dependsOnOthers && s.call.NS < leastNS && !s.isPolling() && !s.waitsForGPU()
			g.stuck[position] = s.dependsOnOthers && !g.moving[position] && s.call.NS >= leastNS
		}
	})
	// MPI_Finalize is where a rank that skipped a call ends up, so it is a cause before it is a wait.
	if slices.ContainsFunc(scene.spots, func(s *spot) bool {
		return g.stuck[s.position] && s.call.Class != trace.ClassFinalize
	}) {
		for _, s := range scene.spots {
			g.stuck[s.position] = g.stuck[s.position] && s.call.Class != trace.ClassFinalize
		}
	}
	for _, s := range scene.spots {
		if g.stuck[s.position] {
			g.connect(s)
		}
	}
	g.excuse()
	return g
}

// hasLeft reports whether a rank ended, or fell silent, well before the others were last seen.
func (scene *Scene) hasLeft(s *spot) bool {
	const killingTakesNS = 35e9 // Slurm and torchrun give 30 s between SIGTERM and SIGKILL
	switch goneNS := scene.latestNS - s.LastSeenNS; {
	case s.Living:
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

func (s *spot) isPolling() bool {
	for _, total := range s.Totals {
		if total.Name == s.call.Name {
			return total.Role == trace.RolePoll
		}
	}
	return false
}

func (g *graph) face(s *spot, key obstacleKey, blockers func() []int) *obstacle {
	o := g.byKey[key]
	if o == nil {
		o = &obstacle{obstacleKey: key, name: s.call.Name, blockers: blockers()}
		g.byKey[key] = o
		g.obstacles = append(g.obstacles, o)
	}
	if !slices.Contains(g.facing[s.position], o) {
		o.waiters, g.facing[s.position] = append(o.waiters, s.position), append(g.facing[s.position], o)
	}
	return o
}

func (g *graph) among(positions []int, keep func(*spot) bool) (kept []int) {
	for _, position := range positions {
		if keep(g.spots[position]) {
			kept = append(kept, position)
		}
	}
	return kept
}

func (g *graph) where(keep func(*spot) bool) (positions []int) {
	for _, s := range g.spots {
		if keep(s) {
			positions = append(positions, s.position)
		}
	}
	return positions
}

// progressOn returns how far a rank has come on a communicator.
func (g *graph) progressOn(s *spot, comm uint64) trace.Progress {
	return s.Progress[g.indexOn(s, comm)]
}

func (g *graph) indexOn(s *spot, comm uint64) trace.CommIndex {
	if g.indexes[s.position] == nil {
		g.indexes[s.position] = map[uint64]trace.CommIndex{}
		for index, c := range s.Comms {
			g.indexes[s.position][c.ID] = index
		}
	}
	return g.indexes[s.position][comm]
}

// excuse frees the ranks that wait, directly or not, for one that is moving: an idle server, or a team that is done.
func (g *graph) excuse() {
	blocks := make([][]*obstacle, len(g.spots))
	for _, o := range g.obstacles {
		for _, position := range o.blockers {
			blocks[position] = append(blocks[position], o)
		}
	}
	cleared := map[*obstacle]bool{}
	for queue := g.where(func(s *spot) bool { return g.moving[s.position] }); len(queue) > 0; queue = queue[1:] {
		for _, o := range blocks[queue[0]] {
			for i := 0; !cleared[o] && i < len(o.waiters); i++ {
				if waiter := o.waiters[i]; g.stuck[waiter] {
					g.stuck[waiter] = false
					queue = append(queue, waiter)
				}
			}
			cleared[o] = true
		}
	}
	g.obstacles = slices.DeleteFunc(g.obstacles, func(o *obstacle) bool {
		o.waiters = slices.DeleteFunc(o.waiters, func(position int) bool { return !g.stuck[position] })
		return len(o.waiters) == 0
	})
}

// cycle returns ranks of which each waits for the next, and the last for the first; nil if there are none.
func (g *graph) cycle() []int {
	var path []int
	places := map[int]int{}
	exhausted := map[*obstacle]bool{}
	var visit func(position int) []int
	visit = func(position int) []int {
		if place, seen := places[position]; seen {
			return path[min(place, len(path)):]
		}
		places[position] = len(path)
		path = append(path, position)
		for _, o := range g.facing[position] {
			for i := 0; !exhausted[o] && i < len(o.blockers); i++ {
				if next := o.blockers[i]; g.stuck[next] && (next != position || o.kind != anyMessage) {
					if found := visit(next); len(found) > 0 {
						return found
					}
				}
			}
			exhausted[o] = true
		}
		places[position] = len(g.spots)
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
