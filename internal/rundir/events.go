package rundir

import (
	"github.com/rankprof/rankprof/internal/rundir/eventcode"
	"github.com/rankprof/rankprof/internal/trace"
)

const (
	// eventsBlock starts with the times at which its calls end, so that a reader need not decode it to index it.
	eventsBlock blockKind = 'T'
	// untimedEventsBlock is that of format 1.
	untimedEventsBlock blockKind = 'E'
)

func appendBatch(out []byte, batch eventcode.Batch) []byte {
	prefix := appendNumbers(nil, uint64(batch.Thread), batch.Base, uint64(batch.Count),
		batch.FirstEnd-batch.Base, batch.LastEnd-batch.FirstEnd)
	return appendBlock(out, eventsBlock, prefix, batch.Data)
}

// readBatch takes either kind of block. That of format 1 lacks FirstEnd and LastEnd.
func readBatch(b block) (eventcode.Batch, bool) {
	n := &numbers{rest: b.payload}
	batch := eventcode.Batch{Thread: int(uint16(n.next())), Base: n.next(), Count: int(uint32(n.next()))}
	if b.kind == eventsBlock {
		batch.FirstEnd = batch.Base + n.next()
		batch.LastEnd = batch.FirstEnd + n.next()
	}
	batch.Data = n.rest
	return batch, !n.bad
}

// convert fills in all of a record but its track and its kind.
func convert(record *trace.Record, e *eventcode.Event, clock *clock) {
	optional := func(flag byte, value uint64) int64 {
		if e.Flags&flag == 0 {
			return trace.None
		}
		return int64(value)
	}
	record.Interval = clock.intervalOf(e)
	record.Name = trace.NameID(e.Name)
	record.Comm = trace.CommIndex(e.Comm)
	record.Failed = e.Flags&eventcode.Failed != 0
	record.Bytes = optional(eventcode.HasBytes, e.Bytes)
	record.Sequence = optional(eventcode.HasSequence, e.Sequence)
	record.Peer = int32(optional(eventcode.HasPeer, e.Peer))
	record.Tag = int32(optional(eventcode.HasTag, e.Tag))
}
