package model

import (
	"fmt"
	"maps"
	"slices"

	"github.com/rankprof/rankprof/internal/trace"
)

// Launches finds the call that has each correlation id, as an index of Spans. HIP's wins over those that it makes or
// serves.
func Launches(a *trace.Activity) map[uint64]int32 {
	launches := map[uint64]int32{}
	for i := range a.Spans {
		s := &a.Spans[i]
		if s.Correlation == 0 || s.Kind != trace.HIP && s.Kind != trace.HSA && s.Kind != trace.RCCL {
			continue
		}
		if earlier, isKnown := launches[s.Correlation]; !isKnown ||
			s.Kind == trace.HIP && a.Spans[earlier].Kind != trace.HIP {
			launches[s.Correlation] = int32(i)
		}
	}
	return launches
}

// WithCalls returns a profiler's activity joined by the calls that we recorded of the rank, on the profiler's clock.
// Kinds of call that the profiler has itself are left out, and all are if its clock cannot be placed.
// taken is told of each event that becomes a span.
func (r *Rank) WithCalls(a *trace.Activity, taken func(*trace.Record)) (*trace.Activity, error) {
	if r.Trace == nil || a.UnixOffsetNS == nil {
		return a, nil
	}
	var hasKind [trace.Copy + 1]bool
	hasRange := map[string]bool{}
	for i := range a.Spans {
		hasKind[a.Spans[i].Kind] = true
		if a.Spans[i].Kind == trace.Range {
			hasRange[a.Names.Value(a.Spans[i].Name)] = true
		}
	}
	joined := *a
	joined.Spans = slices.Clip(a.Spans)
	joined.Names = a.Names.Clone()
	joined.Tracks = a.Tracks.Clone()
	spans := map[trace.NameID]trace.Span{}
	lanes := map[trace.TrackID]trace.TrackID{}
	for _, id := range slices.Sorted(maps.Keys(r.Totals)) {
		total := r.Totals[id]
		if kind := total.Class.Kind(); kind == trace.Range && !hasRange[total.Name] ||
			kind != trace.Function && !hasKind[kind] {
			spans[id] = trace.Span{Timed: trace.Timed{Name: joined.Names.ID(total.Name)}, Kind: kind}
		}
	}
	err := r.Trace.Scan(trace.Everything, func(e *trace.Record, _ []trace.RequestEvent) {
		if s, isWanted := spans[e.Name]; isWanted {
			if lanes[e.Track] == 0 {
				lanes[e.Track] = joined.Tracks.ID(trace.Track{Name: fmt.Sprintf("#%d", e.Track)})
			}
			s.StartNS = e.StartNS - *a.UnixOffsetNS
			s.Track = lanes[e.Track]
			s.EndNS = s.StartNS + e.DurationNS()
			joined.Spans = append(joined.Spans, s)
			taken(e)
		}
	})
	return &joined, err
}
