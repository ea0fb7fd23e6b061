package waits

import (
	"sync"
	"sync/atomic"

	"github.com/rankprof/rankprof/internal/trace"
)

// An arrival is one rank's entry into a collective call.
type arrival struct {
	startNS, durationNS int64
	position            int32
	name                uint16
	synchronising       bool
	isRoot              bool
}

// A meeting is one collective call, as all its members made it. It has no pointers.
type meeting struct {
	latestNS, rootNS             int64 // when they arrived
	shortestNS                   int64
	causedByLatest, causedByRoot int64
	latest, root                 int32 // positions of ranks
	arrivals, size               int32
	name                         uint16
	mismatched                   bool
}

func (m *meeting) add(a arrival, size int32) {
	// All leave a synchronising call together, so the last to arrive is the quickest by any clock.
	lead := a.startNS - m.latestNS
	if a.synchronising {
		lead = m.shortestNS - a.durationNS
	}
	if m.arrivals == 0 {
		m.name = a.name
		m.size = size
		m.root = trace.None
	}
	if m.arrivals == 0 || lead > 0 || lead == 0 && a.position < m.latest {
		m.latestNS = a.startNS
		m.shortestNS = a.durationNS
		m.latest = a.position
	}
	if a.isRoot {
		m.rootNS = a.startNS
		m.root = a.position
	}
	m.mismatched = m.mismatched || m.name != a.name || m.size != size
	m.arrivals++
}

func (m *meeting) isComplete() bool { return m.arrivals > 0 && m.arrivals == m.size && !m.mismatched }

// A delay is how long a call waited for one rank. The zero value is none.
type delay struct {
	ns, untilNS int64
	cause       int
}

// A stay is a rank's time in a call.
type stay struct {
	position       int
	startNS, endNS int64
}

// delayUntil is the wait for another rank's coming. There is none if the call had ended by then,
// or if the clocks cannot tell.
func (l *ledger) delayUntil(s stay, other int, untilNS int64) delay {
	skew := l.clocks.ErrorNS(s.position, other)
	if other == s.position || untilNS-s.startNS <= skew || untilNS > s.endNS+skew {
		return delay{}
	}
	return delay{min(untilNS, s.endNS) - s.startNS, untilNS, other}
}

// delayAt is the wait in a collective that a rank may leave early: for the last member, or else for the root.
func (l *ledger) delayAt(s stay, m *meeting) delay {
	if d := l.delayUntil(s, int(m.latest), m.latestNS); d.ns > 0 || m.root == trace.None {
		return d
	}
	return l.delayUntil(s, int(m.root), m.rootNS)
}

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

// A calendar holds a limited number of chunks.
type calendar struct {
	mutex      sync.Mutex
	chunks     map[chunkKey]*chunk
	limit      int
	overflowed atomic.Bool
}

func newCalendar(limit int) *calendar { return &calendar{chunks: map[chunkKey]*chunk{}, limit: limit} }

// chunkFor returns nil for a communicator without an id, and if there is no such chunk or no room for it.
func (c *calendar) chunkFor(key chunkKey, create bool) *chunk {
	if key.comm == 0 {
		return nil
	}
	c.mutex.Lock()
	defer c.mutex.Unlock()
	if c.chunks[key] == nil && create {
		if len(c.chunks) == c.limit {
			c.overflowed.Store(true)
			return nil
		}
		c.chunks[key] = &chunk{}
	}
	return c.chunks[key]
}
