package rundir

import (
	"math"

	"github.com/rankprof/rankprof/internal/rundir/eventcode"
	"github.com/rankprof/rankprof/internal/trace"
)

// A clock turns ticks into nanoseconds, at the rate measured over the rank's whole life.
// An event takes the origin of the state before it, which follows corrections of the host's clock.
type clock struct {
	origin
	nsPerTick float64
}

// An origin is one moment by both clocks.
type origin struct{ ticks, ns uint64 }

func (a Anchor) origin() origin { return origin{a.Ticks, a.UnixNS} }

func clockOf(anchor Anchor) clock {
	if anchor.ElapsedTicks == 0 {
		return clock{origin: anchor.origin()}
	}
	return clock{anchor.origin(), float64(anchor.ElapsedNS) / float64(anchor.ElapsedTicks)}
}

// from returns the clock with another origin, unless that is the zero value.
func (c clock) from(other origin) clock {
	if other.ns != 0 {
		c.origin = other
	}
	return c
}

func (c clock) span(ticks int64) int64 { return int64(math.Floor(float64(ticks)*c.nsPerTick + 0.5)) }

func (c clock) unixNS(ticks uint64) int64 { return int64(c.ns) + c.span(int64(ticks-c.ticks)) }

// ticksAt is for a time near the origin's.
func (c clock) ticksAt(unixNS int64) uint64 {
	return uint64(max(0, int64(c.ticks)+int64(float64(unixNS-int64(c.ns))/c.nsPerTick)))
}

// roundingNS covers the rounding of an event's start and of its duration.
const roundingNS = 2

// endsOf bounds the times at which a batch's calls end.
func (c clock) endsOf(batch eventcode.Batch) trace.Interval {
	return trace.Interval{StartNS: c.unixNS(batch.FirstEnd) - roundingNS, EndNS: c.unixNS(batch.LastEnd) + roundingNS}
}
