package rundir

import (
	"slices"
	"sort"

	"github.com/rankprof/rankprof/internal/trace"
)

// Waiting is measured where the timelines of all ranks overlap. But ranks cannot talk, they fill their logs at
// different times, and one may make a thousand times the calls of another. So each follows the same rule: it keeps its
// start, its latest stretch, and a window from each multiple of a period of Unix time. A window lasts until its share
// of the bytes is spent. The period is a power of two that only grows, so the starts of a rank with a longer period are
// among those of every other, and the ranks' windows overlap there whatever their lengths.

const (
	mostWindows, fewestWindows = 32, 4
	// leastWindowBytes hold some steps of most programs. A small limit has fewer windows, not shorter ones.
	leastWindowBytes = 4 << 10
	// leastWindowNS is beyond the usual difference between the clocks of two hosts.
	leastWindowNS = 20e6
	leastPeriodNS = 1 << 20
	// latestPart of the bytes go to the latest stretch.
	latestPart = 4
)

// A windowPlan is what decides which times a thinned timeline keeps.
type windowPlan struct {
	// marks are in order. Each is a time at which another markBytes of events had ended.
	marks     []int64
	markBytes int64
	life      trace.Interval
	kept      trace.Intervals // by earlier thinning
	periodNS  int64           // of that
}

// choose returns the times to keep in about so many bytes, and their period.
func (p windowPlan) choose(bytes int64) (trace.Intervals, int64) {
	marks := int(bytes / p.markBytes)
	periodNS := max(p.periodNS, leastPeriodNS)
	if len(p.marks) <= marks {
		return p.kept, periodNS
	}
	latest := trace.Interval{StartNS: p.marks[len(p.marks)-1-marks/latestPart], EndNS: trace.Always.EndNS}
	marks -= marks / latestPart
	most := min(max(bytes/leastWindowBytes, fewestWindows), mostWindows)
	for p.life.DurationNS()/periodNS >= most {
		periodNS *= 2
	}
	windows, areLong := p.windows(periodNS, latest.StartNS, marks)
	for !areLong && p.life.DurationNS()/periodNS >= fewestWindows {
		periodNS *= 2
		windows, areLong = p.windows(periodNS, latest.StartNS, marks)
	}
	return trace.Union(append(windows, latest)).Intersect(p.kept), periodNS
}

// windows shares out some marks among the windows before endNS. What a quiet one does not need goes to the others.
// It also reports whether most of them are long enough.
func (p windowPlan) windows(periodNS, endNS int64, marks int) (windows []trace.Interval, areLong bool) {
	nextNS := (p.life.StartNS/periodNS + 1) * periodNS
	for startNS := trace.Always.StartNS; startNS < endNS; {
		whole := trace.Interval{StartNS: startNS, EndNS: min(nextNS, endNS)}
		if startNS > p.life.EndNS {
			whole.EndNS = endNS // the host's clock has been set back
		}
		if parts := slices.Collect(p.kept.Within(whole)); len(parts) > 0 && parts[0].StartNS == startNS {
			windows = append(windows, parts[0])
		}
		startNS = whole.EndNS
		nextNS += periodNS
	}
	share := sort.Search(marks, func(share int) bool {
		total := 0
		for _, window := range windows {
			total += min(share+1, len(p.marksIn(window)))
		}
		return total > marks
	})
	short := 0
	for i, window := range windows {
		if inside := p.marksIn(window); len(inside) > share {
			windows[i].EndNS = inside[share] + 1
			if inside[share]-max(window.StartNS, p.life.StartNS) < leastWindowNS {
				short++
			}
		}
	}
	return windows, 2*short <= len(windows)
}

func (p windowPlan) marksIn(window trace.Interval) []int64 {
	first, _ := slices.BinarySearch(p.marks, window.StartNS)
	end, _ := slices.BinarySearch(p.marks, window.EndNS)
	return p.marks[first:end]
}
