package waits

import (
	"cmp"
	"slices"
	"sort"
)

// A wait is a time in which a rank waited for another. It has no pointers.
type wait struct {
	endNS int64 // when the other came
	// ns is its length; in a closed history, that of all waits up to and with it.
	ns    int64
	cause int32
	// reach is how many nanoseconds before endNS the two ranks last synchronised.
	reach float32
	// parent is the wait, in the cause's history, that made the cause late; root is where it all began.
	parent, root int32
	// inherited is the share of it that its cause spent waiting in turn.
	inherited float32
}

// shortestWaitNS is about what two ranks' time stamps on one host differ by.
const shortestWaitNS = 1000

// A history holds a rank's waits in one window.
type history []wait

func (h history) with(d delay) history {
	if d.ns < shortestWaitNS {
		return h
	}
	reach := float32(max(d.ns, d.untilNS-d.lastSyncNS))
	return append(h, wait{endNS: d.untilNS, ns: d.ns, cause: int32(d.cause), reach: reach})
}

// closed sorts the waits and sums them up, which the methods below need.
func (h history) closed() history {
	slices.SortFunc(h, func(a, b wait) int {
		if a.endNS != b.endNS {
			return cmp.Compare(a.endNS, b.endNS)
		}
		return cmp.Or(cmp.Compare(a.ns, b.ns), cmp.Compare(a.cause, b.cause))
	})
	for i := 1; i < len(h); i++ {
		h[i].ns += h[i-1].ns
	}
	return h
}

// sumBefore adds up the first count waits.
func (h history) sumBefore(count int) int64 {
	if count == 0 {
		return 0
	}
	return h[count-1].ns
}

func (h history) length(i int) int64 { return h[i].ns - h.sumBefore(i) }

// endedBefore counts the waits that were over before a time.
func (h history) endedBefore(ns int64) int {
	return sort.Search(len(h), func(i int) bool { return h[i].endNS >= ns })
}

// waitedSince adds up as much of the first count waits as came after a time, and returns the first of those.
func (h history) waitedSince(ns int64, count int) (first int, waitedNS int64) {
	if count == 0 || h[count-1].endNS <= ns {
		return count, 0
	}
	first = h.endedBefore(ns + 1)
	return first, h.sumBefore(count) - h[first].ns + min(h.length(first), h[first].endNS-ns)
}
