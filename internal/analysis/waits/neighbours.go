package waits

import (
	"cmp"
	"slices"

	"github.com/rankprof/rankprof/internal/analysis/replay"
	"github.com/rankprof/rankprof/internal/trace"
)

// A collective among neighbours is numbered like any other, but has no last arrival that all wait for. Each neighbour
// is a dependency of the call that completes it, and is looked up among that neighbour's own arrivals.

// A meeting is a rank's arrival at a collective that may be among neighbours.
type meeting struct {
	comm              uint64
	sequence, startNS int64
}

func compareMeetings(a, b meeting) int {
	return cmp.Or(cmp.Compare(a.comm, b.comm), cmp.Compare(a.sequence, b.sequence))
}

func (l *loader) addMeeting(index trace.CommIndex, sequence, startNS int64) {
	l.meetings = append(l.meetings, meeting{l.comms[l.commOf(index)].ID, sequence, startNS})
}

func (c *charger) delayAtNeighbour(d *dependency) (result delay, isFound bool) {
	r := &c.routes[d.index]
	if r.other == trace.None {
		return delay{}, false
	}
	use := &c.comms[r.comm]
	theirs := c.loaded[r.other].meetings
	i, isFound := slices.BinarySearchFunc(theirs, meeting{comm: use.ID, sequence: d.number}, compareMeetings)
	if !isFound {
		return delay{}, false
	}
	c.need(replay.Root, int(r.other), theirs[i].startNS)
	if c.account.tallies[c.call.tally].Role == trace.RoleMeetNeighbours {
		result = c.delayUntil(c.call.withoutPolls(), int(r.other), theirs[i].startNS)
	} else {
		result = c.delayUntil(c.call.Interval, int(r.other), theirs[i].startNS)
		result.reason = LateStart
	}
	use.isMatched = true
	result.comm = use
	result.lastSyncNS = max(c.comms[use.group].synchronisedNS, c.noteSync(syncKey{r.other, uint32(LateArrival)}))
	return result, true
}
