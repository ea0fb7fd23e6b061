package waits

import (
	"cmp"
	"slices"
	"sort"

	"github.com/rankprof/rankprof/internal/analysis/clocks"
	"github.com/rankprof/rankprof/internal/base/parallel"
	"github.com/rankprof/rankprof/internal/model"
)

// A ledger gathers what the matching of collectives and of messages finds. All its times are corrected.
// Work on a rank changes only that rank's entries.
type ledger struct {
	ranks  []*model.Rank
	result *Result
	clocks *clocks.Alignment

	members    map[uint64]uint64  // a hash of each communicator's ranks
	groupWaits []map[uint64]int64 // by position, then by members
	histories  []history
	errors     []error
}

func newLedger(ranks []*model.Rank, waitLimit int) *ledger {
	l := &ledger{
		ranks: ranks, clocks: clocks.Align(ranks), members: map[uint64]uint64{}, errors: make([]error, len(ranks)),
	}
	l.result = &Result{Ranks: make([]Rank, len(ranks)), Clocks: l.clocks, Unreadable: map[int]error{}}
	for position, rank := range ranks {
		l.groupWaits = append(l.groupWaits, map[uint64]int64{})
		l.result.Ranks[position].Calls = map[string]*Call{}
		l.histories = append(l.histories, history{limit: max(2, waitLimit/len(ranks)), shortestNS: shortestWaitNS})
		for _, comm := range rank.Comms {
			l.members[comm.ID] += scramble(uint64(position))
		}
	}
	return l
}

func (l *ledger) close() {
	parallel.Each(len(l.ranks), func(position int) { l.histories[position].close() })
}

// scramble is SplitMix64.
func scramble(x uint64) uint64 {
	x += 0x9e3779b97f4a7c15
	x = (x ^ x>>30) * 0xbf58476d1ce4e5b9
	x = (x ^ x>>27) * 0x94d049bb133111eb
	return x ^ x>>31
}

// A wait is a stretch in which a rank waited for another. It has no pointers.
type wait struct {
	endNS int64 // when the other came
	// ns is its length; in a closed history, that of all waits up to and with it.
	ns    int64
	cause int32
	// reach is how many nanoseconds before endNS the two ranks last met.
	reach float32
	// parent is the wait, in the cause's history, that made the cause late; root is where it all began.
	parent, root int32
}

// shortestWaitNS is about what two ranks' time stamps on one host differ by.
const shortestWaitNS = 1000

// A history holds a rank's longest waits.
type history struct {
	waits      []wait
	limit      int
	shortestNS int64
}

func (h *history) add(endNS, ns, metNS int64, cause int) {
	if len(h.waits) == h.limit && ns >= h.shortestNS {
		h.dropShortest()
	}
	if ns < h.shortestNS {
		return
	}
	if len(h.waits) == cap(h.waits) {
		h.waits = append(make([]wait, 0, min(h.limit, max(256, 4*len(h.waits)))), h.waits...)
	}
	h.waits = append(h.waits, wait{endNS: endNS, ns: ns, cause: int32(cause), reach: float32(max(ns, endNS-metNS))})
}

func (h *history) dropShortest() {
	// Every few waits give the quartile well enough.
	var lengths []int64
	for i := 0; i < len(h.waits); i += 1 + len(h.waits)/61 {
		lengths = append(lengths, h.waits[i].ns)
	}
	slices.Sort(lengths)
	h.shortestNS = lengths[len(lengths)/4] + 1
	h.waits = slices.DeleteFunc(h.waits, func(w wait) bool { return w.ns < h.shortestNS })
}

func (h *history) close() {
	slices.SortFunc(h.waits, func(a, b wait) int {
		if a.endNS != b.endNS {
			return cmp.Compare(a.endNS, b.endNS)
		}
		return cmp.Or(cmp.Compare(a.ns, b.ns), cmp.Compare(a.cause, b.cause))
	})
	for i := 1; i < len(h.waits); i++ {
		h.waits[i].ns += h.waits[i-1].ns
	}
}

// sumBefore adds up the first count waits of a closed history.
func (h *history) sumBefore(count int) int64 {
	if count == 0 {
		return 0
	}
	return h.waits[count-1].ns
}

func (h *history) length(i int) int64 { return h.waits[i].ns - h.sumBefore(i) }

// endedBefore counts the waits that were over before a time.
func (h *history) endedBefore(ns int64) int {
	return sort.Search(len(h.waits), func(i int) bool { return h.waits[i].endNS >= ns })
}

// waitedSince adds up as much of the first count waits as came after a time, and returns the first of those.
func (h *history) waitedSince(ns int64, count int) (first int, waitedNS int64) {
	if count == 0 || h.waits[count-1].endNS <= ns {
		return count, 0
	}
	first = h.endedBefore(ns + 1)
	return first, h.sumBefore(count) - h.waits[first].ns + min(h.length(first), h.waits[first].endNS-ns)
}
