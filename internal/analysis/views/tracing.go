package views

import (
	"errors"
	"fmt"

	"github.com/rankprof/rankprof/internal/trace"
)

// Kind says what a span or a part of a bar is. The page has a colour for each.
type Kind string

// The kinds.
const (
	Compute       Kind = "compute"
	Communication Kind = "communication" // collectives, and waiting
	Messages      Kind = "messages"      // the rest of MPI
	Runtime       Kind = "runtime"       // HIP, HSA and RCCL calls
	Copy          Kind = "copy"
	Operator      Kind = "operator"
	Function      Kind = "function"
	Range         Kind = "range"
	Idle          Kind = "idle"
)

// Name is what a span is called.
type Name struct {
	Text string `json:"text"`
	Full string `json:"full,omitempty"` // if Text is short for it
	Kind Kind   `json:"kind"`
}

type nameID uint32

// maxLanes is how many threads a rank's timeline may have, and how many GPU queues.
const maxLanes = 32

// A tracing is one rank's row of the heat map and, if it has a sketch, its timeline.
type tracing struct {
	*member
	clock  clock
	bins   int
	gauges [quantities]gauge
	isUsed [quantities]bool
	cells  [quantities][]byte

	sketch *sketch
	lanes  []*lane
	names  trace.Table[nameID, Name]
	// hidden counts the spans for which there was no lane or row.
	hidden int64
	err    error
}

func (t *tracing) read() {
	for q := range t.gauges {
		t.gauges[q].known = nowhere
	}
	t.err = errors.Join(t.readCalls(), t.readProfile(), t.readSamples())
	for q := range quantities {
		if !t.gauges[q].known.isEmpty() {
			t.cells[q] = t.gauges[q].cells(q, t.bins, t.clock.lengthNS)
		}
		t.gauges[q].meters = nil
	}
}

func (t *tracing) meter(q quantity, owner string) *meter {
	g := &t.gauges[q]
	if g.meters == nil {
		g.meters = map[string]*meter{}
	}
	if g.meters[owner] == nil {
		g.meters[owner] = newMeter(t.bins, t.clock.lengthNS)
	}
	return g.meters[owner]
}

// newLane is nil if the rank has no timeline, or too many lanes.
func (t *tracing) newLane(wanted lane) *lane {
	alike := 0
	for _, l := range t.lanes {
		if l.isGPU == wanted.isGPU {
			alike++
		}
	}
	if t.sketch == nil || alike >= maxLanes {
		return nil
	}
	t.lanes = append(t.lanes, &wanted)
	return &wanted
}

func (t *tracing) draw(l *lane, e extent, name nameID, bytes int64) {
	if l == nil {
		t.hidden++
		return
	}
	depth := l.depthByStart
	if l.isUpsideDown {
		depth = l.depthByEnd
	}
	if !l.put(t.sketch, depth(e), newSpan(e, name, bytes)) {
		t.hidden++
	}
}

func kindOfClass(class trace.Class) (Kind, quantity) {
	switch {
	case class.IsMatched():
		return Communication, inMPI
	case class.IsMPI():
		return Messages, inMPI
	case class == trace.ClassRange:
		return Range, unmeasured
	}
	return Runtime, inGPUCalls
}

// readCalls streams what our probe recorded.
func (t *tracing) readCalls() error {
	if len(t.Totals) == 0 || t.Trace == nil {
		return nil
	}
	type call struct {
		name     nameID
		quantity quantity
		hasBytes bool
	}
	type thread struct {
		meters        [quantities]*meter
		calls, ranges *lane
	}
	calls := map[trace.NameID]call{}
	threads := map[trace.TrackID]*thread{}
	for id, total := range t.Totals {
		kind, q := kindOfClass(total.Class)
		calls[id] = call{
			t.names.ID(Name{Text: total.Name, Kind: kind}), q, total.HasBytes && (t.World != nil || !total.Class.IsMPI()),
		}
	}
	life := t.clock.extentOf(t.position, t.life)
	known := extent{life.startNS, life.startNS}
	err := t.Trace.Scan(trace.Everything, func(event *trace.Record, _ []trace.RequestEvent) {
		c, isNamed := calls[event.Name]
		if !isNamed {
			return
		}
		if threads[event.Track] == nil {
			threads[event.Track] = &thread{}
		}
		e := t.clock.extentOf(t.position, extent{event.StartNS, event.EndNS})
		own := threads[event.Track]
		known.cover(e)
		target := &own.ranges
		if c.quantity != unmeasured {
			if own.meters[c.quantity] == nil {
				own.meters[c.quantity] = t.meter(c.quantity, fmt.Sprint("#", event.Track))
				t.isUsed[c.quantity] = true
			}
			own.meters[c.quantity].add(e)
			target = &own.calls
		}
		if t.sketch == nil {
			return
		} else if *target == nil {
			*target = t.newLane(t.ownLane(event.Track, c.quantity == unmeasured))
		}
		bytes := int64(trace.None)
		if c.hasBytes {
			bytes = event.Bytes
		}
		t.draw(*target, e, c.name, bytes)
	})
	// Once calls are dropped, silence after the last that was kept does not mean that there were none.
	if t.Dropped == 0 && err == nil {
		known.cover(life)
	}
	t.addUnfinished(known)
	t.gauges[inMPI].known.cover(known)
	t.gauges[inGPUCalls].known.cover(known)
	return err
}

func (t *tracing) ownLane(thread trace.TrackID, isOfRanges bool) lane {
	title := "calls"
	if isOfRanges {
		title = "ranges"
	}
	if len(t.Threads) > 1 {
		title = fmt.Sprintf("%s, thread %d", title, thread)
	}
	return lane{title: title, isUpsideDown: true}
}

// addUnfinished shows where a rank was when it hung or died.
func (t *tracing) addUnfinished(known extent) {
	var unfinished *lane
	for i, call := range t.Unfinished {
		e := t.clock.extentOf(t.position, extent{t.LastSeenNS - call.NS, t.LastSeenNS})
		kind, q := kindOfClass(call.Class)
		if q != unmeasured {
			// It follows the finished calls of its thread, which is not recorded, so it joins the first that is free.
			t.freeMeter(q, e.startNS, fmt.Sprint("unfinished ", i)).add(e)
			t.isUsed[q] = true
			if e.startNS <= known.endNS {
				t.gauges[q].known.cover(e)
			}
		}
		if t.sketch != nil && unfinished == nil {
			unfinished = t.newLane(lane{title: "did not return"})
		}
		if t.sketch != nil {
			t.draw(unfinished, e, t.names.ID(Name{Text: call.Name, Kind: kind}), trace.None)
		}
	}
}

func (t *tracing) freeMeter(q quantity, atNS int64, otherwise string) *meter {
	for thread := range max(1, len(t.Threads)) {
		if m := t.gauges[q].meters[fmt.Sprint("#", thread)]; m != nil && m.untilNS <= atNS {
			return m
		}
	}
	return t.meter(q, otherwise)
}
