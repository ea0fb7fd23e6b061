package render

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/rankprof/rankprof/internal/base/scalar"
	"github.com/rankprof/rankprof/internal/base/words"
	"github.com/rankprof/rankprof/internal/finding"
	"github.com/rankprof/rankprof/internal/report"
)

type rankRow = report.RankReport

func rankLines(rep *report.Report, limit int) []string {
	// Other tools record no times of whole ranks. Their waiting stands with the GPU's time, where there is one.
	if len(rep.Ranks) == 0 || rep.Run.Foreign && !slices.ContainsFunc(rep.Ranks, func(r rankRow) bool {
		return r.WaitNS != nil && r.GPU == nil
	}) {
		return nil
	}
	title := "Ranks: waiting is the time spent on late ranks; caused is what began with this one"
	shown := rep.Ranks
	if len(shown) > limit {
		shown = tellingRanks(rep, limit)
		title = fmt.Sprintf("Ranks: %d of %d (those at fault, a typical one, and the extremes)", len(shown),
			len(rep.Ranks))
	}
	anyRank := func(test func(rankRow) bool) bool { return slices.ContainsFunc(rep.Ranks, test) }
	ifSome := func(title string, ns func(rankRow) *int64) column[rankRow] {
		used := anyRank(func(r rankRow) bool { return scalar.OrZero(ns(r)) > 0 })
		return column[rankRow]{title, false, func(r rankRow) string { return onlyIf(used, optional(ns(r), words.Duration)) }}
	}
	allWell := rep.Run.Foreign || !anyRank(func(r rankRow) bool { return r.ExitCode == nil || *r.ExitCode != 0 })
	hasCalls := len(rep.Calls) > 0
	lines := append([]string{title}, tableLines([]column[rankRow]{
		{"rank", false, func(r rankRow) string { return fmt.Sprint(r.Rank) }},
		{"host", true, func(r rankRow) string { return onlyIf(rep.Run.Hosts > 1, shorten(scalar.OrZero(r.Host), 12)) }},
		ifSome("wall", func(r rankRow) *int64 { return r.WallNS }),
		{"outside", false, func(r rankRow) string { return onlyIf(hasCalls, optional(r.OutsideNS, words.Duration)) }},
		ifSome("in MPI", func(r rankRow) *int64 { return r.MPINS }),
		ifSome("HIP/RCCL", func(r rankRow) *int64 { return r.GPUCallsNS }),
		ifSome("waiting", func(r rankRow) *int64 { return r.WaitNS }),
		ifSome("caused", func(r rankRow) *int64 { return r.CausedWaitNS }),
		ifSome("CPU", func(r rankRow) *int64 { return r.CPUNS }),
		{"peak mem", false, func(r rankRow) string { return optional(r.PeakBytes, words.Bytes) }},
		{"exit", true, func(r rankRow) string { return onlyIf(!allWell, exitText(r)) }},
	}, shown)...)
	if !anyRank(func(r rankRow) bool { return r.WaitNS != nil }) && len(shown) == len(rep.Ranks) {
		lines[0] = "Ranks"
	}
	return append(lines, caveats(rep.Ranks)...)
}

func caveats(ranks []rankRow) []string {
	var lines []string
	coverage := 1.0
	threads := 0
	for _, r := range ranks {
		threads = max(threads, r.Threads)
		if r.WaitCoverage != nil {
			coverage = min(coverage, *r.WaitCoverage)
		}
	}
	if coverage < 1 {
		lines = append(lines,
			fmt.Sprintf("  As few as %s of a rank's collectives and receives could be matched; waiting covers only those.",
				words.Percent(int64(coverage*1e9), 1e9)))
	}
	if threads > 1 {
		lines = append(lines, "  Time is split by each rank's busiest thread; waiting and calls sum all threads.")
	}
	return lines
}

func exitText(r rankRow) string {
	return cmp.Or(scalar.OrZero(r.Signal), optional(r.ExitCode, func(code int) string { return fmt.Sprint(code) }), "?")
}

func onlyIf(condition bool, text string) string {
	if condition {
		return text
	}
	return ""
}

func ranksAtFault(rep *report.Report, limit int) (wanted []int) {
	for _, f := range rep.Findings {
		if f.Severity != finding.Info {
			wanted = append(wanted, f.Ranks[:min(len(f.Ranks), limit/4)]...)
		}
	}
	return wanted[:min(len(wanted), limit/2)]
}

// tellingRanks picks the rows from which a reader can judge all others.
func tellingRanks(rep *report.Report, limit int) []rankRow {
	wanted := ranksAtFault(rep, limit)
	by := func(key func(rankRow) *int64) []rankRow {
		return slices.SortedStableFunc(slices.Values(rep.Ranks), func(a, b rankRow) int {
			return cmp.Compare(scalar.OrZero(key(b)), scalar.OrZero(key(a)))
		})
	}
	byOutside := by(func(r rankRow) *int64 { return r.OutsideNS })
	last := len(rep.Ranks) - 1
	wanted = append(wanted, byOutside[last/2].Rank, byOutside[0].Rank, byOutside[last].Rank)
	for _, key := range []func(rankRow) *int64{
		func(r rankRow) *int64 { return r.WaitNS }, func(r rankRow) *int64 { return r.CausedWaitNS },
		func(r rankRow) *int64 { return r.PeakBytes }, func(r rankRow) *int64 { return r.CPUNS },
		func(r rankRow) *int64 { return r.WallNS },
	} {
		wanted = append(wanted, by(key)[0].Rank)
	}
	return rowsOf(rep.Ranks, wanted, limit)
}

// rowsOf returns the rows of the first few ranks that are wanted, in order of rank.
func rowsOf(ranks []rankRow, wanted []int, limit int) (shown []rankRow) {
	for _, rank := range wanted {
		i, found := slices.BinarySearchFunc(ranks, rank, func(r rankRow, rank int) int { return r.Rank - rank })
		if found && len(shown) < limit && !slices.ContainsFunc(shown, func(r rankRow) bool { return r.Rank == rank }) {
			shown = append(shown, ranks[i])
		}
	}
	slices.SortFunc(shown, func(a, b rankRow) int { return a.Rank - b.Rank })
	return shown
}
