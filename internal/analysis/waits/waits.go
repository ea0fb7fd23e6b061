// Package waits measures who waits for whom, by matching each collective call across the ranks
// of its communicator. docs/report.md gives the rules.
package waits

import (
	"maps"
	"slices"

	"github.com/rankprof/rankprof/internal/model"
)

// Result is the waiting in one launch.
type Result struct {
	Ranks  []Rank // in the order given
	Groups []*Group
	// Unreadable holds the error of each rank, by position, whose events could not be read again.
	Unreadable map[int]error
}

// Rank is one rank's part in the waiting.
type Rank struct {
	WaitNS, CausedNS int64
	// Matched of its Collectives were found on all members of their communicator.
	Matched, Collectives int64
	Calls                map[string]*Call
}

// Call is one rank's part in the matched calls of one name.
type Call struct {
	Matched, Last int64 // calls, and those at which it arrived last
	CausedNS      int64
}

// Group is a set of ranks that make collective calls together, on any number of communicators.
type Group struct {
	// WaitNS has an entry for each member, by position in Result.Ranks.
	WaitNS map[int]int64
}

// maxChunks bounds memory to about 300 MB. More calls are matched in several rounds.
const maxChunks = 1 << 16

// Match reads the ranks' events, twice for each round.
func Match(ranks []*model.Rank) *Result { return match(ranks, maxChunks) }

func match(ranks []*model.Rank, chunkLimit int) *Result {
	m := newMatcher(ranks, chunkLimit)
	for shards := []shard{{modulus: 1}}; len(shards) > 0; {
		next := shards[0]
		if shards = shards[1:]; !m.round(next) {
			shards = append(shards, next.halves()...)
		}
	}
	groups := map[uint64]*Group{}
	for position, waits := range m.groupWaits {
		for members, ns := range waits {
			if groups[members] == nil {
				groups[members] = &Group{WaitNS: map[int]int64{}}
			}
			groups[members].WaitNS[position] = ns
		}
	}
	for _, members := range slices.Sorted(maps.Keys(groups)) {
		m.result.Groups = append(m.result.Groups, groups[members])
	}
	for position, err := range m.errors {
		if err != nil {
			m.result.Unreadable[position] = err
		}
	}
	return m.result
}

func (r *Rank) call(name string) *Call {
	if r.Calls[name] == nil {
		r.Calls[name] = &Call{}
	}
	return r.Calls[name]
}
