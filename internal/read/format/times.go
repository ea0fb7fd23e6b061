package format

import (
	"iter"
	"math"
	"slices"
	"time"

	"github.com/rankprof/rankprof/internal/model"
)

const (
	firstSecondNS = int64(time.Second)
	minuteNS      = int64(time.Minute)
	dayNS         = 24 * int64(time.Hour)
)

// Settle ends the reading of a file's records, among which those without times have StartNS and EndNS 0.
// It skips those, and those with absurd times. If no kernel of a process has times, they all stay and are untimed.
func (f *File) Settle() {
	for _, p := range f.Processes {
		kernels := IntervalsOf(p.Kernels, func(k *model.Kernel) *model.Interval { return &k.Interval })
		transfers := IntervalsOf(p.Transfers, func(t *model.Transfer) *model.Interval { return &t.Interval })
		spans := IntervalsOf(p.Spans, func(s *model.Span) *model.Interval { return &s.Interval })
		hadTimes := slices.ContainsFunc(p.Kernels, func(k model.Kernel) bool { return k.EndNS != 0 })
		ClearAbsurdTimes(f.StartsAtZero, kernels, transfers, spans)

		count := len(p.Transfers) + len(p.Spans)
		p.Transfers = slices.DeleteFunc(p.Transfers, func(t model.Transfer) bool { return t.EndNS == 0 })
		p.Spans = slices.DeleteFunc(p.Spans, func(s model.Span) bool { return s.EndNS == 0 })
		f.Skip(BadTimes, count-len(p.Transfers)-len(p.Spans))
		f.Skip(BadTimes, p.settleKernels())
		const untimed = "has no usable timestamp on any kernel, so their times are unknown"
		if hadTimes && p.Untimed && !slices.Contains(f.Problems, untimed) {
			f.Problems = append(f.Problems, untimed)
		}
	}
}

// Intervals are the records of one kind.
type Intervals = iter.Seq[*model.Interval]

// IntervalsOf goes through the intervals of some records.
func IntervalsOf[Record any](records []Record, interval func(*Record) *model.Interval) Intervals {
	return func(yield func(*model.Interval) bool) {
		for i := 0; i < len(records) && yield(interval(&records[i])); i++ {
		}
	}
}

// ClearAbsurdTimes sets to 0 the times that cannot belong to the same process as the others.
//
// One such time makes a run of seconds look like years of idleness. But a process may really pause for hours, so
// only two cases count. A few records are days away from all others, as when a timestamp has lost or gained a
// digit. Or records lie in the clock's first second and the others long after, as when a clock was never read.
// Records that all lie within a minute, as most do, take one pass and no memory.
func ClearAbsurdTimes(clockStartsAtZero bool, kinds ...Intervals) {
	all := extentOf(kinds, func(*model.Interval) bool { return true })
	if all.lastNS-all.firstNS < minuteNS {
		return
	}
	if all.lastNS-all.firstNS > dayNS {
		clearDaysAway(kinds, all.count)
	}
	if !clockStartsAtZero && all.firstNS < firstSecondNS {
		clearFirstSecond(kinds)
	}
}

// An extent is the number of some timed records, and the time from the first start to the last end.
type extent struct {
	count           int
	firstNS, lastNS int64
}

func extentOf(kinds []Intervals, counts func(*model.Interval) bool) extent {
	e := extent{firstNS: math.MaxInt64}
	eachTimed(kinds, func(record *model.Interval) {
		if counts(record) {
			e.count++
			e.firstNS = min(e.firstNS, record.StartNS)
			e.lastNS = max(e.lastNS, record.EndNS)
		}
	})
	return e
}

func eachTimed(kinds []Intervals, visit func(*model.Interval)) {
	for _, records := range kinds {
		for record := range records {
			if record.EndNS != 0 {
				visit(record)
			}
		}
	}
}

func clearTimes(kinds []Intervals, isAbsurd func(*model.Interval) bool) {
	eachTimed(kinds, func(record *model.Interval) {
		if isAbsurd(record) {
			record.StartNS = 0
			record.EndNS = 0
		}
	})
}

// clearDaysAway takes the consecutive days with the most timestamps for the time of the process.
func clearDaysAway(kinds []Intervals, count int) {
	stampsByDay := map[int64]int{}
	eachTimed(kinds, func(record *model.Interval) {
		stampsByDay[record.StartNS/dayNS]++
		stampsByDay[record.EndNS/dayNS]++
	})
	for firstDay := range stampsByDay {
		if stampsByDay[firstDay-1] > 0 {
			continue
		}
		stamps := 0
		endDay := firstDay
		for ; stampsByDay[endDay] > 0; endDay++ {
			stamps += stampsByDay[endDay]
		}
		// Each record has two, so these days have more than half of them.
		if stamps > count {
			clearFew(kinds, count, func(record *model.Interval) bool {
				return record.StartNS/dayNS < firstDay || record.EndNS/dayNS >= endDay
			})
		}
	}
}

// clearFew leaves a kind alone if all its records are away: the GPU's may be on another clock than the host's.
func clearFew(kinds []Intervals, count int, isAway func(*model.Interval) bool) {
	isDoubtful := func(record *model.Interval) bool { return isAway(record) && !isInFirstSecond(record) }
	if extentOf(kinds, isDoubtful).count > max(1, count/10) {
		return
	}
	for kind := range slices.Chunk(kinds, 1) {
		near := extentOf(kind, func(record *model.Interval) bool { return !isAway(record) })
		if near.count > 0 || extentOf(kind, isAway).count == 1 {
			clearTimes(kind, isAway)
		}
	}
}

func isInFirstSecond(record *model.Interval) bool { return record.StartNS < firstSecondNS }

// clearFirstSecond acts if the silence after the first second lasts a minute, and longer than all that follows.
// Where most records are in that second, they are the process's own, unless they start at 0 exactly.
func clearFirstSecond(kinds []Intervals) {
	isEarly := isInFirstSecond
	later := extentOf(kinds, func(record *model.Interval) bool { return !isEarly(record) })
	if later.count == 0 || later.firstNS < max(minuteNS, later.lastNS-later.firstNS) {
		return
	}
	if extentOf(kinds, isEarly).count > later.count {
		isEarly = func(record *model.Interval) bool { return record.StartNS == 0 }
	}
	clearTimes(kinds, isEarly)
}
