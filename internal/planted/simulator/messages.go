package simulator

import (
	"math"
	"slices"

	"github.com/rankprof/rankprof/internal/trace"
)

// A channel holds the sends and receives that have not met yet. They match in order, as MPI demands.
type channel struct{ sends, receives []*request }

// A channelKey has ranks of the communicator.
type channelKey struct{ comm, from, to, tag int }

func (s *simulation) channel(key channelKey) *channel {
	if s.channels[key] == nil {
		s.channels[key] = &channel{}
	}
	return s.channels[key]
}

func (p *Program) rankIn(comm, rank int) int {
	position, _ := slices.BinarySearch(p.Comms[comm], rank)
	return position
}

func (n Network) isEager(bytes int64) bool { return bytes < max(n.EagerBytes, trace.LargeMessage) }

// transferNS is how long some bytes take from one rank to another. The keys decide its jitter.
func (m *Machine) transferNS(from, to int, bytes int64, key int) int64 {
	ns := float64(m.Network.LatencyNS) + m.Network.NSPerByte*float64(bytes)
	if from/m.RanksPerHost == to/m.RanksPerHost {
		ns *= 0.7
	}
	return int64(ns * (0.9 + 0.2*Chance(m.Seed, from, to, key)))
}

func (t *thread) send(op *Op, task int) []*request {
	if op.Peer == Nobody {
		return nil
	}
	r := &request{op: op, rank: t.rank, postedNS: t.now, peer: op.Peer, task: task, sequence: int64(len(t.pieces))}
	if t.program.Network.isEager(op.Bytes) {
		t.complete(r, t.now)
	}
	c := t.channel(channelKey{op.Comm, t.program.rankIn(op.Comm, t.rank), op.Peer, op.Tag})
	c.sends = append(c.sends, r)
	t.match(c)
	return []*request{r}
}

func (t *thread) receive(op *Op, from int) []*request {
	if from == Nobody {
		return nil
	}
	r := &request{op: op, rank: t.rank, postedNS: t.now, peer: from, isReceive: true}
	if from == Anyone {
		t.fromAny = append(t.fromAny, r)
	} else {
		c := t.channelTo(r, from)
		c.receives = append(c.receives, r)
		t.match(c)
	}
	return []*request{r}
}

func (s *simulation) channelTo(receive *request, from int) *channel {
	op := receive.op
	return s.channel(channelKey{op.Comm, from, s.program.rankIn(op.Comm, receive.rank), op.Tag})
}

func (s *simulation) match(c *channel) {
	if len(c.sends) == 0 || len(c.receives) == 0 {
		return
	}
	send := c.sends[0]
	receive := c.receives[0]
	c.sends = c.sends[1:]
	c.receives = c.receives[1:]
	receive.task = send.task
	ns := s.program.transferNS(send.rank, receive.rank, send.op.Bytes, int(send.sequence))
	if s.program.Network.isEager(send.op.Bytes) {
		s.complete(receive, send.postedNS+ns)
		return
	}
	doneNS := max(send.postedNS, receive.postedNS) + ns
	s.complete(send, doneNS)
	s.complete(receive, doneNS)
}

// matchEarliestFromAny gives the oldest message that an open wildcard can take to that one, if there is any.
func (s *simulation) matchEarliestFromAny() bool {
	var receive *request
	var sender int
	earliestNS := int64(math.MaxInt64)
	for _, open := range s.fromAny {
		for from := range s.program.Comms[open.op.Comm] {
			if sends := s.channelTo(open, from).sends; len(sends) > 0 && sends[0].postedNS < earliestNS {
				earliestNS = sends[0].postedNS
				receive = open
				sender = from
			}
		}
	}
	if receive == nil {
		return false
	}
	s.fromAny = slices.DeleteFunc(s.fromAny, func(open *request) bool { return open == receive })
	receive.peer = sender
	c := s.channelTo(receive, sender)
	c.receives = append(c.receives, receive)
	s.match(c)
	return true
}
