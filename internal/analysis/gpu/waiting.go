package gpu

import (
	"cmp"
	"maps"
	"slices"
	"strings"

	"github.com/rankprof/rankprof/internal/summary"
	"github.com/rankprof/rankprof/internal/trace"
)

// Waiting is what the ranks lose to each other in the collectives that a profiler recorded.
//
// All ranks leave such a collective together, so the one that is in it for the shortest time came last,
// and the others waited for the difference. That needs no common clock. Where the ranks' ends do not
// keep step, they may not be in the same collective, and the waiting is reduced by the distance.
type Waiting struct {
	Ranks  map[int]*RankWaiting
	byKind map[trace.Message]*meetings
}

// RankWaiting is one rank's part. Waits that overlap count once.
type RankWaiting struct {
	Collectives, Matched, Last int64
	WaitNS, CausedNS           int64
	// Peers is the most ranks that it was matched with.
	Peers int
	waits []wait
}

type wait struct {
	stretch
	forRank int
}

type meetings struct {
	count        int64
	last, waitNS map[int]int64 // by rank
}

// member is one rank's collectives in one group.
type member struct {
	Rank
	parts []summary.CollectivePart
}

func (m *member) message(i int) trace.Message { return m.Messages[m.parts[i].Message] }

// holdsAll reports whether no rank can leave an operation before all have entered. It may be a kernel's name.
func holdsAll(operation string) bool {
	known := trace.OperationIn(operation)
	return known == "" || strings.HasPrefix(operation, "negotiate_") ||
		slices.Contains([]string{"allreduce", "allgather", "reducescatter", "alltoall", "barrier"}, known)
}

func matchCollectives(ranks []Rank) *Waiting {
	w := &Waiting{Ranks: map[int]*RankWaiting{}, byKind: map[trace.Message]*meetings{}}
	groups := map[string][]*member{}
	for _, rank := range ranks {
		own := &RankWaiting{}
		w.Ranks[rank.Number] = own
		holds := make([]bool, len(rank.Messages))
		for i, message := range rank.Messages {
			holds[i] = holdsAll(message.Operation) && message.GroupSize != 1
		}
		for _, part := range rank.Collectives {
			if group := rank.Messages[part.Message].Group; holds[part.Message] {
				if n := len(groups[group]); n == 0 || groups[group][n-1].Number != rank.Number {
					groups[group] = append(groups[group], &member{Rank: rank})
				}
				m := groups[group][len(groups[group])-1]
				m.parts = append(m.parts, part)
				own.Collectives++
			}
		}
	}
	for _, name := range slices.Sorted(maps.Keys(groups)) {
		if members := groups[name]; len(members) > 1 {
			w.meet(members, align(members))
		}
	}
	for _, rank := range w.Ranks {
		w.settle(rank)
	}
	return w
}

// align returns how many of the members' first collectives are the same ones. Where their sequences differ,
// as when recordings start or end at different points, it takes those that a common clock shows to be.
func align(members []*member) (count int) {
	if size := members[0].message(0).GroupSize; size > 0 && len(members) > size {
		return 0 // several groups under one name
	}
	for agree(members, count) {
		count++
	}
	if !slices.ContainsFunc(members, func(m *member) bool { return len(m.parts) > count }) {
		return count
	}
	count = 0
	for isOnOneClock := dropEarlier(members); isOnOneClock && agree(members, count) && overlap(members, count); {
		count++
	}
	return count
}

func agree(members []*member, i int) bool {
	return !slices.ContainsFunc(members, func(m *member) bool {
		if i >= len(m.parts) {
			return true
		}
		own := m.message(i)
		lead := members[0].message(i)
		return own.Operation != lead.Operation || own.Bytes != lead.Bytes && own.Operation != "alltoall"
	})
}

func overlap(members []*member, i int) bool {
	latestStart := members[0].parts[i].StartNS
	earliestEnd := members[0].parts[i].EndNS
	for _, m := range members {
		latestStart = max(latestStart, m.parts[i].StartNS)
		earliestEnd = min(earliestEnd, m.parts[i].EndNS)
	}
	return latestStart <= earliestEnd
}

func dropEarlier(members []*member) bool {
	var latestStart int64
	for _, m := range members {
		latestStart = max(latestStart, m.parts[0].StartNS)
		if !m.OnUnixClock {
			return false
		}
	}
	for _, m := range members {
		for len(m.parts) > 0 && m.parts[0].EndNS < latestStart {
			m.parts = m.parts[1:]
		}
	}
	return true
}

func (w *Waiting) meet(members []*member, count int) {
	if count == 0 {
		return
	}
	offsets := make([]int64, len(members))
	differences := make([]int64, count)
	for n, m := range members {
		for i := range count {
			differences[i] = m.parts[i].EndNS - members[0].parts[i].EndNS
		}
		slices.Sort(differences)
		own := w.Ranks[m.Number]
		offsets[n] = differences[count/2]
		own.Matched += int64(count)
		own.Peers = max(own.Peers, len(members)-1)
	}
	for i := range count {
		duration := func(n int) int64 { return members[n].parts[i].EndNS - members[n].parts[i].StartNS }
		end := func(n int) int64 { return members[n].parts[i].EndNS - offsets[n] }
		last := 0
		isWaitedFor := false
		for n := range members {
			if duration(n) < duration(last) {
				last = n
			}
		}
		met := w.meetingsOf(members[last].message(i))
		for n, m := range members {
			if ns := duration(n) - duration(last) - max(end(n)-end(last), end(last)-end(n)); ns > 0 {
				own := w.Ranks[m.Number]
				start := m.parts[i].StartNS
				own.waits = append(own.waits, wait{stretch{start, start + ns}, members[last].Number})
				isWaitedFor = true
				met.waitNS[m.Number] += ns
			}
		}
		met.count++
		if isWaitedFor {
			met.last[members[last].Number]++
			w.Ranks[members[last].Number].Last++
		}
	}
}

func (w *Waiting) meetingsOf(message trace.Message) *meetings {
	kind := kindOfMessage(message)
	if w.byKind[kind] == nil {
		w.byKind[kind] = &meetings{last: map[int]int64{}, waitNS: map[int]int64{}}
	}
	return w.byKind[kind]
}

func (w *Waiting) settle(rank *RankWaiting) {
	slices.SortStableFunc(rank.waits, func(a, b wait) int { return cmp.Compare(a.startNS, b.startNS) })
	var coveredTo int64
	for _, one := range rank.waits {
		if ns := one.endNS - max(one.startNS, coveredTo); ns > 0 {
			rank.WaitNS += ns
			coveredTo = one.endNS
			w.Ranks[one.forRank].CausedNS += ns
		}
	}
	rank.waits = nil
}
