package analysis

import (
	"cmp"
	"maps"
	"slices"

	"github.com/rankprof/rankprof/internal/analysis/waits"
	"github.com/rankprof/rankprof/internal/model"
)

type straggler struct {
	*model.Rank
	shift
	position int
	waiting  waits.Rank
	// delayNS is how much longer its peers wait than it does.
	delayNS int64
	// Its peers are those of the group in which it delays the most.
	group                                   *waits.Group
	largestDelayNS, peersOwnNS, peersWaitNS int64
	excess                                  excess
}

func (s *straggler) extraWorkNS() int64 { return s.ownNS - s.peersOwnNS }

// leastSamples keeps chance from making a straggler of a rank that is known only from its stacks.
const leastSamples = 20

// findStragglers names a rank only if others wait for it, and it works longer than its peers.
// Either alone also happens by chance, or to a rank that is itself held up by another.
func findStragglers(run *model.Run, p *pace, least threshold) []*straggler {
	role := roles(p.waiting)
	all := make([]*straggler, len(run.Ranks))
	for position, rank := range run.Ranks {
		all[position] = &straggler{
			Rank: rank, shift: p.shifts[position], position: position, waiting: p.waiting.Ranks[position],
		}
	}
	for _, group := range p.waiting.Groups {
		members := slices.Collect(maps.Keys(group.WaitNS))
		peersOwn := peerMedians(members, role, func(position int) int64 { return p.shifts[position].ownNS })
		for position, peersWait := range peerMedians(members, role, func(position int) int64 {
			return group.WaitNS[position]
		}) {
			s := all[position]
			delay := peersWait - group.WaitNS[position]
			s.delayNS += delay
			if s.group == nil || delay > s.largestDelayNS {
				s.group = group
				s.largestDelayNS = delay
				s.peersOwnNS = peersOwn[position]
				s.peersWaitNS = peersWait
			}
		}
	}
	least.ns = max(least.ns, leastSamples*p.sampledNS)
	found := slices.DeleteFunc(all, func(s *straggler) bool {
		if s.group == nil || !least.isReachedBy(s.extraWorkNS(), s.lengthNS) {
			return true
		}
		if p.sampledNS > 0 {
			s.waiting.CausedNS = s.costTo(s.group)
		}
		// One delay shows in every group that it reaches, so the extra work need explain only the largest.
		if s.extraWorkNS() >= s.largestDelayNS/2 && least.isReachedBy(s.delayNS, s.lengthNS) {
			return false
		}
		// Messages can hold up a few ranks while the typical one does not wait at all.
		s.delayNS = s.waiting.WorstVictimNS - s.waiting.WaitNS
		return !s.waiting.HasMessages || !least.isReachedBy(s.delayNS, s.lengthNS)
	})
	slices.SortStableFunc(found, func(a, b *straggler) int { return cmp.Compare(b.waiting.CausedNS, a.waiting.CausedNS) })
	// One that hides behind a slower one costs nothing yet, and is named only with that.
	if len(found) == 0 || found[0].waiting.CausedNS == 0 {
		return nil
	}
	return found
}

// costTo sums how much longer than the straggler the members of a group wait.
func (s *straggler) costTo(group *waits.Group) (ns int64) {
	for _, waitNS := range group.WaitNS {
		ns += max(0, waitNS-group.WaitNS[s.position])
	}
	return ns
}

// gainNS is the most by which the job would end sooner if this rank kept its peers' pace.
func (s *straggler) gainNS() int64 {
	return min(max(s.delayNS, s.waiting.WorstVictimNS), s.extraWorkNS())
}

// comparablePeers picks a few members of the straggler's group whose own time is nearest to the typical one.
func (s *straggler) comparablePeers(p *pace) []int {
	const few = 5
	distance := func(position int) int64 {
		return max(p.shifts[position].ownNS-s.peersOwnNS, s.peersOwnNS-p.shifts[position].ownNS)
	}
	peers := slices.DeleteFunc(slices.Sorted(maps.Keys(s.group.WaitNS)), func(position int) bool {
		return distance(position) > s.extraWorkNS()/2
	})
	slices.SortStableFunc(peers, func(a, b int) int { return cmp.Compare(distance(a), distance(b)) })
	return peers[:min(len(peers), few)]
}
