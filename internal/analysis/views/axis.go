package views

import (
	"github.com/rankprof/rankprof/internal/model"
	"github.com/rankprof/rankprof/internal/trace"
)

// An axis turns the times of a rank's host into times since the start of the first rank.
type axis struct {
	originNS, lengthNS int64
	clock              model.Clock
}

func axisOf(shown []*shownRank, clock model.Clock) axis {
	var whole trace.Interval
	for _, m := range shown {
		if life := m.Life(); !life.IsZero() {
			whole.Extend(axis{clock: clock}.place(m.position, life))
		}
	}
	return axis{whole.StartNS, whole.DurationNS(), clock}
}

func (a axis) place(position int, i trace.Interval) trace.Interval {
	start := a.clock.Correct(position, i.StartNS) - a.originNS
	return trace.Interval{StartNS: start, EndNS: max(start, a.clock.Correct(position, i.EndNS)-a.originNS)}
}
