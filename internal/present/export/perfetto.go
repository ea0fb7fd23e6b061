package export

import (
	"cmp"
	"fmt"
	"io"
	"maps"
	"slices"

	"github.com/rankprof/rankprof/internal/base/words"
	"github.com/rankprof/rankprof/internal/read/format/perfetto"
	"github.com/rankprof/rankprof/internal/trace"
)

// Perfetto writes one trace with a process for each rank, and a track for each of its threads and GPU queues.
func Perfetto(out io.Writer, source *Source) error {
	w := &traceWriter{Writer: perfetto.NewWriter(out)}
	var untimed []int
	err := source.eachTimeline(func(t *timeline) error {
		if t.Untimed || len(t.Sums) > 0 && len(t.Kernels)+len(t.Spans) == 0 {
			untimed = append(untimed, t.rank.Rank)
		}
		return w.writeRank(t)
	})
	if len(untimed) > 0 {
		source.Warn(fmt.Sprintf("the recording of %s has totals or kernels without times, which no timeline can show",
			words.Ranks(untimed)))
	}
	return cmp.Or(err, w.Flush())
}

type traceWriter struct {
	*perfetto.Writer
	*timeline
	process uint64
	// flows has the arrows that leave each span. They are numbered on from firstFlow, by the work at which they end.
	flows     map[int32][]uint64
	firstFlow uint64
}

// An item is a kernel, transfer or span, by its kind and index.
type item struct {
	*trace.Timed
	kind  trace.Kind
	index int32
}

func (i item) isWork() bool { return i.kind == trace.Kernel || i.kind == trace.Copy }

func (w *traceWriter) writeRank(t *timeline) error {
	name := fmt.Sprint("rank ", t.rank.Rank)
	if t.rank.Host != "" {
		name += " on " + t.rank.Host
	}
	w.timeline, w.process, w.flows = t, w.Process(t.rank.Rank+1, name), map[int32][]uint64{}
	type trackKey struct {
		lane        trace.TrackID
		isTransfers bool
	}
	byTrack := map[trackKey][]item{}
	names := map[trackKey]string{}
	add := func(i item) {
		key := trackKey{i.Track, i.kind == trace.Copy}
		byTrack[key] = append(byTrack[key], i)
		if names[key] == "" {
			names[key] = trackName(t.Tracks.Value(i.Track), i.kind)
		}
		if launch, isKnown := t.launches[i.Correlation]; isKnown && i.isWork() {
			w.flows[launch] = append(w.flows[launch], w.flowTo(i))
		}
	}
	for i := 0; i < len(t.Kernels) && !t.Untimed; i++ {
		add(item{&t.Kernels[i].Timed, trace.Kernel, int32(i)})
	}
	for i := range t.Transfers {
		add(item{&t.Transfers[i].Timed, trace.Copy, int32(i)})
	}
	for i := range t.Spans {
		add(item{&t.Spans[i].Timed, t.Spans[i].Kind, int32(i)})
	}
	for _, key := range slices.SortedFunc(maps.Keys(names), func(a, b trackKey) int {
		return cmp.Or(cmp.Compare(names[a], names[b]), cmp.Compare(a.lane, b.lane))
	}) {
		w.writeTrack(names[key], byTrack[key])
	}
	w.firstFlow += uint64(len(t.Kernels) + len(t.Transfers))
	counters := map[string]uint64{}
	return t.eachReading(func(r reading) {
		if counters[r.measure] == 0 {
			counters[r.measure] = w.CounterTrack(w.process, r.measure, r.unit)
		}
		w.Count(counters[r.measure], r.ns, r.value)
	})
}

func trackName(lane trace.Track, kind trace.Kind) string {
	name := "GPU"
	if lane.Device != "" && lane.Device != trace.AnyDevice {
		name += " " + lane.Device
	}
	if lane.Name != "" {
		name += " queue " + lane.Name
	}
	switch kind {
	case trace.Copy:
		return name + " copies"
	case trace.Kernel:
		return name
	default:
		return "thread " + cmp.Or(lane.Name, "?")
	}
}

func (w *traceWriter) flowTo(work item) uint64 {
	if work.kind == trace.Copy {
		return w.firstFlow + 1 + uint64(len(w.Kernels)) + uint64(work.index)
	}
	return w.firstFlow + 1 + uint64(work.index)
}

// writeTrack starts a further track of the same name for what would not nest. Perfetto shows those as one.
func (w *traceWriter) writeTrack(name string, items []item) {
	type track struct {
		id   uint64
		ends []int64 // of the open slices
	}
	closeUpTo := func(t *track, ns int64) {
		for n := len(t.ends); n > 0 && t.ends[n-1] <= ns; n-- {
			w.End(t.id, w.at(t.ends[n-1]))
			t.ends = t.ends[:n-1]
		}
	}
	slices.SortStableFunc(items, func(a, b item) int {
		return cmp.Or(cmp.Compare(a.StartNS, b.StartNS), cmp.Compare(b.EndNS, a.EndNS))
	})
	var tracks []*track
	var slice perfetto.Slice
	for _, i := range items {
		const searched = 256
		recent := tracks[max(0, len(tracks)-searched):]
		at := slices.IndexFunc(recent, func(t *track) bool {
			closeUpTo(t, i.StartNS)
			return len(t.ends) == 0 || !i.isWork() && t.ends[len(t.ends)-1] >= i.EndNS
		})
		if at < 0 {
			tracks = append(tracks, &track{id: w.Track(w.process, name)})
			recent = tracks
			at = len(tracks) - 1
		}
		w.describe(&slice, i)
		slice.Track = recent[at].id
		recent[at].ends = append(recent[at].ends, i.EndNS)
		w.Begin(&slice)
	}
	for _, t := range tracks {
		if len(t.ends) > 0 {
			closeUpTo(t, t.ends[0])
		}
	}
}

// describe uses rocprofv3's names for the notes, so that queries written for its traces fit ours.
func (w *traceWriter) describe(s *perfetto.Slice, i item) {
	*s = perfetto.Slice{
		NS: w.at(i.StartNS), Category: perfetto.Category(i.kind), Name: w.Names.Value(i.Name), Notes: s.Notes[:0],
	}
	number := func(name string, value, unknown int64) {
		if value != unknown {
			s.Notes = append(s.Notes, perfetto.Note{Name: name, Number: value})
		}
	}
	text := func(name, value string) {
		if value != "" && value != trace.AnyDevice {
			s.Notes = append(s.Notes, perfetto.Note{Name: name, Text: value})
		}
	}
	number("corr_id", int64(i.Correlation), 0)
	if !i.isWork() {
		s.Flows = w.flows[i.index]
		number("bytes", w.bytesOf(int(i.index)), trace.None)
		if w.event(int(i.index)) != nil {
			number("peer", int64(w.event(int(i.index)).Peer), trace.None)
		}
		return
	}
	if _, isKnown := w.launches[i.Correlation]; isKnown {
		s.EndsFlow = w.flowTo(i)
	}
	text("agent", w.Tracks.Value(i.Track).Device)
	text("queue", w.Tracks.Value(i.Track).Name)
	if i.kind == trace.Copy {
		number("copy_bytes", w.Transfers[i.index].Bytes, trace.None)
		return
	}
	k := &w.Kernels[i.index]
	shape := w.Shapes.Value(k.Shape)
	text("grid_size", axes(shape.Grid))
	text("workgroup_size", axes(shape.Workgroup))
	number("group_segment_size", shape.LDS, 0)
	number("private_segment_size", shape.Scratch, 0)
	number("vgpr_count", shape.VGPR, 0)
	number("accum_vgpr_count", shape.AccumVGPR, 0)
	number("sgpr_count", shape.SGPR, 0)
	if k.Message != 0 {
		text("collective", w.Messages.Value(k.Message).Operation)
		number("bytes", w.Messages.Value(k.Message).Bytes, trace.None)
	}
}

func axes(sizes [3]int64) string {
	switch {
	case sizes[0] == 0:
		return ""
	case sizes[1] == 0:
		return fmt.Sprint(sizes[0])
	}
	return fmt.Sprintf("(%d,%d,%d)", sizes[0], sizes[1], sizes[2])
}
