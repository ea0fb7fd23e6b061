package waits

import (
	"github.com/rankprof/rankprof/internal/model"
	"github.com/rankprof/rankprof/internal/trace"
)

const (
	// spinGapNS is the longest pause between polls that is taken for waiting, not for work.
	spinGapNS = 10_000
	// stampErrorNS allows for two processes that tie their counters to one clock at different moments.
	stampErrorNS = 100_000
)

// A spin is a thread's unsuccessful polls in a row. Its length includes the short pauses between them.
type spin struct{ ns, pausedNS, endNS int64 }

// An encounter holds when the last two calls that had to do with another rank ended.
type encounter struct{ earlierNS, latestNS int64 }

type blameKey struct {
	cause  int
	call   trace.NameID
	reason Reason
}

// A pairKey has no padding, which makes it quick to hash.
type pairKey struct{ other, reason int32 }

// A completer measures the waiting in one rank's calls that complete messages or requests.
type completer struct {
	*messages
	position   int
	totals     []*model.Total // by call id
	taken      []bool         // by endpoint
	spins      []spin         // by thread
	encounters map[pairKey]encounter
	// synchronisedNS is when it last left a synchronising call.
	synchronisedNS map[trace.CommIndex]int64

	commWaits map[uint64]int64
	caused    map[blameKey]int64
	needs     int64
}

func (m *messages) chargeRank(position int) {
	c := &completer{
		messages: m, position: position, taken: make([]bool, len(m.endpoints[position])), encounters: map[pairKey]encounter{},
		synchronisedNS: map[trace.CommIndex]int64{}, commWaits: map[uint64]int64{}, caused: map[blameKey]int64{},
	}
	rank := m.ranks[position]
	for id, total := range rank.Totals {
		c.totals = withRoomFor(c.totals, id)
		c.totals[id] = total
	}
	m.read(position, c.charge)
	// Calls that are missing from the timeline are taken to be like the others.
	m.result.Ranks[position].Expected += int64(float64(c.needs) / m.surveys[position].recorded)
	for comm, ns := range c.commWaits {
		m.groupWaits[position][m.members[comm]] += ns
	}
	m.blaming.Lock()
	defer m.blaming.Unlock()
	for key, ns := range c.caused {
		m.result.Ranks[key.cause].CausedNS += ns
		m.result.Ranks[key.cause].call(c.totals[key.call].Name).CausedNS[key.reason] += ns
	}
}

// A need is a delay, and what led to it.
type need struct {
	delay
	reason Reason
	comm   uint64
	metNS  int64
}

func (c *completer) charge(e *trace.Record, parts []trace.RequestEvent, routes *router) {
	if int(e.Name) >= len(c.totals) || c.totals[e.Name] == nil {
		return
	}
	before := c.spinBefore(e, c.totals[e.Name].Role == trace.RolePoll && len(parts) == 0)
	if c.totals[e.Name].Class == trace.ClassSynchronising {
		c.synchronisedNS[e.Comm] = c.clocks.Correct(c.position, e.EndNS)
	}
	if len(parts) == 0 {
		return
	}
	s := stay{position: c.position, startNS: c.clocks.Correct(c.position, e.StartNS) - before.ns}
	s.endNS = s.startNS + before.ns + e.DurationNS()
	var longest, longestSend need
	for i := range parts {
		switch n := c.needOf(s, e, &parts[i], routes); {
		case n.reason == LateReceiver && n.ns > longestSend.ns:
			longestSend = n
		case n.reason != LateReceiver && n.ns > longest.ns:
			longest = n
		}
	}
	// A send may not have needed its receiver, so it is blamed only where nothing else explains the wait.
	if longestSend.ns > 2*longest.ns {
		longest = longestSend
	}
	if longest.ns > 0 {
		c.book(longest, e.Name, before.pausedNS)
	}
}

// spinBefore returns the polling that led up to a call.
func (c *completer) spinBefore(e *trace.Record, goesOn bool) spin {
	c.spins = withRoomFor(c.spins, trace.NameID(e.Track))
	s := c.spins[e.Track]
	if pause := e.StartNS - s.endNS; s.ns > 0 && 0 < pause && pause <= spinGapNS {
		s.ns += pause
		s.pausedNS += pause
	}
	c.spins[e.Track] = (spin{})
	if goesOn {
		c.spins[e.Track] = spin{s.ns + e.DurationNS(), s.pausedNS, e.EndNS}
	}
	return s
}

func (c *completer) book(n need, call trace.NameID, pausedNS int64) {
	rank := &c.result.Ranks[c.position]
	rank.WaitNS += n.ns
	rank.SpinNS += min(n.ns, pausedNS)
	switch n.reason {
	case LateSender:
		rank.LateSenderNS += n.ns
	case LateReceiver:
		rank.LateReceiverNS += n.ns
	}
	c.commWaits[n.comm] += n.ns
	c.caused[blameKey{n.cause, call, n.reason}] += n.ns
	c.histories[c.position].add(n.untilNS, n.ns, n.metNS, n.cause)
}
