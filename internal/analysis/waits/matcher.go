package waits

import (
	"sync"
	"sync/atomic"

	"github.com/rankprof/rankprof/internal/model"
	"github.com/rankprof/rankprof/internal/parallel"
)

const chunkSize = 64

// A chunk holds consecutive meetings on one communicator.
type chunk struct {
	sync.Mutex
	meetings [chunkSize]meeting
}

type chunkKey struct {
	comm   uint64
	number int64
}

// A shard is the share of all chunks that one round matches.
type shard struct{ modulus, remainder uint64 }

func (s shard) has(key chunkKey) bool {
	return scramble(key.comm+scramble(uint64(key.number)))%s.modulus == s.remainder
}

func (s shard) halves() []shard {
	return []shard{{2 * s.modulus, s.remainder}, {2 * s.modulus, s.remainder + s.modulus}}
}

// scramble is SplitMix64.
func scramble(x uint64) uint64 {
	x += 0x9e3779b97f4a7c15
	x = (x ^ x>>30) * 0xbf58476d1ce4e5b9
	x = (x ^ x>>27) * 0x94d049bb133111eb
	return x ^ x>>31
}

type matcher struct {
	ranks   []*model.Rank
	result  *Result
	names   []string
	nameIDs map[string]uint16
	hosts   map[string]int32
	members map[uint64]uint64 // a hash of each communicator's ranks

	groupWaits []map[uint64]int64 // by position, then by members
	errors     []error

	mutex      sync.Mutex
	chunks     map[chunkKey]*chunk
	chunkLimit int
	overflowed atomic.Bool
}

func newMatcher(ranks []*model.Rank, chunkLimit int) *matcher {
	m := &matcher{
		ranks: ranks, chunkLimit: chunkLimit, nameIDs: map[string]uint16{}, hosts: map[string]int32{},
		members: map[uint64]uint64{}, errors: make([]error, len(ranks)),
		result: &Result{Ranks: make([]Rank, len(ranks)), Unreadable: map[int]error{}},
	}
	for position, rank := range ranks {
		m.groupWaits, m.result.Ranks[position].Calls = append(m.groupWaits, map[uint64]int64{}), map[string]*Call{}
		if _, seen := m.hosts[rank.Machine]; !seen {
			m.hosts[rank.Machine] = int32(len(m.hosts))
		}
		for _, comm := range rank.Comms {
			m.members[comm.ID] += scramble(uint64(position))
		}
		for _, total := range rank.Totals {
			if !total.Class.IsMatched() {
				continue
			}
			m.result.Ranks[position].Collectives += total.Calls
			if _, seen := m.nameIDs[total.Name]; !seen {
				m.nameIDs[total.Name], m.names = uint16(len(m.names)), append(m.names, total.Name)
			}
		}
	}
	return m
}

// round matches one shard. If that needs too much memory, it changes nothing and returns false.
func (m *matcher) round(s shard) bool {
	m.chunks = map[chunkKey]*chunk{}
	m.overflowed.Store(false)
	parallel.Each(len(m.ranks), func(position int) {
		m.eachArrival(position, s, true, func(c *cursor, meeting *meeting, a arrival) { meeting.add(a, int32(c.comm.Size)) })
	})
	if m.overflowed.Load() {
		return false
	}
	parallel.Each(len(m.ranks), func(position int) { m.chargeRank(position, s) })
	for _, chunk := range m.chunks {
		for i := range chunk.meetings {
			m.blame(&chunk.meetings[i])
		}
	}
	return true
}

func (m *matcher) chargeRank(position int, s shard) {
	rank, matched := &m.result.Ranks[position], make([]int64, len(m.names))
	cursors := m.eachArrival(position, s, false, func(c *cursor, meeting *meeting, a arrival) {
		if !meeting.isComplete() {
			return
		}
		rank.Matched++
		if meeting.size > 1 {
			matched[a.name]++
			c.waitNS, c.met = c.waitNS+meeting.charge(a), true
		}
	})
	for _, c := range cursors {
		if c.met {
			rank.WaitNS += c.waitNS
			m.groupWaits[position][m.members[c.comm.ID]] += c.waitNS
		}
	}
	for name, count := range matched {
		if count > 0 {
			rank.call(m.names[name]).Matched += count
		}
	}
}

func (m *matcher) blame(meeting *meeting) {
	if !meeting.isComplete() || meeting.size == 1 {
		return
	}
	add := func(position int32, ns int64) *Call {
		rank := &m.result.Ranks[position]
		call := rank.call(m.names[meeting.name])
		rank.CausedNS, call.CausedNS = rank.CausedNS+ns, call.CausedNS+ns
		return call
	}
	add(meeting.latest, meeting.causedByLatest).Last++
	if meeting.causedByRoot > 0 {
		add(meeting.root, meeting.causedByRoot)
	}
}

// A cursor is one rank's place on one communicator.
type cursor struct {
	comm   model.Comm
	number int64
	chunk  *chunk // nil if chunk number is not in this round
	waitNS int64
	met    bool
}

// eachArrival visits a rank's collective calls in the shard, with their meeting locked.
func (m *matcher) eachArrival(position int, s shard, create bool, visit func(*cursor, *meeting, arrival)) map[model.CommIndex]*cursor {
	rank, cursors := m.ranks[position], map[model.CommIndex]*cursor{}
	if m.result.Ranks[position].Collectives == 0 || m.overflowed.Load() {
		return nil
	}
	templates := m.arrivalTemplates(position)
	err := rank.Events(func(e *model.Event) {
		if e.Sequence < 0 || e.Failed || int(e.Call) >= len(templates) || templates[e.Call] == nil {
			return
		}
		c := cursors[e.Comm]
		if c == nil {
			c = &cursor{comm: rank.Comms[e.Comm], number: model.None}
			if c.comm.Size == 1 {
				c.comm.ID = scramble(uint64(position)<<32 | uint64(e.Comm)) // every rank's own
			}
			cursors[e.Comm] = c
		}
		if number := e.Sequence / chunkSize; number != c.number {
			c.number, c.chunk = number, m.chunkFor(chunkKey{c.comm.ID, number}, s, create)
		}
		if c.chunk != nil {
			a := *templates[e.Call]
			a.startNS, a.durationNS, a.isRoot = e.StartNS, e.DurationNS, int(e.Peer) == c.comm.Rank
			c.chunk.Lock()
			visit(c, &c.chunk.meetings[e.Sequence%chunkSize], a)
			c.chunk.Unlock()
		}
	})
	if err != nil {
		m.errors[position] = err
	}
	return cursors
}

// arrivalTemplates has an entry, by the rank's own call id, for each call that is matched.
func (m *matcher) arrivalTemplates(position int) []*arrival {
	var templates []*arrival
	rank := m.ranks[position]
	for id, total := range rank.Totals {
		if total.Class.IsMatched() {
			templates = append(templates, make([]*arrival, max(0, int(id)+1-len(templates)))...)
			templates[id] = &arrival{
				position: int32(position), host: m.hosts[rank.Machine], name: m.nameIDs[total.Name],
				synchronising: total.Class == model.ClassSynchronising,
			}
		}
	}
	return templates
}

func (m *matcher) chunkFor(key chunkKey, s shard, create bool) *chunk {
	if key.comm == 0 || !s.has(key) {
		return nil
	}
	m.mutex.Lock()
	defer m.mutex.Unlock()
	if m.chunks[key] == nil && create {
		if len(m.chunks) == m.chunkLimit {
			m.overflowed.Store(true)
			return nil
		}
		m.chunks[key] = &chunk{}
	}
	return m.chunks[key]
}
