package model

import (
	"fmt"
	"maps"
	"slices"
)

// Launches finds the call that has each correlation id, as an index of Spans. HIP's wins over those that it makes or
// serves.
func (a *Activity) Launches() map[uint64]int32 {
	launches := map[uint64]int32{}
	for i := range a.Spans {
		s := &a.Spans[i]
		if s.Correlation == 0 || s.Kind != SpanHIP && s.Kind != SpanHSA && s.Kind != SpanRCCL {
			continue
		}
		if earlier, isKnown := launches[s.Correlation]; !isKnown || s.Kind == SpanHIP && a.Spans[earlier].Kind != SpanHIP {
			launches[s.Correlation] = int32(i)
		}
	}
	return launches
}

// SpanKind is the kind of span for a call of this class.
func (c Class) SpanKind() SpanKind {
	switch {
	case c.IsMPI():
		return SpanMPI
	case c == ClassHIP:
		return SpanHIP
	case c == ClassRCCL:
		return SpanRCCL
	case c == ClassRange:
		return SpanRange
	}
	return SpanFunction
}

func (t *Table[ID, Value]) clone() Table[ID, Value] {
	return Table[ID, Value]{slices.Clone(t.values), maps.Clone(t.ids), t.latest}
}

// WithCalls returns a profiler's activity joined by the calls that we recorded of the rank, on the profiler's clock.
// Kinds of call that the profiler has itself are left out, and all are if its clock cannot be placed.
// taken is told of each event that becomes a span.
func (r *Rank) WithCalls(a *Activity, taken func(*Event)) (*Activity, error) {
	if len(r.Totals) == 0 || a.UnixOffsetNS == nil {
		return a, nil
	}
	var hasKind [SumTransfer + 1]bool
	hasRange := map[string]bool{}
	for i := range a.Spans {
		hasKind[a.Spans[i].Kind] = true
		if a.Spans[i].Kind == SpanRange {
			hasRange[a.Names.Value(a.Spans[i].Name)] = true
		}
	}
	joined := *a
	joined.Spans = slices.Clip(a.Spans)
	joined.Names = a.Names.clone()
	joined.Lanes = a.Lanes.clone()
	spans := map[CallID]Span{}
	lanes := map[uint16]LaneID{}
	for _, id := range slices.Sorted(maps.Keys(r.Totals)) {
		total := r.Totals[id]
		if kind := total.Class.SpanKind(); kind == SpanRange && !hasRange[total.Name] ||
			kind != SpanFunction && !hasKind[kind] {
			spans[id] = Span{Interval: Interval{Name: joined.Names.ID(total.Name)}, Kind: kind}
		}
	}
	err := r.Events(func(e *Event) {
		if s, isWanted := spans[e.Call]; isWanted {
			if lanes[e.Thread] == 0 {
				lanes[e.Thread] = joined.Lanes.ID(Lane{Name: fmt.Sprintf("#%d", e.Thread)})
			}
			s.StartNS = e.StartNS - *a.UnixOffsetNS
			s.Lane = lanes[e.Thread]
			s.EndNS = s.StartNS + e.DurationNS
			joined.Spans = append(joined.Spans, s)
			taken(e)
		}
	})
	return &joined, err
}
