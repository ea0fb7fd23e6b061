package views

import (
	"math"
	"slices"
	"sort"

	"github.com/rankprof/rankprof/internal/trace"
)

// findGaps places the times of which calls are missing. The call that was running as a gap began ended within it, and
// is missing too. So all is unknown from the end of the last call before it, which would otherwise look like work.
func (t *tracing) findGaps() {
	fromNS := t.place(t.Life()).StartNS
	for _, missing := range t.Gaps() {
		gap := t.place(missing)
		t.gaps = append(t.gaps, gap)
		t.unknown = append(t.unknown, trace.Interval{StartNS: fromNS, EndNS: gap.EndNS})
		fromNS = gap.EndNS
	}
}

// noteKept is told the end of each of the probe's calls.
func (t *tracing) noteKept(endNS int64) {
	if next := sort.Search(len(t.gaps), func(i int) bool { return t.gaps[i].EndNS > endNS }); next < len(t.gaps) {
		t.unknown[next].StartNS = max(t.unknown[next].StartNS, min(endNS, t.gaps[next].StartNS))
	}
}

// fillGaps takes the cells that lack some of their calls from the rank's history, which is coarser but has no gaps.
func (t *tracing) fillGaps() {
	if len(t.History) == 0 {
		return
	}
	binNS := float64(t.axis.lengthNS) / float64(t.bins)
	life := t.Life()
	toHostNS := life.StartNS - t.place(life).StartNS
	fill := func(q quantity, bin int, ns, ofNS int64) {
		if t.cells[q] == nil {
			t.cells[q] = slices.Repeat([]byte{NotRecorded}, t.bins)
		}
		t.cells[q][bin] = percent(float64(ns), float64(ofNS))
		t.isUsed[q] = t.isUsed[q] || ns > 0
	}
	for _, g := range t.unknown {
		end := min(t.bins, int(math.Ceil(float64(g.EndNS)/binNS)))
		for bin := max(0, int(float64(g.StartNS)/binNS)); bin < end; bin++ {
			during := trace.Interval{StartNS: int64(float64(bin) * binNS), EndNS: int64(float64(bin+1) * binNS)}
			during = during.Shift(toHostNS).Clip(life)
			if during.DurationNS() > 0 {
				done := t.History.Between(during)
				fill(inMPI, bin, done.MPINS, during.DurationNS())
				fill(inGPUCalls, bin, done.GPUCallsNS, during.DurationNS())
			}
		}
	}
}
