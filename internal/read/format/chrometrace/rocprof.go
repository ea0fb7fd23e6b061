package chrometrace

import (
	"cmp"
	"slices"
	"strconv"
	"strings"

	"github.com/rankprof/rankprof/internal/read/format"
	"github.com/rankprof/rankprof/internal/trace"
)

// rocprofTrace gathers rocprof's results.json. Its pids are made up, one for each kind of record, and
// its times are microseconds; the real pid and nanoseconds are among the arguments.
type rocprofTrace struct {
	seen     bool
	file     *format.File
	sections map[string]string
	// Flows link a call to its work, but give only the microsecond and the lane of each end.
	flowStarts map[int64]moment
	flowEnds   map[moment]int64
	work       []linkedWork
	callBytes  map[callAt]int64
}

type moment struct {
	lane string
	us   int64
}

type callAt struct {
	process *format.Process
	index   int
}

type linkedWork struct {
	process    *format.Process
	index      int
	isTransfer bool
	at         moment
}

func newRocprofTrace() rocprofTrace {
	return rocprofTrace{
		file: &format.File{Tool: "rocprof", Layout: "JSON"}, sections: map[string]string{},
		flowStarts: map[int64]moment{}, flowEnds: map[moment]int64{}, callBytes: map[callAt]int64{},
	}
}

func isSection(name string) bool {
	_, err := strconv.Atoi(strings.TrimPrefix(strings.TrimPrefix(name, "GPU"), " Barriers"))
	return strings.HasPrefix(name, "GPU") && err == nil ||
		slices.Contains([]string{"COPY", "CPU HIP API", "CPU HSA API", "Markers and Ranges"}, name)
}

// take reports whether the event is rocprof's.
func (t *rocprofTrace) take(e *event) bool {
	switch {
	case e.phase == 'M' && string(e.name) == "process_name" && isSection(string(e.label)):
		t.seen = true
		t.sections[string(e.pid)] = string(e.label)
	case !t.seen:
		return false
	case e.phase == 's':
		t.flowStarts[e.id] = moment{string(e.tid), e.startNS / 1000}
	case e.phase == 't' || e.phase == 'f':
		t.flowEnds[moment{string(e.pid), e.startNS / 1000}] = e.id
	case e.phase == 'X':
		t.takeRecord(e)
	}
	return true
}

func (t *rocprofTrace) takeRecord(e *event) {
	interval := trace.Timed{StartNS: e.beginNS, EndNS: e.endNS}
	if e.beginNS == 0 && e.durNS >= 0 {
		interval.StartNS = e.startNS
		interval.EndNS = e.startNS + e.durNS
	}
	if !format.IsStamped(interval.StartNS, interval.EndNS) {
		t.file.Skip(format.BadTimes, 1)
		return
	}
	p := t.file.Process(e.realPID)
	name := string(e.name)
	section := t.sections[string(e.pid)]
	if e.realPID == 0 {
		p = t.file.Processes[0]
	}
	device, onGPU := strings.CutPrefix(section, "GPU")
	if !onGPU && section != "COPY" {
		interval.Name, interval.Track = p.Names.ID(name), p.Tracks.ID(trace.Track{Name: string(e.tid)})
		if bytes := format.BytesInCall(name, e.callText); bytes != trace.None {
			t.callBytes[callAt{p, len(p.Spans)}] = bytes
		}
		p.AddSpan(interval, format.KindOfDomain(section))
		return
	}
	lane := trace.Track{Device: cmp.Or(string(e.device), trace.AnyDevice)}
	at := moment{string(e.pid), interval.StartNS / 1000}
	switch operation := format.OperationNamed(name); {
	case operation == format.OpBarrier, strings.HasPrefix(device, " Barriers"):
	case operation == format.OpTransfer, !onGPU:
		interval.Name = p.Names.ID(format.Direction(name))
		interval.Track = p.Tracks.ID(lane)
		t.work = append(t.work, linkedWork{p, len(p.Transfers), true, at})
		p.Transfers = append(p.Transfers, trace.Transfer{Timed: interval, Bytes: trace.None})
	default:
		interval.Name, interval.Track = p.Names.ID(cmp.Or(name, format.Unnamed)), p.Tracks.ID(trace.Track{
			Device: cmp.Or(string(e.device), device), Name: string(e.stream),
		})
		t.work = append(t.work, linkedWork{p, len(p.Kernels), false, at})
		p.Kernels = append(p.Kernels, trace.Dispatch{Timed: interval, Shape: p.Shapes.ID(e.shape)})
	}
}

func (t *rocprofTrace) finish() *format.File {
	if len(t.file.Processes) == 0 {
		t.file.Process(0)
	}
	t.link()
	for _, p := range t.file.Processes {
		p.Clock = format.BootClock
		p.SettleRocprofCopies()
	}
	return t.file
}

// link finds the call behind each flow. A flow starts at the call's end, or for a call that blocks, at its work's
// start.
func (t *rocprofTrace) link() {
	calls := map[*format.Process]map[string][]int{}
	for _, p := range t.file.Processes {
		calls[p] = launchingCalls(p)
	}
	for _, w := range t.work {
		flow, hasEnd := t.flowEnds[w.at]
		from, hasStart := t.flowStarts[flow]
		p := w.process
		onThread := calls[w.process][from.lane]
		i, _ := slices.BinarySearchFunc(onThread, from.us, func(span int, us int64) int {
			return cmp.Compare(p.Spans[span].EndNS/1000, us)
		})
		if !hasEnd || !hasStart || i == len(onThread) || p.Spans[onThread[i]].StartNS/1000 > from.us {
			continue
		}
		correlation := uint64(onThread[i] + 1)
		p.Spans[onThread[i]].Correlation = correlation
		if !w.isTransfer {
			p.Kernels[w.index].Correlation = correlation
		} else if p.Transfers[w.index].Correlation = correlation; t.callBytes[callAt{p, onThread[i]}] > 0 {
			p.Transfers[w.index].Bytes = t.callBytes[callAt{p, onThread[i]}]
		}
	}
}

// launchingCalls lists each thread's calls that start work on the GPU, by their ends.
func launchingCalls(p *format.Process) map[string][]int {
	byThread := map[string][]int{}
	for i, span := range p.Spans {
		name := p.Names.Value(span.Name)
		if span.Kind == trace.HIP &&
			(strings.Contains(name, "Launch") || strings.Contains(name, "Memcpy") || strings.Contains(name, "Memset")) {
			thread := p.Tracks.Value(span.Track).Name
			byThread[thread] = append(byThread[thread], i)
		}
	}
	for _, spans := range byThread {
		slices.SortFunc(spans, func(a, b int) int { return cmp.Compare(p.Spans[a].EndNS, p.Spans[b].EndNS) })
	}
	return byThread
}
