package stragglers

import (
	"cmp"
	"slices"

	"github.com/rankprof/rankprof/internal/analysis/waits"
)

// A straggler is a rank that works longer than its typical peer, and for which others wait. Either alone also happens
// by chance, or to a rank that is itself held up by another. Both differences must reach a share of the time that is
// judged, and the noise of the basis.

// A threshold is the least delay that is named: a share of the time that is judged, and a time.
type threshold struct {
	share float64
	ns    int64
}

var (
	usualThreshold = threshold{share: 0.08}
	// Ranks that take turns on a core differ by the scheduler's whim: with equal work for 3 to 6 ranks on 2 cores, by
	// up to 26% of a short run and 15% of a long one.
	sharedCoreThreshold = threshold{0.25, 150e6}
)

func (t threshold) isReachedBy(delayNS int64, rank *RankTime) bool {
	return delayNS >= t.ns && float64(delayNS) >= t.share*float64(rank.Covered.DurationNS())
}

type straggler struct {
	*RankTime
	position int
	peers    int // in its largest group
	// delayNS is how much longer its peers wait than it does, and causedNS what it costs all the others.
	delayNS, causedNS int64
	// gainNS is the most by which the job would end sooner if this rank kept its peers' pace.
	gainNS int64
	// Its peers are those of the group in which it delays the most.
	group                                    waits.Group
	largestDelayNS, peersWorkNS, peersWaitNS int64
	excess                                   excess
}

func (s *straggler) extraWorkNS() int64 { return s.WorkNS - s.peersWorkNS }

// eachPeerNS is how long each other member of its largest group waits for it, on average.
func (s *straggler) eachPeerNS() int64 { return s.causedNS / int64(s.peers) }

// find returns the stragglers, the costliest first.
func (t *Times) find(least threshold) []*straggler {
	if t == nil {
		return nil
	} else if t.Basis == GPU {
		least = usualThreshold // the hosts' cores do not run the kernels
	}
	least.ns = max(least.ns, t.NoiseNS)
	var found []*straggler
	for _, s := range t.compareWithPeers() {
		if s.group == nil || !least.isReachedBy(s.extraWorkNS(), s.RankTime) {
			continue
		}
		// One delay shows in every group that it reaches, so the extra work need explain only the largest.
		if s.extraWorkNS() < s.largestDelayNS/2 || !least.isReachedBy(s.delayNS, s.RankTime) {
			// Messages can hold up a few ranks while the typical one does not wait at all.
			s.delayNS = s.Waiting.WorstVictimNS - s.Waiting.WaitNS
			if !s.Waiting.HasMessages || !least.isReachedBy(s.delayNS, s.RankTime) {
				continue
			}
		}
		s.gainNS = min(max(s.delayNS, s.Waiting.WorstVictimNS), s.extraWorkNS())
		if t.Basis == GPU {
			// A GPU's work is known only as the time in which it does not wait, so that sets no bound.
			s.gainNS = max(0, s.eachPeerNS()-s.Waiting.WaitNS)
		}
		found = append(found, new(s))
	}
	slices.SortStableFunc(found, func(a, b *straggler) int { return cmp.Compare(b.causedNS, a.causedNS) })
	// One that hides behind a slower one costs nothing yet, and is named only with that.
	if len(found) == 0 || found[0].causedNS == 0 {
		return nil
	}
	return found
}

func (t *Times) compareWithPeers() []straggler {
	role := roles(t)
	all := make([]straggler, len(t.Ranks))
	for position := range all {
		all[position] = straggler{RankTime: &t.Ranks[position], position: position}
	}
	for _, group := range t.Groups {
		if len(group) < 2 {
			continue
		}
		peersWork := peerMedians(group, role, func(m waits.Member) int64 { return t.Ranks[m.Position].WorkNS })
		peersWait := peerMedians(group, role, func(m waits.Member) int64 { return m.WaitNS })
		costs := longerWaits(group)
		for i, member := range group {
			s := &all[member.Position]
			delayNS := peersWait[i] - member.WaitNS
			s.delayNS += delayNS
			s.peers = max(s.peers, len(group)-1)
			if s.group != nil && delayNS <= s.largestDelayNS {
				continue
			}
			s.group = group
			s.largestDelayNS = delayNS
			s.peersWorkNS = peersWork[i]
			s.peersWaitNS = peersWait[i]
			s.causedNS = s.Waiting.CausedNS
			if s.Waiting == &unknownWaiting {
				s.causedNS = costs[i]
			}
		}
	}
	return all
}

// longerWaits sums, for each member, how much longer than it the others wait.
func longerWaits(group waits.Group) []int64 {
	order := make([]int, len(group))
	for i := range order {
		order[i] = i
	}
	slices.SortFunc(order, func(a, b int) int { return cmp.Compare(group[b].WaitNS, group[a].WaitNS) })
	sums := make([]int64, len(group))
	var longerNS int64
	for count, i := range order {
		sums[i] = longerNS - int64(count)*group[i].WaitNS
		longerNS += group[i].WaitNS
	}
	return sums
}

// roles tells apart ranks that are not meant to keep pace with each other, such as solvers and I/O servers, by a hash
// of the sizes of the groups in which they communicate.
func roles(t *Times) []uint64 {
	hashes := make([]uint64, len(t.Ranks))
	for _, group := range t.Groups {
		hash := uint64(len(group)) * 0x9e3779b97f4a7c15
		for _, member := range group {
			hashes[member.Position] += hash ^ hash>>29
		}
	}
	return hashes
}

// peerMedians gives each member of a group of several the median value of its peers: the others of its role or, if it
// has none, all others. Unlike a mean, that ignores a rank that idles by design.
func peerMedians(group waits.Group, role []uint64, value func(waits.Member) int64) []int64 {
	var all []int64
	byRole := map[uint64][]int64{}
	for _, member := range group {
		all = append(all, value(member))
		byRole[role[member.Position]] = append(byRole[role[member.Position]], value(member))
	}
	slices.Sort(all)
	for _, values := range byRole {
		slices.Sort(values)
	}
	medians := make([]int64, len(group))
	for i, member := range group {
		values := byRole[role[member.Position]]
		if len(values) == 1 {
			values = all
		}
		// The lower median of the values without this member's own.
		middle := (len(values) - 2) / 2
		if value(member) <= values[middle] {
			middle++
		}
		medians[i] = values[middle]
	}
	return medians
}

// comparablePeers picks a few members of the straggler's group whose work is nearest to the typical one.
func (s *straggler) comparablePeers(t *Times) (peers []int) {
	const few = 5
	distance := func(position int) int64 {
		return max(t.Ranks[position].WorkNS-s.peersWorkNS, s.peersWorkNS-t.Ranks[position].WorkNS)
	}
	for _, member := range s.group {
		if distance(member.Position) <= s.extraWorkNS()/2 {
			peers = append(peers, member.Position)
		}
	}
	slices.SortStableFunc(peers, func(a, b int) int { return cmp.Compare(distance(a), distance(b)) })
	return peers[:min(len(peers), few)]
}
