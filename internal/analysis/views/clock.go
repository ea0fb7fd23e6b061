package views

import (
	"math"
	"time"

	"github.com/rankprof/rankprof/internal/analysis/clocks"
	"github.com/rankprof/rankprof/internal/base/parallel"
	"github.com/rankprof/rankprof/internal/base/scalar"
	"github.com/rankprof/rankprof/internal/model"
	"github.com/rankprof/rankprof/internal/report"
	"github.com/rankprof/rankprof/internal/trace"
)

// An extent is a stretch of time. It is empty if it ends before it starts.
type extent struct{ startNS, endNS int64 }

var nowhere = extent{math.MaxInt64, math.MinInt64}

func (e extent) isEmpty() bool { return e.endNS < e.startNS }

func (e *extent) cover(other extent) {
	e.startNS = min(e.startNS, other.startNS)
	e.endNS = max(e.endNS, other.endNS)
}

// placement says where a rank lies in time.
type placement struct {
	life extent // by the rank's host, after shiftNS
	// shiftNS is added to the times of a profiler whose clock cannot be placed.
	shiftNS int64
	// isMoved is set if that shift is a guess.
	isMoved bool
}

// clock turns the times of a rank's host into times since the start of the first rank.
type clock struct {
	originNS, lengthNS int64
	alignment          *clocks.Alignment // nil if all hosts are taken to agree
}

// alignment is the one that the report's critical path rests on.
func alignment(run *model.Run, rep *report.Report) *clocks.Alignment {
	if rep.Clocks == nil {
		return nil
	}
	return clocks.Align(run.Ranks)
}

func (c clock) at(position int, unixNS int64) int64 {
	if c.alignment != nil {
		unixNS = c.alignment.Correct(position, unixNS)
	}
	return unixNS - c.originNS
}

func (c clock) extentOf(position int, e extent) extent {
	if e.isEmpty() {
		return nowhere
	}
	start := c.at(position, e.startNS)
	return extent{start, max(start, c.at(position, e.endNS))}
}

// unrelatedClocks is the distance from which two ranks' records are taken to be on different hosts' boot clocks.
const unrelatedClocks = int64(10 * time.Second)

// place finds each rank's life. Other tools do not state it, so their records are read for it.
func place(members []*member, alignment *clocks.Alignment) clock {
	isUnplaced := make([]bool, len(members))
	parallel.Each(len(members), func(i int) {
		m := members[i]
		m.life = nowhere
		if m.LastSeenNS > 0 {
			m.life = extent{m.LastSeenNS - m.WallNS, m.LastSeenNS}
		} else if activity, err := m.activity(); err == nil && activity != nil && !windowOf(activity).isEmpty() {
			window := windowOf(activity)
			offset := scalar.OrZero(activity.UnixOffsetNS)
			m.life = extent{window.startNS + offset, window.endNS + offset}
			isUnplaced[i] = activity.UnixOffsetNS == nil
		}
	})
	c := clock{alignment: alignment}
	whole := nowhere
	for i, m := range members {
		if isUnplaced[i] && !whole.isEmpty() &&
			max(m.life.startNS-whole.endNS, whole.startNS-m.life.endNS) > unrelatedClocks {
			m.shiftNS = whole.startNS - m.life.startNS
			m.isMoved = true
			m.life = extent{whole.startNS, m.life.endNS + m.shiftNS}
		}
		whole.cover(c.extentOf(m.position, m.life))
	}
	if !whole.isEmpty() {
		c.originNS = whole.startNS
		c.lengthNS = whole.endNS - whole.startNS
	}
	return c
}

// activity is nil if no profiler recorded the rank.
func (m *member) activity() (*trace.Activity, error) {
	if m.Profile == nil || len(m.Profile.Passes) == 0 {
		return nil, nil
	}
	return m.Profile.Passes[0].Read(nil)
}

// offsetOf returns what turns a profiler's times into those of the rank's host.
func (m *member) offsetOf(activity *trace.Activity) int64 {
	if activity.UnixOffsetNS != nil {
		return *activity.UnixOffsetNS
	}
	if window := windowOf(activity); m.LastSeenNS > 0 && !window.isEmpty() {
		m.shiftNS = m.life.startNS - window.startNS
		m.isMoved = true
	}
	return m.shiftNS
}

func windowOf(activity *trace.Activity) extent {
	window := nowhere
	eachRecord(activity, func(r record) { window.cover(extent{r.StartNS, r.EndNS}) })
	return window
}
