package compare

import (
	"cmp"
	"fmt"
	"maps"
	"slices"

	"github.com/rankprof/rankprof/internal/finding"
	"github.com/rankprof/rankprof/internal/words"
)

// shortfalls lists the parts of BASE's work that NEW does not show.
//
// A job that crashes or is cut short often leaves files that look whole: a log that ends between two
// tests, a table that ends between two rows, one file fewer. What is left is no slower, so a gate would
// pass. Only BASE tells what is absent. Whatever NEW has in addition is never held against it.
func shortfalls(base, next *Run, limit float64) []string {
	reasons := lackingMeasurements(base, next)
	add := func(format string, args ...any) { reasons = append(reasons, fmt.Sprintf(format, args...)) }
	// A launcher's word for the job's size shows that a smaller job was meant.
	if len(base.benchmark) == 0 && next.outline.Ranks < base.outline.Ranks && !next.knowsSize {
		add("NEW has the files of %s, and BASE of %d", words.Count(next.outline.Ranks, "rank"), base.outline.Ranks)
	}
	if base.has(workTime) && !next.has(workTime) && next.knowsExits {
		add("BASE called MPI_Init, and NEW was not seen to")
	}
	switch {
	case base.has(kernelTime) && !next.has(kernelTime):
		add("NEW has no timed kernels, so the GPU's work is not judged")
	case next.ranksWithKernels < base.ranksWithKernels && next.emptyRanks() > base.emptyRanks():
		add("NEW has kernels on %s, and BASE on %d", words.Count(next.ranksWithKernels, "rank"), base.ranksWithKernels)
	case !next.knowsExits && base.outline.Ranks == next.outline.Ranks && endsEarly(base, next, limit):
		add("NEW may be cut short: it has the same kernels as BASE, but %s dispatches instead of %s",
			Count(countOf(next.entries[kernels])), Count(countOf(base.entries[kernels])))
	}
	return reasons
}

// emptyRanks counts the ranks that were profiled and have no kernel.
func (m *Run) emptyRanks() (count int) {
	for _, f := range m.findings {
		if f.ID == finding.NoKernels {
			count += len(f.Ranks)
		}
	}
	return count
}

// endsEarly reports whether NEW ran no kernel more often, and some so much less often that it saves more
// than the limit. Kernels that are gone altogether do not count, since fusion does that.
func endsEarly(base, next *Run, limit float64) bool {
	if !(gate{base: base, next: next}).haveSameSteps() {
		return false
	}
	var savedNS float64
	for _, c := range changes(base, next, kernels) {
		switch {
		case c.new.calls > c.base.calls:
			return false
		case c.new.calls > 0:
			savedNS += c.base.ns * (1 - c.new.calls/c.base.calls)
		}
	}
	return savedNS > max(limit, minorOfItself)*base.totals[kernelTime]
}

// lackingMeasurements gives a line for each of BASE's tests that NEW lacks, has in part, or ran on fewer ranks.
func lackingMeasurements(base, next *Run) (reasons []string) {
	before, after := pairedReadings(base.benchmark, next.benchmark)
	ranksAfter := map[series]int{}
	for p, n := range after {
		ranksAfter[p.series] = valueOf(n.row.Ranks)
	}
	told := map[series]bool{}
	largestFirst := func(a, b point) int {
		return cmp.Or(cmp.Compare(b.bytes, a.bytes), cmp.Compare(before[a].position, before[b].position))
	}
	for _, p := range slices.SortedFunc(maps.Keys(before), largestFirst) {
		if told[p.series] {
			continue
		}
		row := before[p].row
		ranks, hasTest := ranksAfter[p.series]
		_, hasSize := after[p]
		test := cmp.Or(p.describe(row.Test, false), "a test")
		switch {
		case !hasTest:
			reasons = append(reasons, "NEW lacks a test that BASE has: "+test)
		case 0 < ranks && ranks < valueOf(row.Ranks):
			reasons = append(reasons, fmt.Sprintf("NEW has %s where BASE has %d: %s",
				words.Count(ranks, "rank"), *row.Ranks, test))
		case !hasSize && !isRoundedAway(p.bytes, valueOf(row.Ranks), ranks):
			reasons = append(reasons, "NEW lacks a size that BASE has: "+p.label(row.Test))
		default:
			continue
		}
		told[p.series] = true
	}
	return reasons
}

// isRoundedAway is true of a size that the test prints as 0, since it gives each rank a multiple of 16 bytes.
func isRoundedAway(bytes int64, baseRanks, nextRanks int) bool {
	const alignment = 16
	return bytes == 0 || nextRanks > baseRanks && bytes < alignment*int64(nextRanks)
}

func incomplete(reasons []string) []finding.Finding {
	if len(reasons) == 0 {
		return nil
	}
	return []finding.Finding{{
		ID: IncompleteRun, Severity: finding.Error, Summary: reasons[0], Evidence: reasons[1:],
		Fix: "See how NEW's job ended (`rankprof explain LOG`), and whether all its files are here. " +
			"If it is meant to do less, make it the baseline, or choose a part with --ranks, --launch or --kernel.",
	}}
}
