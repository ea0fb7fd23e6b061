package recorder

import (
	"math"
	"time"

	"golang.org/x/sys/unix"

	"github.com/rankprof/rankprof/internal/model"
)

type moment struct {
	time  time.Time
	ticks uint64
}

// now reads both clocks, and keeps the attempt in which the least time passed between them.
func (r *recorder) now() moment {
	if r.memory == nil {
		now := time.Now()
		return moment{now, uint64(now.UnixNano())}
	}
	var best moment
	shortest := ^uint64(0)
	for range 3 {
		before := r.memory.Ticks()
		now := time.Now()
		after := r.memory.Ticks()
		if gap := after - before; gap <= shortest {
			best = moment{now, before + gap/2}
			shortest = gap
		}
	}
	return best
}

// readClocks relates the clocks of AMD's profilers to the one of our own events.
func readClocks() *model.Clocks {
	return &model.Clocks{BootOffsetNS: offsetOf(unix.CLOCK_BOOTTIME), MonotonicOffsetNS: offsetOf(unix.CLOCK_MONOTONIC)}
}

func offsetOf(clock int32) (offset int64) {
	shortest := int64(math.MaxInt64)
	for range 5 {
		var before, wall, after unix.Timespec
		_ = unix.ClockGettime(clock, &before)
		_ = unix.ClockGettime(unix.CLOCK_REALTIME, &wall)
		_ = unix.ClockGettime(clock, &after)
		if gap := after.Nano() - before.Nano(); gap < shortest {
			offset = wall.Nano() - before.Nano() - gap/2
			shortest = gap
		}
	}
	return offset
}
