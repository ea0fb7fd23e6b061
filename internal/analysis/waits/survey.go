package waits

import (
	"hash/maphash"
	"math"

	"github.com/rankprof/rankprof/internal/report"
	"github.com/rankprof/rankprof/internal/trace"
)

// A survey is what the first reading of a rank finds.
type survey struct {
	endpoints int
	// countedUntilNS is where its messages can no longer be counted off, since some are missing.
	countedUntilNS int64
	// recorded is the share of its calls, polls aside, that the timeline holds.
	recorded float64
	flows    []report.Flow
	allFlows bool
}

func (m *messages) survey(position int) {
	rank := m.ranks[position]
	s := &m.surveys[position]
	flows := newFlows(m.ranks, position)
	var starts []uint16 // by call id: a number for the name of a call that starts a collective, or 0
	var polls []bool
	var calls, seen int64
	for id, total := range rank.Totals {
		polls = withRoomFor(polls, id)
		polls[id] = total.Role == trace.RolePoll
		if !polls[id] {
			calls += total.Calls
		}
		if total.Role == trace.RoleStartCollective {
			starts = withRoomFor(starts, id)
			starts[id] = uint16(maphash.String(m.seed, total.Name)) | 1
		}
	}
	s.countedUntilNS = math.MaxInt64
	m.collect(position, func(e *trace.Record, parts []trace.RequestEvent, routes *router) {
		if int(e.Name) >= len(polls) || !polls[e.Name] {
			seen++
		}
		if int(e.Name) < len(starts) && starts[e.Name] != 0 && e.Sequence >= 0 && !e.Failed {
			m.noteStart(position, e, starts[e.Name])
		}
		for i := range parts {
			part := &parts[i]
			flows.add(part, routes)
			if part.Kind == trace.Sent || part.Kind == trace.Received {
				s.endpoints++
			}
			// A receive whose sender was not noted may have been on any channel.
			isLost := part.Kind == trace.Gap ||
				part.Kind == trace.Received && (part.Peer == trace.None || part.Tag == trace.None)
			if isLost || s.endpoints > maxEndpointsOfARank {
				s.countedUntilNS = min(s.countedUntilNS, e.StartNS)
			}
		}
	}, func(int) bool { return true })
	s.endpoints = len(m.endpoints[position])
	s.flows, s.allFlows = flows.largest()
	s.recorded = 1
	if rank.Dropped > 0 && seen < calls {
		s.recorded = float64(max(1, seen)) / float64(calls)
		s.allFlows = false
	}
}

const maxEndpointsOfARank = 4 << 20

func (m *messages) noteStart(position int, e *trace.Record, name uint16) {
	comm := commOf(m.ranks[position], position, e.Comm)
	if chunk := m.started.chunkFor(chunkKey{comm.ID, e.Sequence / chunkSize}, true); chunk != nil {
		a := arrival{
			startNS: m.clocks.Correct(position, e.StartNS), position: int32(position), name: name,
			isRoot: int(e.Peer) == comm.Rank,
		}
		chunk.Lock()
		defer chunk.Unlock()
		chunk.meetings[e.Sequence%chunkSize].add(a, int32(comm.Size))
	}
}
