package gpu

import (
	"cmp"
	"iter"
	"slices"
	"sort"
)

type stretch struct{ startNS, endNS int64 }

// stretches are in order and apart, once merged.
type stretches []stretch

func (all stretches) merged() (merged stretches) {
	slices.SortFunc(all, func(a, b stretch) int { return cmp.Compare(a.startNS, b.startNS) })
	for _, s := range all {
		if n := len(merged); n > 0 && s.startNS <= merged[n-1].endNS {
			merged[n-1].endNS = max(merged[n-1].endNS, s.endNS)
		} else {
			merged = append(merged, s)
		}
	}
	return merged
}

// within yields the parts of a stretch that lie in any of them.
func (all stretches) within(s stretch) iter.Seq[stretch] {
	return func(yield func(stretch) bool) {
		first := sort.Search(len(all), func(i int) bool { return all[i].endNS > s.startNS })
		for _, other := range all[first:] {
			if other.startNS >= s.endNS || !yield(stretch{max(s.startNS, other.startNS), min(s.endNS, other.endNS)}) {
				return
			}
		}
	}
}
