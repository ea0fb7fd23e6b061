package waits

import "github.com/rankprof/rankprof/internal/trace"

// needOf finds the other side of a part, and how long the call waited for it.
func (c *completer) needOf(s stay, e *trace.Record, part *trace.RequestEvent, routes *router) need {
	if part.Kind == trace.Joined {
		return c.needOfCollective(s, part)
	}
	if part.Kind == trace.Received {
		c.needs++
	}
	if part.Kind == trace.Gap || part.Tag == trace.None || e.StartNS >= c.surveys[c.position].countedUntilNS {
		return need{}
	}
	r := routes.routeOf(part)
	if r.other == trace.None {
		return need{}
	}
	if !r.lookedUp {
		r.ours, r.first = c.endpoints[c.position].on(r.channel)
		r.theirs, _ = c.endpoints[r.other].on(r.channel ^ 1)
		r.lookedUp = true
		if len(r.theirs) > 0 && r.other != c.position {
			c.commWaits[r.comm] += 0 // which makes the rank a member of the group
			c.result.Ranks[c.position].HasMessages = true
		}
	}
	if part.Kind == trace.Sent {
		return need{}
	}
	number := c.numberOf(part, r)
	if number >= len(r.theirs) {
		return need{}
	}
	n := need{reason: LateSender, comm: r.comm}
	other := r.theirs[number]
	postedNS := c.clocks.Correct(r.other, other.postedNS)
	if part.Kind == trace.Delivered {
		// Many networks move a large message only while its receiver is in MPI.
		n.reason = LateReceiver
		n.delay = c.delayUntil(s, r.other, c.clocks.Correct(r.other, other.enteredNS))
		if n.ns == 0 {
			n.delay = c.delayUntil(s, r.other, postedNS)
		}
	} else if postedNS <= s.endNS+c.clocks.ErrorNS(c.position, r.other)+stampErrorNS {
		n.delay = c.delayUntil(s, r.other, min(postedNS, s.endNS))
		if part.Kind == trace.Received {
			c.result.Ranks[c.position].Matched++
		}
	}
	return c.met(n, r.other, part.Comm, s)
}

// numberOf says which of its channel's messages a part is about.
func (c *completer) numberOf(part *trace.RequestEvent, r *route) int {
	number := r.ours.postedBefore(part)
	if part.Kind == trace.Seen {
		return number
	}
	// MPI_Startall posts several at one moment.
	for number < len(r.ours) && c.taken[r.first+number] {
		number++
	}
	if number < len(r.ours) {
		c.taken[r.first+number] = true
	}
	return number
}

func (c *completer) needOfCollective(s stay, part *trace.RequestEvent) need {
	c.needs++
	comm := commOf(c.ranks[c.position], c.position, part.Comm)
	chunk := c.started.chunkFor(chunkKey{comm.ID, part.Sequence / chunkSize}, false)
	if chunk == nil || part.Sequence < 0 || !chunk.meetings[part.Sequence%chunkSize].isComplete() {
		return need{}
	}
	c.result.Ranks[c.position].Matched++
	if comm.Size == 1 {
		return need{}
	}
	c.commWaits[comm.ID] += 0
	return c.met(need{delay: c.delayAt(s, &chunk.meetings[part.Sequence%chunkSize]), reason: LateStart, comm: comm.ID},
		-int(part.Comm), part.Comm, s)
}

// met fills in when the rank last met the other, for which a communicator's negated index may stand.
func (c *completer) met(n need, other int, comm trace.CommIndex, s stay) need {
	key := pairKey{int32(other), int32(n.reason)}
	e := c.encounters[key]
	if e.latestNS != s.endNS {
		e = encounter{e.latestNS, s.endNS}
		c.encounters[key] = e
	}
	if n.ns > 0 {
		n.metNS = max(e.earlierNS, c.synchronisedNS[comm])
	}
	return n
}
