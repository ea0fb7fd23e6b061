package waits

import (
	"slices"
	"sort"
	"sync"

	"github.com/rankprof/rankprof/internal/base/parallel"
	"github.com/rankprof/rankprof/internal/trace"
)

// A rank may be late only because it had to wait itself. Since two ranks last synchronised, the late one has worked
// longer than the other, or waited longer. What it has waited longer is inherited, and is blamed on the root of the
// wait in the middle of that time. A parent ends before its child, so there is no cycle, and the blame over all ranks
// still adds up to the waiting.

// A link is one wait of one rank.
type link struct{ position, index int }

// chains are the histories of all ranks.
type chains []history

// An example is the wait with the most time that was inherited from one rank.
type example struct {
	link
	ns int64
}

// A share is what one rank has to do with another's waiting.
type share struct {
	position                          int
	directNS, passedOnNS, inheritedNS int64
	example                           example
}

// followChains moves blame from ranks that were late because they had waited to where the delay began.
func (m *matcher) followChains(c chains) {
	parallel.Each(len(c), c.findParents)
	var pending []link
	for position := range c {
		for index := range c[position] {
			pending = c.findRoot(link{position, index}, pending[:0])
		}
	}
	var mutex sync.Mutex
	examples := make([]example, len(c))
	worstVictimNS := make([]int64, len(c))
	parallel.Each(len(c), func(position int) {
		shares := c.sharesIn(position)
		mutex.Lock()
		defer mutex.Unlock()
		for _, s := range shares {
			m.Ranks[s.position].CausedNS += s.inheritedNS - s.passedOnNS
			m.Ranks[s.position].InheritedNS += s.inheritedNS
			worstVictimNS[s.position] = max(worstVictimNS[s.position], s.directNS+s.inheritedNS-s.passedOnNS)
			if e := &examples[s.position]; s.example.ns > e.ns || s.example.ns == e.ns && position < e.position {
				*e = s.example
			}
		}
	})
	for root, e := range examples {
		m.Ranks[root].WorstVictimNS += worstVictimNS[root]
		if e.ns > m.accounts[root].chainNS {
			m.accounts[root].chainNS = e.ns
			m.Ranks[root].Chain = c.trace(e.link)
		}
	}
}

func (c chains) at(l link) *wait { return &c[l.position][l.index] }

func (c chains) findParents(position int) {
	own := c[position]
	for i := range own {
		w := &own[i]
		w.parent = trace.None
		w.root = trace.None
		other := c[w.cause]
		lastSyncNS := w.endNS - int64(w.reach)
		count := other.endedBefore(w.endNS)
		first, theirs := other.waitedSince(lastSyncNS, count)
		if theirs == 0 {
			continue
		}
		if _, ours := own.waitedSince(lastSyncNS, i); theirs > ours {
			middle := other.sumBefore(count) - theirs/2
			w.parent = int32(first + sort.Search(count-1-first, func(k int) bool { return other[first+k].ns >= middle }))
			w.inherited = min(1, float32(theirs-ours)/float32(own.length(i)))
		}
	}
}

// findRoot follows waits that are mostly inherited.
func (c chains) findRoot(l link, pending []link) []link {
	for w := c.at(l); w.root == trace.None; w = c.at(l) {
		if w.inherited <= 0.5 {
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

func (c chains) sharesIn(position int) (shares []share) {
	own := c[position]
	places := map[int32]int{}
	of := func(other int32) *share {
		place, known := places[other]
		if !known {
			place = len(shares)
			places[other] = place
			shares = append(shares, share{position: int(other)})
		}
		return &shares[place]
	}
	for i, w := range own {
		direct := of(w.cause)
		l := link{position, i}
		direct.directNS += own.length(i)
		if w.parent == trace.None || c.origin(l) == w.cause {
			continue
		}
		ns := int64(float64(w.inherited) * float64(own.length(i)))
		direct.passedOnNS += ns
		root := of(c.origin(l))
		root.inheritedNS += ns
		if ns > root.example.ns {
			root.example = example{l, ns}
		}
	}
	return shares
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
