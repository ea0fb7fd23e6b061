package analysis

import (
	"fmt"
	"slices"

	"github.com/rankprof/rankprof/internal/analysis/waits"
	"github.com/rankprof/rankprof/internal/model"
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

func (t threshold) isReachedBy(delayNS, workNS int64) bool {
	return delayNS >= t.ns && float64(delayNS) >= t.share*float64(workNS)
}

// ownNS is the working time in which a rank did not depend on others.
func ownNS(rank *model.Rank) int64 { return max(0, rank.WorkNS-rank.BusiestThread().CommunicationNS) }

// roles tells apart ranks that are not meant to keep pace with each other, such as solvers and
// I/O servers, by the sizes of the groups in which they communicate.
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
