package analysis

import (
	"cmp"
	"fmt"
	"maps"
	"slices"

	"github.com/rankprof/rankprof/internal/analysis/waits"
	"github.com/rankprof/rankprof/internal/finding"
	"github.com/rankprof/rankprof/internal/model"
	"github.com/rankprof/rankprof/internal/words"
)

// A threshold is the least delay that is named: a share of the rank's working time, and a time.
type threshold struct {
	share float64
	ns    int64
}

var (
	usualThreshold = threshold{0.08, 50e6}
	// Ranks that take turns on a core differ by the scheduler's whim: with equal work for 3 to 6 ranks
	// on 2 cores, by up to 26% of a short run and 15% of a long one.
	sharedCoreThreshold = threshold{0.25, 150e6}
)

func (t threshold) isReachedBy(delayNS int64, rank *model.Rank) bool {
	return delayNS >= t.ns && float64(delayNS) >= t.share*float64(rank.WorkNS)
}

// ownNS is the working time in which a rank did not depend on others.
func ownNS(rank *model.Rank) int64 { return max(0, rank.WorkNS-rank.BusiestThread().CommunicationNS) }

// roles tells apart ranks that are not meant to keep pace with each other, such as solvers and
// I/O servers, by the sizes of the groups in which they make collective calls.
func roles(waiting *waits.Result) []string {
	sizes := make([][]int, len(waiting.Ranks))
	for _, group := range waiting.Groups {
		for position := range group.WaitNS {
			sizes[position] = append(sizes[position], len(group.WaitNS))
		}
	}
	names := make([]string, len(sizes))
	for position := range sizes {
		slices.Sort(sizes[position])
		names[position] = fmt.Sprint(sizes[position])
	}
	return names
}

// peerMedians gives each member the median value of its peers: the others of its role or,
// if it has none, all others. Unlike a mean, that ignores a rank that idles by design.
func peerMedians(members []int, role []string, value func(position int) int64) map[int]int64 {
	var all []int64
	byRole := map[string][]int64{}
	for _, position := range members {
		all, byRole[role[position]] = append(all, value(position)), append(byRole[role[position]], value(position))
	}
	slices.Sort(all)
	for _, values := range byRole {
		slices.Sort(values)
	}
	medians := map[int]int64{}
	for _, position := range members {
		values := byRole[role[position]]
		if len(values) == 1 {
			values = all
		}
		if len(values) > 1 {
			// The lower median of the values without this member's own.
			middle := (len(values) - 2) / 2
			if value(position) <= values[middle] {
				middle++
			}
			medians[position] = values[middle]
		}
	}
	return medians
}

type straggler struct {
	rank    *model.Rank
	waiting waits.Rank
	// delayNS is how much longer its peers wait than it does.
	delayNS int64
	// The peers are those of the group in which it delays the most.
	largestDelayNS, peersOwnNS, peersWaitNS int64
}

// findStragglers names a rank only if its peers wait for it, and it works longer than they do.
// Either alone also happens by chance, or to a rank that is itself held up by another.
func findStragglers(run *model.Run, waiting *waits.Result, least threshold) []straggler {
	role := roles(waiting)
	own := make([]int64, len(run.Ranks))
	all := make([]straggler, len(run.Ranks))
	for position, rank := range run.Ranks {
		own[position], all[position] = ownNS(rank), straggler{rank: rank, waiting: waiting.Ranks[position]}
	}
	for _, group := range waiting.Groups {
		members := slices.Collect(maps.Keys(group.WaitNS))
		peersOwn := peerMedians(members, role, func(position int) int64 { return own[position] })
		for position, peersWait := range peerMedians(members, role, func(position int) int64 { return group.WaitNS[position] }) {
			s, delay := &all[position], peersWait-group.WaitNS[position]
			if s.delayNS += delay; delay > s.largestDelayNS {
				s.largestDelayNS, s.peersOwnNS, s.peersWaitNS = delay, peersOwn[position], peersWait
			}
		}
	}
	found := slices.DeleteFunc(all, func(s straggler) bool {
		extraWork := ownNS(s.rank) - s.peersOwnNS
		return s.waiting.CausedNS == 0 || extraWork < s.delayNS/2 ||
			!least.isReachedBy(s.delayNS, s.rank) || !least.isReachedBy(extraWork, s.rank)
	})
	slices.SortStableFunc(found, func(a, b straggler) int { return cmp.Compare(b.waiting.CausedNS, a.waiting.CausedNS) })
	return found
}

func stragglerFinding(found []straggler) finding.Finding {
	f := finding.Finding{ID: finding.Straggler, Severity: finding.Warning}
	var causedNS int64
	byName := map[string]waits.Call{}
	for _, s := range found {
		f.Ranks, causedNS = append(f.Ranks, s.rank.Rank), causedNS+s.waiting.CausedNS
		for name, call := range s.waiting.Calls {
			sum := byName[name]
			byName[name] = waits.Call{Matched: max(sum.Matched, call.Matched), Last: sum.Last + call.Last, CausedNS: sum.CausedNS + call.CausedNS}
		}
	}
	name := slices.MaxFunc(slices.Sorted(maps.Keys(byName)), func(a, b string) int { return cmp.Compare(byName[a].CausedNS, byName[b].CausedNS) })
	worst := found[0]
	if call := byName[name]; len(found) == 1 {
		f.Summary = fmt.Sprintf("%s arrives last at %s of %s calls and costs the others %s",
			words.Ranks(f.Ranks), words.Percent(call.Last, call.Matched), name, words.Duration(causedNS))
	} else {
		f.Summary = fmt.Sprintf("%s arrive last at %s and cost the others %s",
			words.Ranks(f.Ranks), words.Count(call.Last, name+" call"), words.Duration(causedNS))
	}
	for _, s := range firstFew(found) {
		f.Evidence = append(f.Evidence, fmt.Sprintf("%s works for %s between communication calls, a typical peer for %s, which waits %s",
			onHost(s.rank), words.Duration(ownNS(s.rank)), words.Duration(s.peersOwnNS), words.Duration(s.peersWaitNS)))
	}
	gain := min(worst.delayNS, ownNS(worst.rank)-worst.peersOwnNS)
	f.Fix = fmt.Sprintf("%s At its peers' pace the job would end up to %s (%s) sooner.",
		whereToLook(worst.rank, gain), words.Duration(gain), words.Percent(gain, worst.rank.WallNS))
	return f
}

// whereToLook says what a slow rank does with its extra time, as far as the recording shows.
func whereToLook(rank *model.Rank, extraNS int64) string {
	var largest model.Total
	for _, total := range rank.Totals {
		isOwnWork := total.Class == model.ClassIO || total.Class == model.ClassHIP || total.Class == model.ClassRCCL
		if isOwnWork && cmp.Or(cmp.Compare(total.NS, largest.NS), cmp.Compare(largest.Name, total.Name)) > 0 {
			largest = *total
		}
	}
	switch {
	case largest.NS >= extraNS/2:
		return fmt.Sprintf("Rank %d spends %s in %s: compare that with its peers (--ranks).", rank.Rank, words.Duration(largest.NS), largest.Name)
	case rank.CPUNS != nil && *rank.CPUNS < ownNS(rank)-extraNS/2:
		return fmt.Sprintf("Rank %d is off the CPU for much of that time: look for I/O, sleeping, or another process on its core.", rank.Rank)
	default:
		return fmt.Sprintf("Give rank %d less work; if the slow rank changes with the placement, suspect its node or core.", rank.Rank)
	}
}
