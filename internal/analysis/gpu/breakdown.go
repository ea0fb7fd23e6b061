package gpu

import (
	"github.com/rankprof/rankprof/internal/report"
	"github.com/rankprof/rankprof/internal/summary"
)

// gpuTime is nil without kernels and copies. Its split is unknown without the time of every kernel.
func (t *timeline) gpuTime(kernels []summary.KernelSums, hasCopies bool) *report.GPUTime {
	if len(kernels) == 0 && !hasCopies {
		return nil
	}
	g := &report.GPUTime{KernelTotalNS: new(int64)}
	for _, k := range kernels {
		g.KernelCount += k.Calls
		g.KernelTotalNS = plus(g.KernelTotalNS, k.TotalNS)
	}
	if len(t.work) == 0 || len(kernels) > 0 && kernels[0].Spread == nil {
		return g
	}
	idle := t.newIdleJudge()
	busy, idleNS := t.occupancy(idle)
	g.SpanNS = new(busy[copying] + idleNS)
	g.IdleNS = &idleNS
	g.Devices = &t.devices
	g.IdleCauses = idle.finish()
	g.ComputeNS = &busy[compute]
	g.ExposedCommNS = new(busy[communication] - busy[compute])
	g.ExposedCopyNS = new(busy[copying] - busy[communication])
	return g
}

// occupancy gives, for each class, the time in which work of that class or an earlier one runs.
func (t *timeline) occupancy(idle *idleJudge) (busy [classes]int64, idleNS int64) {
	type device struct {
		isStarted bool
		coveredTo [classes]int64
		busyFrom  int64
	}
	devices := make([]device, t.devices)
	for i := range t.work {
		w := &t.work[i]
		d := &devices[w.device]
		if !d.isStarted {
			*d = device{true, [classes]int64{w.startNS, w.startNS, w.startNS}, w.startNS}
		}
		if gap := (stretch{d.coveredTo[copying], w.startNS}); gap.endNS > gap.startNS {
			idleNS += t.eachCounted(w.device, gap, func(part stretch) { idle.judge(part, d.busyFrom, w) })
			d.busyFrom = w.startNS
		}
		for c := w.class; c < classes; c++ {
			if w.endNS > d.coveredTo[c] {
				busy[c] += t.eachCounted(w.device, stretch{max(w.startNS, d.coveredTo[c]), w.endNS}, func(stretch) {})
				d.coveredTo[c] = w.endNS
			}
		}
	}
	return busy, idleNS
}

// eachCounted visits the parts of a stretch that the report covers, and sums them. Within a range's windows
// all work counts, so that a GPU that is busy with something else is not called idle.
func (t *timeline) eachCounted(device int32, s stretch, visit func(stretch)) (ns int64) {
	if t.narrowed == nil {
		visit(s)
		return s.endNS - s.startNS
	}
	for part := range t.narrowed.windows[device].within(s) {
		visit(part)
		ns += part.endNS - part.startNS
	}
	return ns
}

// plus is unknown if either is.
func plus(a, b *int64) *int64 {
	if a == nil || b == nil {
		return nil
	}
	return new(*a + *b)
}
