package rundir

import (
	"math"

	"github.com/rankprof/rankprof/internal/model"
	"github.com/rankprof/rankprof/internal/rundir/eventcode"
	"github.com/rankprof/rankprof/internal/trace"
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

// A timeline is the trace.Source of a rank's log.
type timeline struct {
	path     string
	clock    clock
	kinds    []trace.Kind // by name
	names    []Name
	coverage trace.Intervals
	extents  []trace.Extent
}

func (l *Log) timeline(rank *model.Rank, clock clock) *timeline {
	t := &timeline{path: l.Path, clock: clock, names: l.messageNames(), coverage: trace.Intervals{trace.Always}}
	for id, total := range rank.Totals {
		t.kinds = append(t.kinds, make([]trace.Kind, max(0, int(id)+1-len(t.kinds)))...)
		t.kinds[id] = total.Class.Kind()
	}
	life := trace.Interval{StartNS: rank.LastSeenNS - rank.WallNS, EndNS: rank.LastSeenNS}
	t.extents = []trace.Extent{{Interval: life, Records: l.stored}}
	return t
}

func (t *timeline) Coverage(trace.Kind) trace.Intervals { return t.coverage }

func (t *timeline) Extents() []trace.Extent { return t.extents }

func (t *timeline) Scan(query trace.Query, visit func(*trace.Record, []trace.RequestEvent)) error {
	choose := func(record *trace.Record, requests []trace.RequestEvent) {
		if int(record.Name) >= len(t.kinds) {
			return
		}
		record.Kind = t.kinds[record.Name]
		if query.Kinds.Has(record.Kind) && query.Window.Has(record.EndNS) {
			visit(record, requests)
		}
	}
	if !query.Requests || len(t.names) == 0 {
		return readRecords(t.path, t.clock, nil, func(record *trace.Record, _ *eventcode.Event) { choose(record, nil) })
	}
	r := &partReader{names: t.names, threads: map[uint16]*threadParts{}, visit: choose}
	return readRecords(t.path, t.clock, r, r.add)
}

// readRecords visits each event, also as it is encoded. With a partReader it visits parts too.
func readRecords(path string, clock clock, parts *partReader, visit func(*trace.Record, *eventcode.Event)) error {
	var event trace.Record
	convert := func(e *eventcode.Event) {
		if e.Flags&eventcode.IsPart != 0 && parts == nil {
			return
		}
		optional := func(flag byte, value uint64) int64 {
			if e.Flags&flag == 0 {
				return trace.None
			}
			return int64(value)
		}
		event.StartNS = clock.unixNS(e.Start)
		event.EndNS = event.StartNS + clock.span(int64(e.Duration))
		event.Name = trace.NameID(e.Name)
		event.Comm = trace.CommIndex(e.Comm)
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
			event.Track = trace.TrackID(batch.Thread)
			if parts != nil {
				parts.beginBatch(batch)
			}
			batch.Each(convert)
		}
	})
	return err
}
