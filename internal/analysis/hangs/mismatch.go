package hangs

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/rankprof/rankprof/internal/base/words"
	"github.com/rankprof/rankprof/internal/finding"
	"github.com/rankprof/rankprof/internal/trace"
)

const mismatchCure = "All members of a communicator must make the same collectives in the same order. " +
	"Look for a condition on the rank, or on its data, around "

// mismatch looks for a collective that is one call on some members and another on others.
func (g *graph) mismatch() *finding.Finding {
	checked := map[uint64]bool{}
	for _, n := range g.nodes {
		if n.kind != collective || checked[n.comm] {
			continue
		}
		checked[n.comm] = true
		all := g.directory.All(trace.Comm{ID: n.comm})
		sequence, versions := g.firstDisagreement(n, all)
		if len(versions) < 2 {
			sequence = n.sequence
			versions = g.clusterBy(n.waiters, (*rankState).callAndRoot)
		}
		if len(versions) > 1 {
			waiters := g.among(all, func(s *rankState) bool { return g.stuck[s.position] })
			return &finding.Finding{
				Summary: fmt.Sprintf("%s in mismatched collectives: #%d is %s", g.haveWaited(waiters), sequence+1,
					g.contrast(versions)),
				Fix: mismatchCure + versions[1].text + ".", Ranks: g.numbers(outsideLargest(versions)),
			}
		}
	}
	return nil
}

// callAndRoot is the same for all that wait for a request, since its call may be any of the waiting ones.
func (s *rankState) callAndRoot() string {
	if part, _ := s.collective(); s.call.Class == trace.ClassCollective && part.Peer != trace.None {
		return fmt.Sprintf("%s with root %d", s.call.Name, part.Peer)
	}
	return ""
}

// firstDisagreement compares one rank for each point that members have reached.
func (g *graph) firstDisagreement(n *waitNode, all []int) (sequence int64, versions []cluster) {
	const mostCompared = 8
	points := g.clusterBy(all, func(s *rankState) string {
		progress := g.progressOn(s, n.comm)
		if total := s.Totals[progress.Last]; total != nil {
			return fmt.Sprint(progress.Entered, total.Name)
		}
		return ""
	})
	if len(points) < 2 {
		return 0, nil
	}
	calls := map[int]map[int64]string{}
	points = points[:min(len(points), mostCompared)]
	for _, point := range points {
		names := g.callsOn(g.states[point.positions[0]], n.comm, n.sequence)
		for _, position := range point.positions {
			calls[position] = names
		}
	}
	for _, sequence := range slices.Sorted(maps.Keys(calls[points[0].positions[0]])) {
		usual := calls[points[0].positions[0]][sequence]
		if slices.ContainsFunc(points, func(p cluster) bool {
			name := calls[p.positions[0]][sequence]
			return name != "" && name != usual
		}) {
			known := g.among(all, func(s *rankState) bool { return calls[s.position][sequence] != "" })
			return sequence, g.clusterBy(known, func(s *rankState) string { return calls[s.position][sequence] })
		}
	}
	return 0, nil
}

// contrast gives "MPI_Allreduce on ranks 0-2, but MPI_Barrier on rank 3".
func (g *graph) contrast(versions []cluster) string {
	var texts []string
	for _, v := range versions[:min(len(versions), 3)] {
		texts = append(texts, v.text+" on "+words.Ranks(g.numbers(v.positions)))
	}
	return texts[0] + ", but " + strings.Join(texts[1:], " and ")
}
