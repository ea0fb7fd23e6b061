package synthetic

import (
	"slices"

	"github.com/rankprof/rankprof/internal/rundir"
	"github.com/rankprof/rankprof/internal/rundir/eventcode"
	"github.com/rankprof/rankprof/internal/trace"
)

const (
	allreduce = iota
	irecv
	isend
	waitall

	world  = 1
	postNS = 500
)

var names = []rundir.Name{
	{ID: allreduce, Text: "MPI_Allreduce", Class: trace.ClassSynchronising, HasBytes: true},
	{ID: irecv, Text: "MPI_Irecv", Class: trace.ClassPointToPoint, HasBytes: true},
	{ID: isend, Text: "MPI_Isend", Class: trace.ClassPointToPoint, HasBytes: true, Role: trace.RoleStartSend},
	{ID: waitall, Text: "MPI_Waitall", Class: trace.ClassCompletion},
}

// A callEncoder encodes one rank's calls. Its ticks are true nanoseconds since the job's start.
type callEncoder struct {
	writer *rundir.Writer
	batch  eventcode.Batch
	end    uint64
	totals []rundir.Total
}

func newCallEncoder(writer *rundir.Writer) *callEncoder {
	return &callEncoder{writer: writer, totals: make([]rundir.Total, len(names))}
}

func (t *callEncoder) add(e eventcode.Event) {
	t.batch.Data = eventcode.Append(t.batch.Data, t.end, e)
	t.end = e.End(t.end)
	if e.Flags&eventcode.IsPart == 0 {
		total := &t.totals[e.Name]
		total.Name = trace.NameID(e.Name)
		total.Calls++
		total.Ticks += e.Duration
		total.Bytes += e.Bytes
	}
	if len(t.batch.Data) > 64<<10 {
		t.flush()
	}
}

func (t *callEncoder) flush() {
	if len(t.batch.Data) == 0 {
		return
	}
	batch, _ := eventcode.Measure(0, t.batch.Base, t.batch.Data)
	t.writer.AddEvents(batch)
	t.batch = eventcode.Batch{Base: t.end, Data: t.batch.Data[:0]}
}

func (t *callEncoder) usedTotals() []rundir.Total {
	return slices.DeleteFunc(slices.Clone(t.totals), func(total rundir.Total) bool { return total.Calls == 0 })
}

func (j Job) exchangeNS() int64 {
	if !j.Halo {
		return 0
	}
	return 8*postNS + LatencyNS
}

func (j Job) addStep(t *callEncoder, rank, step int, start, next int64) {
	now := start + j.WorkNS(rank, step)
	if j.Halo {
		now = j.addExchange(t, rank, step, start)
	}
	t.add(eventcode.Event{
		Name: allreduce, Flags: eventcode.HasBytes | eventcode.HasComm | eventcode.HasSequence, Bytes: 8, Comm: world,
		Sequence: uint64(step),
		Start:    uint64(now), Duration: uint64(next - Jitter(rank, -step, LatencyNS) - now),
	})
}

// addExchange returns when the rank has all its halos.
func (j Job) addExchange(t *callEncoder, rank, step int, start int64) int64 {
	const described = eventcode.HasComm | eventcode.HasPeer | eventcode.HasTag
	work := j.WorkNS(rank, step)
	now := uint64(start + work)
	longest := work
	var parts [8]eventcode.Event
	for side, peer := range j.neighbours(rank) {
		// A message's tag is the side from which it arrives.
		for i, e := range [2]eventcode.Event{{Name: irecv, Tag: uint64(side)}, {Name: isend, Tag: uint64(side ^ 1)}} {
			e.Flags = described | eventcode.HasBytes
			e.Bytes = MessageBytes
			e.Comm = world
			e.Peer = uint64(peer)
			e.Start = now
			e.Duration = postNS
			t.add(e)
			kind := [2]trace.RequestKind{trace.Received, trace.Delivered}[i]
			parts[2*side+i] = eventcode.Event{
				Name: uint64(kind), Flags: described | eventcode.IsPart, Comm: world, Peer: e.Peer, Tag: e.Tag, Start: now,
			}
			now += postNS
		}
		longest = max(longest, j.WorkNS(peer, step))
	}
	for _, part := range parts {
		t.add(part)
	}
	end := start + longest + j.exchangeNS()
	t.add(eventcode.Event{Name: waitall, Start: now, Duration: uint64(end) - now})
	return end
}
