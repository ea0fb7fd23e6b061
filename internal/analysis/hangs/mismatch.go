package hangs

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/rankprof/rankprof/internal/base/lists"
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
		all := g.membersOf(n.comm)
		sequence, versions := firstDisagreement(n, all)
		if len(versions) < 2 {
			sequence = n.sequence
			versions = clusterBy(n.waiters, (*rankState).callAndRoot)
		}
		if len(versions) > 1 {
			waiters := lists.Where(all, isStuck)
			return &finding.Finding{
				Summary: fmt.Sprintf("%s in mismatched collectives: #%d is %s", haveWaited(waiters), sequence+1,
					contrast(versions)),
				Fix: mismatchCure + versions[1].text + ".", Ranks: outsideLargest(versions),
			}
		}
	}
	return nil
}

// callAndRoot is the same for all that wait for a request, since its call may be any of the waiting ones.
func (s *rankState) callAndRoot() string {
	part, _ := s.collective()
	// The two groups of an intercommunicator name the root differently.
	if s.call.Class == trace.ClassCollective && part.Peer != trace.None && !s.Comms[part.Comm].IsInter() {
		return fmt.Sprintf("%s with root %d", s.call.Name, part.Peer)
	}
	return ""
}

// firstDisagreement compares one rank for each point that members have reached.
func firstDisagreement(n *waitNode, all []*rankState) (sequence int64, versions []cluster) {
	const mostCompared = 8
	points := clusterBy(all, func(s *rankState) string {
		if name := s.lastOn(n.comm); name != "" {
			return fmt.Sprint(s.progressOn(n.comm).Entered, name)
		}
		return ""
	})
	if len(points) < 2 {
		return 0, nil
	}
	calls := map[*rankState]map[int64]string{}
	points = lists.First(points, mostCompared)
	for _, point := range points {
		names := point.ranks[0].callsOn(n.comm, n.sequence)
		for _, s := range point.ranks {
			calls[s] = names
		}
	}
	usual := calls[points[0].ranks[0]]
	for _, sequence := range slices.Sorted(maps.Keys(usual)) {
		nameOn := func(s *rankState) string { return calls[s][sequence] }
		if slices.ContainsFunc(points, func(p cluster) bool {
			name := nameOn(p.ranks[0])
			return name != "" && name != usual[sequence]
		}) {
			known := lists.Where(all, func(s *rankState) bool { return nameOn(s) != "" })
			return sequence, clusterBy(known, nameOn)
		}
	}
	return 0, nil
}

// contrast gives "MPI_Allreduce on ranks 0-2, but MPI_Barrier on rank 3".
func contrast(versions []cluster) string {
	var texts []string
	for _, v := range lists.First(versions, 3) {
		texts = append(texts, v.text+" on "+words.Ranks(numbers(v.ranks)))
	}
	return texts[0] + ", but " + strings.Join(texts[1:], " and ")
}
