package gpu

import (
	"cmp"
	"slices"
	"strings"

	"github.com/rankprof/rankprof/internal/model"
	"github.com/rankprof/rankprof/internal/report"
	"github.com/rankprof/rankprof/internal/trace"
	"github.com/rankprof/rankprof/internal/trace/kernelname"
)

// timeline indexes an activity, which it leaves unchanged.
type timeline struct {
	*trace.Activity
	// work has the timed kernels and transfers, in order of starting.
	work []work
	// byStart has the indexes of the spans, the enclosing before the enclosed.
	byStart []int32
	// launched has the indexes of work in the order in which it was launched.
	launched    []int32
	devices     int
	isLinked    bool
	launchCalls int64
	hasKind     [trace.Copy + 1]bool
	threads     []thread // by lane
	mainThread  trace.TrackID
	narrowed    *narrowing
}

type class uint8

// Each class is exposed where none before it runs.
const (
	compute class = iota
	communication
	copying
	classes
)

type work struct {
	startNS, endNS int64
	record         int32 // an index of Kernels; beyond those, of Transfers
	launch         int32 // an index of Spans, or model.None
	device         int32
	class          class
}

type thread struct {
	launches, isAutograd bool
	rangeNS              int64
}

func classOf(kind report.KernelKind) class {
	return class(slices.Index([]report.KernelKind{report.ComputeKernel, report.CommunicationKernel, report.CopyKernel},
		kind))
}

// byName derives a value from a name once, however many records have the name.
func byName[T any](a *trace.Activity, derive func(name string) T) func(trace.NameID) T {
	values := make([]T, a.Names.Len())
	known := make([]bool, a.Names.Len())
	return func(id trace.NameID) T {
		if !known[id] {
			values[id] = derive(a.Names.Value(id))
			known[id] = true
		}
		return values[id]
	}
}

func isLaunchCall(name string) bool {
	return strings.Contains(name, "Launch") && !strings.HasSuffix(name, "LaunchHostFunc")
}

func newTimeline(a *trace.Activity) *timeline {
	t := &timeline{Activity: a, threads: make([]thread, a.Tracks.Len())}
	t.hasKind[trace.Kernel] = len(a.Kernels) > 0
	t.hasKind[trace.Copy] = len(a.Transfers) > 0
	t.indexSpans()
	t.indexWork(model.Launches(a))
	return t
}

func (t *timeline) indexSpans() {
	isLaunch := byName(t.Activity, isLaunchCall)
	isAutograd := byName(t.Activity, func(name string) bool { return strings.HasPrefix(name, "autograd::engine") })
	t.byStart = make([]int32, len(t.Spans))
	for i := range t.Spans {
		s := &t.Spans[i]
		thread := &t.threads[t.Spans[i].Track]
		t.byStart[i] = int32(i)
		t.hasKind[s.Kind] = true
		switch {
		case s.Kind == trace.HIP && isLaunch(s.Name):
			t.launchCalls++
			thread.launches = true
		case s.Kind == trace.Operator && isAutograd(s.Name):
			thread.isAutograd = true
		case s.Kind == trace.Range, s.Kind == trace.Step:
			thread.rangeNS += s.DurationNS()
		}
	}
	slices.SortFunc(t.byStart, func(a, b int32) int {
		if x, y := &t.Spans[a], &t.Spans[b]; x.StartNS != y.StartNS {
			return cmp.Compare(x.StartNS, y.StartNS)
		}
		return cmp.Or(cmp.Compare(t.Spans[b].EndNS, t.Spans[a].EndNS), cmp.Compare(a, b))
	})
}

func (t *timeline) indexWork(launches map[uint64]int32) {
	devices := t.numberDevices()
	classFor := byName(t.Activity, func(name string) class { return classOf(kernelname.Kind(name)) })
	t.work = make([]work, 0, len(t.Kernels)+len(t.Transfers))
	add := func(record *trace.Timed, index int, c class) {
		launch, isKnown := launches[record.Correlation]
		if isKnown {
			t.isLinked = true
			t.threads[t.Spans[launch].Track].launches = true
		} else {
			launch = trace.None
		}
		t.work = append(t.work, work{record.StartNS, record.EndNS, int32(index), launch, devices[record.Track], c})
	}
	for i := 0; i < len(t.Kernels) && !t.Untimed; i++ {
		add(&t.Kernels[i].Timed, i, classFor(t.Kernels[i].Name))
	}
	for i := range t.Transfers {
		if transfer := &t.Transfers[i].Timed; t.Names.Value(transfer.Name) == trace.Fill {
			add(transfer, len(t.Kernels)+i, compute)
		} else {
			add(transfer, len(t.Kernels)+i, copying)
		}
	}
	slices.SortFunc(t.work, func(a, b work) int {
		if a.startNS != b.startNS {
			return cmp.Compare(a.startNS, b.startNS)
		}
		return cmp.Compare(a.record, b.record)
	})
	if len(t.Spans) > 0 {
		t.orderLaunches()
	}
}

// numberDevices gives each lane's device a number. Work that names no device goes to the first that runs kernels.
func (t *timeline) numberDevices() []int32 {
	numbers := make([]int32, t.Tracks.Len())
	byDevice := map[string]int32{}
	seen := make([]bool, t.Tracks.Len())
	note := func(lane trace.TrackID) {
		device := t.Tracks.Value(lane).Device
		seen[lane] = true
		if device == "" || device == trace.AnyDevice {
			return
		}
		if _, isKnown := byDevice[device]; !isKnown {
			byDevice[device] = int32(len(byDevice))
		}
		numbers[lane] = byDevice[device]
	}
	for i := range t.Kernels {
		if !seen[t.Kernels[i].Track] {
			note(t.Kernels[i].Track)
		}
	}
	for i := range t.Transfers {
		note(t.Transfers[i].Track)
	}
	t.devices = max(1, len(byDevice))
	return numbers
}

// anyThread stands for the thread that launched work, where that is not recorded.
const anyThread = ^trace.TrackID(0)

// origin is where and when work was launched. In a recording without links, its own start stands in.
func (t *timeline) origin(w *work) (lane trace.TrackID, ns int64) {
	if w.launch == trace.None {
		return anyThread, w.startNS
	}
	return t.Spans[w.launch].Track, t.Spans[w.launch].StartNS
}

func (t *timeline) orderLaunches() {
	for i := range t.work {
		if !t.isLinked || t.work[i].launch != trace.None {
			t.launched = append(t.launched, int32(i))
		}
	}
	slices.SortStableFunc(t.launched, func(a, b int32) int {
		_, x := t.origin(&t.work[a])
		_, y := t.origin(&t.work[b])
		return cmp.Compare(x, y)
	})
	for lane, thread := range t.threads {
		if thread.rangeNS > t.threads[t.mainThread].rangeNS {
			t.mainThread = trace.TrackID(lane)
		}
	}
}

// covers reports whether what a thread does while a span is open belongs to that span. Beside its own thread's,
// a step has every thread's, and a range of the main thread has that of helpers, such as autograd's.
func (t *timeline) covers(s *trace.Span, lane trace.TrackID) bool {
	switch {
	case s.Track == lane, s.Kind == trace.Step:
		return true
	case s.Kind != trace.Range:
		return false
	}
	return lane == anyThread || s.Track == t.mainThread && (t.threads[lane].isAutograd || t.threads[lane].rangeNS == 0)
}
