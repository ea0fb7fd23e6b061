package waits

import (
	"slices"
	"sort"
	"sync"

	"github.com/rankprof/rankprof/internal/base/parallel"
	"github.com/rankprof/rankprof/internal/trace"
)

// A link is one wait of one rank.
type link struct{ position, index int }

type chains struct {
	*ledger
	// inherited has, for each wait, the share that its cause spent waiting in turn.
	inherited [][]float32
}

// followChains moves blame from ranks that were late because they had waited to where the delay began.
func followChains(l *ledger) {
	c := chains{l, make([][]float32, len(l.ranks))}
	parallel.Each(len(l.ranks), c.findParents)
	var pending []link
	for position := range l.ranks {
		for index := range l.histories[position].waits {
			pending = c.findRoot(link{position, index}, pending[:0])
		}
	}
	var mutex sync.Mutex
	examples := make([]example, len(l.ranks))
	parallel.Each(len(l.ranks), func(position int) {
		debts := c.debtsTo(position)
		mutex.Lock()
		defer mutex.Unlock()
		for _, d := range debts {
			rank := &l.result.Ranks[d.position]
			rank.CausedNS = rank.CausedNS + d.inheritedNS - d.passedOnNS
			rank.PassedOnNS += d.passedOnNS
			rank.WorstVictimNS = max(rank.WorstVictimNS, d.directNS+d.inheritedNS-d.passedOnNS)
			if e := &examples[d.position]; d.example.ns > e.ns || d.example.ns == e.ns && position < e.position {
				*e = d.example
			}
		}
	})
	for root, e := range examples {
		if e.ns > 0 {
			l.result.Ranks[root].Chain = c.trace(e.link)
		}
	}
}

func (c chains) at(l link) *wait { return &c.histories[l.position].waits[l.index] }

// findParents splits each wait. Since two ranks last met, the late one has worked longer than the other,
// or waited longer, and what it has waited longer is inherited. The wait in the middle of that is the parent.
func (c chains) findParents(position int) {
	own := &c.histories[position]
	c.inherited[position] = make([]float32, len(own.waits))
	for i := range own.waits {
		w := &own.waits[i]
		w.parent = trace.None
		w.root = trace.None
		other := &c.histories[w.cause]
		metNS := w.endNS - int64(w.reach)
		count := other.endedBefore(w.endNS)
		first, theirs := other.waitedSince(metNS, count)
		if theirs == 0 {
			continue
		}
		if _, ours := own.waitedSince(metNS, i); theirs > ours {
			middle := other.sumBefore(count) - theirs/2
			w.parent = int32(first + sort.Search(count-1-first, func(k int) bool { return other.waits[first+k].ns >= middle }))
			c.inherited[position][i] = min(1, float32(theirs-ours)/float32(own.length(i)))
		}
	}
}

// findRoot follows waits that are mostly inherited. A parent ends before its child, so there is no cycle.
func (c chains) findRoot(l link, pending []link) []link {
	for w := c.at(l); w.root == trace.None; w = c.at(l) {
		if c.inherited[l.position][l.index] <= 0.5 {
			w.root = w.cause
			break
		}
		pending = append(pending, l)
		l = link{int(w.cause), int(w.parent)}
	}
	for _, l := range slices.Backward(pending) {
		c.at(l).root = c.origin(l)
	}
	return pending
}

// origin is who answers for a wait's inherited part. A rank is not blamed for its own waiting.
func (c chains) origin(l link) int32 {
	w := c.at(l)
	if root := c.at(link{int(w.cause), int(w.parent)}).root; int(root) != l.position {
		return root
	}
	return w.cause
}

// An example is the wait with the most time that was inherited from one rank.
type example struct {
	link
	ns int64
}

// A debt is what one rank has to do with another's waiting.
type debt struct {
	position                          int
	directNS, passedOnNS, inheritedNS int64
	example                           example
}

func (c chains) debtsTo(position int) []debt {
	own := &c.histories[position]
	places := map[int32]int{}
	var debts []debt
	of := func(other int32) *debt {
		if _, known := places[other]; !known {
			places[other] = len(debts)
			debts = append(debts, debt{position: int(other)})
		}
		return &debts[places[other]]
	}
	for i, w := range own.waits {
		direct := of(w.cause)
		l := link{position, i}
		direct.directNS += own.length(i)
		if w.parent == trace.None || c.origin(l) == w.cause {
			continue
		}
		ns := int64(float64(c.inherited[position][i]) * float64(own.length(i)))
		direct.passedOnNS += ns
		root := of(c.origin(l))
		root.inheritedNS += ns
		if ns > root.example.ns {
			root.example = example{l, ns}
		}
	}
	return debts
}

// trace lists the ranks from a wait's owner to its origin, without detours.
func (c chains) trace(l link) []int {
	chain := []int{l.position}
	places := map[int]int{l.position: 0}
	root := int(c.origin(l))
	for chain[len(chain)-1] != root {
		w := c.at(l)
		l = link{int(w.cause), int(w.parent)}
		if place, seen := places[l.position]; seen && place < len(chain) && chain[place] == l.position {
			chain = chain[:place+1]
		} else {
			places[l.position] = len(chain)
			chain = append(chain, l.position)
		}
	}
	return chain
}
