package gpu

import (
	"slices"

	"github.com/rankprof/rankprof/internal/trace"
)

// maxOpen bounds the work for each record where thousands of spans overlap. The outermost are forgotten first.
const maxOpen = 256

// sweep passes through some spans in order of time, and knows those that are open.
type sweep struct {
	t     *timeline
	ahead []int32
	open  []int32 // the innermost last
}

func (t *timeline) sweep(isWanted func(*trace.Span) bool) *sweep {
	s := &sweep{t: t}
	for _, i := range t.byStart {
		if isWanted(&t.Spans[i]) {
			s.ahead = append(s.ahead, i)
		}
	}
	return s
}

func (s *sweep) closeBefore(ns int64) {
	s.open = slices.DeleteFunc(s.open, func(i int32) bool { return s.t.Spans[i].EndNS < ns })
}

func (s *sweep) push() {
	if len(s.open) == maxOpen {
		s.open = slices.Delete(s.open, 0, 1)
	}
	s.open = append(s.open, s.ahead[0])
	s.ahead = s.ahead[1:]
}

// advance moves on to a time that is no earlier than the last.
func (s *sweep) advance(ns int64) {
	s.closeBefore(ns)
	for len(s.ahead) > 0 && s.t.Spans[s.ahead[0]].StartNS <= ns {
		if s.t.Spans[s.ahead[0]].EndNS < ns {
			s.ahead = s.ahead[1:]
		} else {
			s.push()
		}
	}
}

// innermost returns the latest span around a moment of a thread, or model.None.
func (s *sweep) innermost(lane trace.TrackID, ns int64) int32 {
	s.advance(ns)
	for _, i := range slices.Backward(s.open) {
		if s.t.covers(&s.t.Spans[i], lane) {
			return i
		}
	}
	return trace.None
}

// narrowing marks what belongs to the range that was asked for.
type narrowing struct {
	records, spans []bool
	// windows has, for each device, the times from each instance's first work to its last.
	windows []stretches
}

func (t *timeline) hasRecord(index int) bool { return t.narrowed == nil || t.narrowed.records[index] }

func (t *timeline) hasSpan(index int32) bool { return t.narrowed == nil || t.narrowed.spans[index] }

// narrow keeps what the ranges, steps or operators of one name launched or called.
func (t *timeline) narrow(name string) {
	isIt := byName(t.Activity, func(other string) bool { return other == name })
	isInstance := func(s *trace.Span) bool { return isRegion(s.Kind) && isIt(s.Name) }
	n := &narrowing{
		make([]bool, len(t.Kernels)+len(t.Transfers)), make([]bool, len(t.Spans)), make([]stretches, t.devices),
	}
	instances := t.sweep(isInstance)
	t.narrowed = n
	for _, i := range t.byStart {
		s := &t.Spans[i]
		around := instances.innermost(s.Track, s.StartNS)
		n.spans[i] = isInstance(s) || around != trace.None && s.EndNS <= t.Spans[around].EndNS
	}
	type place struct{ instance, device int32 }
	extents := map[place]stretch{}
	instances = t.sweep(isInstance)
	for _, i := range t.launched {
		w := &t.work[i]
		if at := (place{instances.innermost(t.origin(w)), w.device}); at.instance != trace.None {
			extent, isKnown := extents[at]
			n.records[w.record] = true
			if !isKnown {
				extent.startNS = w.startNS
			}
			extents[at] = stretch{min(extent.startNS, w.startNS), max(extent.endNS, w.endNS)}
		}
	}
	for at, extent := range extents {
		n.windows[at.device] = append(n.windows[at.device], extent)
	}
	for device := range n.windows {
		n.windows[device] = n.windows[device].merged()
	}
}

func isRegion(kind trace.Kind) bool {
	return kind == trace.Range || kind == trace.Step || kind == trace.Operator
}
