package waits

import (
	"github.com/rankprof/rankprof/internal/base/parallel"
	"github.com/rankprof/rankprof/internal/model"
	"github.com/rankprof/rankprof/internal/trace"
)

// A shard is the share of all chunks that one round matches.
type shard struct{ modulus, remainder uint64 }

func (s shard) has(key chunkKey) bool {
	return scramble(key.comm+scramble(uint64(key.number)))%s.modulus == s.remainder
}

func (s shard) halves() []shard {
	return []shard{{2 * s.modulus, s.remainder}, {2 * s.modulus, s.remainder + s.modulus}}
}

// collectives matches blocking collectives by their communicator and their number on it.
type collectives struct {
	*ledger
	names     []string
	templates [][]*arrival // by position and the rank's own call id; nil for a call that is not matched
	calendar  *calendar
}

func matchCollectives(l *ledger, chunkLimit int) {
	c := &collectives{ledger: l, templates: make([][]*arrival, len(l.ranks))}
	ids := map[string]uint16{}
	for position, rank := range l.ranks {
		for id, total := range rank.Totals {
			if !total.Class.IsMatched() || rank.Trace == nil {
				continue
			}
			l.result.Ranks[position].Expected += total.Calls
			if _, seen := ids[total.Name]; !seen {
				ids[total.Name] = uint16(len(c.names))
				c.names = append(c.names, total.Name)
			}
			c.templates[position] = withRoomFor(c.templates[position], id)
			c.templates[position][id] = &arrival{
				position: int32(position), name: ids[total.Name], synchronising: total.Class == trace.ClassSynchronising,
			}
		}
	}
	for shards := []shard{{modulus: 1}}; len(shards) > 0; {
		next := shards[0]
		shards = shards[1:]
		if !c.round(next, chunkLimit) {
			shards = append(shards, next.halves()...)
		}
	}
}

func withRoomFor[T any](list []T, id trace.NameID) []T {
	return append(list, make([]T, max(0, int(id)+1-len(list)))...)
}

// round matches one shard. If that needs too much memory, it changes nothing and returns false.
func (c *collectives) round(s shard, chunkLimit int) bool {
	c.calendar = newCalendar(chunkLimit)
	parallel.Each(len(c.ranks), func(position int) {
		c.eachArrival(position, s, true, func(at *cursor, m *meeting, a arrival) { m.add(a, int32(at.comm.Size)) })
	})
	if c.calendar.overflowed.Load() {
		return false
	}
	parallel.Each(len(c.ranks), func(position int) { c.chargeRank(position, s) })
	for _, chunk := range c.calendar.chunks {
		for i := range chunk.meetings {
			c.blame(&chunk.meetings[i])
		}
	}
	return true
}

func (c *collectives) chargeRank(position int, s shard) {
	rank := &c.result.Ranks[position]
	matched := make([]int64, len(c.names))
	cursors := c.eachArrival(position, s, false, func(at *cursor, m *meeting, a arrival) {
		if !m.isComplete() {
			return
		}
		rank.Matched++
		if m.size == 1 {
			return
		}
		d := delay{a.durationNS - m.shortestNS, m.latestNS, int(m.latest)}
		if !a.synchronising {
			d = c.delayAt(stay{position, a.startNS, a.startNS + a.durationNS}, m)
		}
		if d.cause == int(m.latest) {
			m.causedByLatest += d.ns
		} else {
			m.causedByRoot += d.ns
		}
		matched[a.name]++
		at.waitNS += d.ns
		at.met = true
		c.histories[position].add(d.untilNS, d.ns, max(at.synchronisedNS, at.leftNS[a.name]), d.cause)
	})
	for _, at := range cursors {
		if at.met {
			rank.WaitNS += at.waitNS
			c.groupWaits[position][c.members[at.comm.ID]] += at.waitNS
		}
	}
	for name, count := range matched {
		if count > 0 {
			rank.call(c.names[name]).Matched += count
		}
	}
}

func (c *collectives) blame(m *meeting) {
	if !m.isComplete() || m.size == 1 {
		return
	}
	add := func(position int32, ns int64) *Call {
		rank := &c.result.Ranks[position]
		call := rank.call(c.names[m.name])
		rank.CausedNS += ns
		call.CausedNS[LateArrival] += ns
		return call
	}
	add(m.latest, m.causedByLatest).Last++
	if m.causedByRoot > 0 {
		add(m.root, m.causedByRoot)
	}
}

// A cursor is one rank's place on one communicator.
type cursor struct {
	comm   trace.Comm
	number int64
	chunk  *chunk // nil if chunk number is not in this round
	// When it last left a synchronising call, and a call of each name.
	synchronisedNS int64
	leftNS         []int64
	waitNS         int64
	met            bool
}

// eachArrival visits a rank's collective calls in the shard, with their meeting locked.
func (c *collectives) eachArrival(
	position int, s shard, create bool, visit func(*cursor, *meeting, arrival),
) map[trace.CommIndex]*cursor {
	rank := c.ranks[position]
	templates := c.templates[position]
	cursors := map[trace.CommIndex]*cursor{}
	if len(templates) == 0 || c.calendar.overflowed.Load() {
		return nil
	}
	err := rank.Trace.Scan(trace.Everything, func(e *trace.Record, _ []trace.RequestEvent) {
		if e.Sequence < 0 || e.Failed || int(e.Name) >= len(templates) || templates[e.Name] == nil {
			return
		}
		at := cursors[e.Comm]
		if at == nil {
			at = &cursor{comm: commOf(rank, position, e.Comm), number: trace.None, leftNS: make([]int64, len(c.names))}
			cursors[e.Comm] = at
		}
		if key := (chunkKey{at.comm.ID, e.Sequence / chunkSize}); key.number != at.number {
			at.number = key.number
			at.chunk = nil
			if s.has(key) {
				at.chunk = c.calendar.chunkFor(key, create)
			}
		}
		a := *templates[e.Name]
		a.startNS = c.clocks.Correct(position, e.StartNS)
		a.durationNS = e.DurationNS()
		a.isRoot = int(e.Peer) == at.comm.Rank
		if at.chunk != nil {
			at.chunk.Lock()
			visit(at, &at.chunk.meetings[e.Sequence%chunkSize], a)
			at.chunk.Unlock()
		}
		at.leftNS[a.name] = a.startNS + a.durationNS
		if a.synchronising {
			at.synchronisedNS = a.startNS + a.durationNS
		}
	})
	if err != nil {
		c.errors[position] = err
	}
	return cursors
}

// commOf gives a communicator of one rank an id that is that rank's own.
func commOf(rank *model.Rank, position int, index trace.CommIndex) trace.Comm {
	comm := rank.Comms[index]
	if comm.Size == 1 {
		comm.ID = scramble(uint64(position)<<32 | uint64(index))
	}
	return comm
}
