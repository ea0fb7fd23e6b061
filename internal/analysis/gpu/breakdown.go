package gpu

import (
	"github.com/rankprof/rankprof/internal/report"
	"github.com/rankprof/rankprof/internal/summary"
	"github.com/rankprof/rankprof/internal/trace"
)

// gpuTime is nil without kernels and copies. Its split is unknown without the time of every kernel.
func (a *analyser) gpuTime(kernels []summary.KernelSums, hasCopies bool) *report.GPUTime {
	if len(kernels) == 0 && !hasCopies {
		return nil
	}
	g := &report.GPUTime{KernelTotalNS: new(int64)}
	for _, k := range kernels {
		g.KernelCount += k.Calls
		g.KernelTotalNS = plus(g.KernelTotalNS, k.TotalNS)
	}
	if !a.hasTimedWork || len(kernels) > 0 && kernels[0].Spread == nil {
		return g
	}
	o := a.occupancy
	g.SpanNS = new(o.busyNS[copying] + o.idleNS)
	g.IdleNS = new(o.idleNS)
	g.Devices = new(a.devices)
	g.IdleCauses = a.idleCauses()
	g.ComputeNS = new(o.busyNS[compute])
	g.ExposedCommNS = new(o.busyNS[communication] - o.busyNS[compute])
	g.ExposedCopyNS = new(o.busyNS[copying] - o.busyNS[communication])
	return g
}

// occupancy has, for each class, the time in which work of that class or an earlier one runs.
type occupancy struct {
	busyNS [classes]int64
	idleNS int64
	gpus   []gpuState
	idleJudge
}

type gpuState struct {
	isStarted bool
	coveredTo [classes]int64
	busyFrom  int64
}

// occupy takes work in order of starting. Within a range's windows all work counts, so that a GPU that is busy with
// something else is not called idle.
func (a *analyser) occupy(device int, own class, work trace.Interval, by *launchCall) {
	o := a.occupancy
	d := &o.gpus[device]
	if !d.isStarted {
		*d = gpuState{true, [classes]int64{work.StartNS, work.StartNS, work.StartNS}, work.StartNS}
	}
	if gap := (trace.Interval{StartNS: d.coveredTo[copying], EndNS: work.StartNS}); gap.DurationNS() > 0 {
		for part := range a.windows[device].Within(gap) {
			o.idleNS += part.DurationNS()
			o.judge(part, d.busyFrom, by)
		}
		d.busyFrom = work.StartNS
	}
	for c := own; c < classes; c++ {
		if work.EndNS > d.coveredTo[c] {
			fresh := trace.Interval{StartNS: max(work.StartNS, d.coveredTo[c]), EndNS: work.EndNS}
			for part := range a.windows[device].Within(fresh) {
				o.busyNS[c] += part.DurationNS()
			}
			d.coveredTo[c] = work.EndNS
		}
	}
}

// plus is unknown if either is.
func plus(a, b *int64) *int64 {
	if a == nil || b == nil {
		return nil
	}
	return new(*a + *b)
}
