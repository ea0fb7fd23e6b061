package rundir

import (
	"math"

	"github.com/rankprof/rankprof/internal/model"
	"github.com/rankprof/rankprof/internal/rundir/eventcode"
)

// A clock turns ticks into nanoseconds, at the rate measured over the rank's whole life.
type clock struct {
	anchor    Anchor
	nsPerTick float64
}

func clockOf(anchor Anchor) clock {
	if anchor.ElapsedTicks == 0 {
		return clock{anchor: anchor}
	}
	return clock{anchor, float64(anchor.ElapsedNS) / float64(anchor.ElapsedTicks)}
}

func (c clock) span(ticks int64) int64 { return int64(math.Floor(float64(ticks)*c.nsPerTick + 0.5)) }

func (c clock) unixNS(ticks uint64) int64 {
	return int64(c.anchor.UnixNS) + c.span(int64(ticks-c.anchor.Ticks))
}

func readBatch(payload []byte) (eventcode.Batch, bool) {
	n := &numbers{rest: payload}
	batch := eventcode.Batch{Thread: int(uint16(n.next())), Base: n.next(), Count: int(uint32(n.next())), Data: n.rest}
	return batch, !n.bad
}

func readEvents(path string, clock clock, visit func(*model.Event)) error {
	return readRecords(path, clock, nil, func(e *model.Event, _ *eventcode.Event) { visit(e) })
}

func readMessages(path string, clock clock, names []Name, visit func(*model.Event, []model.Part)) error {
	r := &partReader{names: names, threads: map[uint16]*threadParts{}, visit: visit}
	return readRecords(path, clock, r, r.add)
}

// readRecords visits each event, also as it is encoded. With a partReader it visits parts too.
func readRecords(path string, clock clock, parts *partReader, visit func(*model.Event, *eventcode.Event)) error {
	var event model.Event
	convert := func(e *eventcode.Event) {
		if e.Flags&eventcode.IsPart != 0 && parts == nil {
			return
		}
		optional := func(flag byte, value uint64) int64 {
			if e.Flags&flag == 0 {
				return model.None
			}
			return int64(value)
		}
		event.StartNS = clock.unixNS(e.Start)
		event.DurationNS = clock.span(int64(e.Duration))
		event.Call = model.CallID(e.Name)
		event.Comm = model.CommIndex(e.Comm)
		event.Failed = e.Flags&eventcode.Failed != 0
		event.Bytes, event.Sequence = optional(eventcode.HasBytes, e.Bytes), optional(eventcode.HasSequence, e.Sequence)
		event.Peer, event.Tag = int32(optional(eventcode.HasPeer, e.Peer)), int32(optional(eventcode.HasTag, e.Tag))
		visit(&event, e)
	}
	_, err := scanFile(path, func(kind blockKind, payload []byte) {
		switch kind {
		case stateBlock:
			// The nearest anchor follows corrections of the host's clock.
			clock.anchor = readAnchor(&numbers{rest: payload})
		case eventsBlock:
			batch, _ := readBatch(payload)
			event.Thread = uint16(batch.Thread)
			if parts != nil {
				parts.beginBatch(batch)
			}
			batch.Each(convert)
		}
	})
	return err
}
