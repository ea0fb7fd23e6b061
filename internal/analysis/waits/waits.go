// Package waits measures who waits for whom, by matching collectives and messages across ranks,
// and follows the waiting back to where it began. docs/causes.md gives the rules.
// Ranks are known by their position in the list that Match is given.
package waits

import (
	"maps"
	"slices"

	"github.com/rankprof/rankprof/internal/analysis/clocks"
	"github.com/rankprof/rankprof/internal/model"
	"github.com/rankprof/rankprof/internal/report"
)

// Result is the waiting in one launch.
type Result struct {
	Ranks  []Rank
	Groups []*Group
	Clocks *clocks.Alignment
	// Path and Traffic are nil if nothing was matched, or sent.
	Path    *report.CriticalPath
	Traffic *report.Traffic
	// Unreadable holds the error of each rank whose events could not be read again.
	Unreadable map[int]error
}

// Rank is one rank's part in the waiting.
type Rank struct {
	WaitNS                       int64
	LateSenderNS, LateReceiverNS int64 // parts of WaitNS
	// SpinNS is the part of WaitNS that passed between two polls, and so outside any call.
	SpinNS int64
	// CausedNS is the waiting that began with this rank, and PassedOnNS what it only handed on.
	CausedNS, PassedOnNS int64
	// WorstVictimNS is the most of CausedNS that fell on one rank.
	WorstVictimNS int64
	// Chain shows how its delay spreads: each of these ranks waits for the next, and it is the last.
	Chain []int
	// Matched of the Expected collectives and receives were found on the other side too.
	Matched, Expected int64
	HasMessages       bool // some of them were matched
	// Calls are those in which others waited for this rank itself, by name.
	Calls map[string]*Call
}

// Reason says why a call waited.
type Reason uint8

// The reasons.
const (
	LateArrival Reason = iota // at a blocking collective
	LateSender
	LateReceiver
	LateStart // of a non-blocking collective
)

// Call is one rank's part in the matched calls of one name.
type Call struct {
	Matched, Last int64 // blocking collectives, and those at which it arrived last
	CausedNS      [LateStart + 1]int64
}

// Group is a set of ranks that communicate with each other, on any number of communicators.
type Group struct {
	WaitNS map[int]int64 // has an entry for each member
}

// limits bound memory, each to about 300 MB. Beyond the first two, matching takes several rounds.
// Beyond the third, the shortest waits are blamed on the rank that was waited for, and not followed.
type limits struct{ chunks, endpoints, waits int }

// Match reads the ranks' events twice for messages, and up to three times for clocks and collectives.
func Match(ranks []*model.Rank) *Result {
	return match(ranks, limits{chunks: 1 << 16, endpoints: 9 << 20, waits: 8 << 20})
}

func match(ranks []*model.Rank, limit limits) *Result {
	l := newLedger(ranks, limit.waits)
	matchMessages(l, limit)
	matchCollectives(l, limit.chunks)
	l.close()
	followChains(l)
	if slices.ContainsFunc(l.result.Ranks, func(r Rank) bool { return r.WaitNS > 0 }) {
		l.result.Path = criticalPath(l)
	}
	groups := map[uint64]*Group{}
	for position, waits := range l.groupWaits {
		for members, ns := range waits {
			if groups[members] == nil {
				groups[members] = &Group{WaitNS: map[int]int64{}}
			}
			groups[members].WaitNS[position] = ns
		}
	}
	for _, members := range slices.Sorted(maps.Keys(groups)) {
		l.result.Groups = append(l.result.Groups, groups[members])
	}
	for position, err := range l.errors {
		if err != nil {
			l.result.Unreadable[position] = err
		}
	}
	return l.result
}

func (r *Rank) call(name string) *Call {
	if r.Calls[name] == nil {
		r.Calls[name] = &Call{}
	}
	return r.Calls[name]
}
