package render

import (
	"cmp"
	"fmt"
	"io"
	"math"
	"slices"
	"strings"

	"github.com/rankprof/rankprof/internal/analysis/compare"
	"github.com/rankprof/rankprof/internal/base/scalar"
	"github.com/rankprof/rankprof/internal/base/words"
	"github.com/rankprof/rankprof/internal/finding"
)

// comparisonRows is how many rows of each table are shown without --all.
const comparisonRows = 8

// Comparison writes the verdict, the findings and the totals, and then what changed, the largest effect first.
func Comparison(out io.Writer, r *compare.Result, all, colour bool) error {
	rows := comparisonRows
	style := Style{Length: Everything, Colour: colour}
	if all {
		rows = Everything.rows
	} else {
		style.Length.evidence = Screen.evidence + 1
	}
	paragraphs := [][]string{{runLine("BASE", r.Base), runLine("NEW", r.New)}, answerLines(r)}
	for _, f := range r.Findings {
		paragraphs = append(paragraphs, findingLines([]finding.Finding{f}, style))
	}
	paragraphs = append(paragraphs, changeLines("Totals", "", r.Totals, len(r.Totals)), bandwidthLines(r.Benchmark, rows))
	return writeParagraphs(out, append(slices.Concat(paragraphs, changeTables(r, rows)),
		metricChangeLines(r.Metrics, rows), settingLines(r.Settings, rows), libraryLines(r.Libraries, rows),
		oneSidedLines(r.OneSided)))
}

func runLine(role string, run compare.Outline) string {
	return fmt.Sprintf("%-4s  %s  (%s)", role, words.Printable(run.Path), words.Count(run.Ranks, "rank"))
}

func answerLines(r *compare.Result) []string {
	switch {
	case r.Verdict == compare.Unknown:
		return []string{"No verdict: the times below do not say which run is faster."}
	case r.Verdict == compare.Same:
		return wrap("", "No clear change: "+r.Reason+".")
	case finding.HasError(r.Findings):
		return nil // the finding says the same
	}
	return wrap("", fmt.Sprintf("NEW is %s: %s.", r.Verdict, r.Reason))
}

// telling drops the minor rows, unless all are asked for.
func telling[Row any](list []Row, rows int, isMinor func(Row) bool) []Row {
	if rows == Everything.rows {
		return list
	}
	return slices.DeleteFunc(slices.Clone(list), isMinor)
}

func changeTables(r *compare.Result, rows int) (paragraphs [][]string) {
	type table struct {
		title, noun string
		changes     []compare.Change
	}
	tables := []table{
		{"Kernels: time a GPU", "kernel", r.Kernels}, {"Copies: time a GPU", "direction", r.Copies},
		{"Calls: time a rank", "call", r.Calls}, {"Ranges: time a rank", "range", r.Ranges},
		{"Operators: self time a rank", "operator", r.Operators},
		{"Functions: own time a rank, from samples", "function", r.Functions},
	}
	for i := range tables {
		tables[i].changes = telling(tables[i].changes, rows, func(c compare.Change) bool { return c.Minor && !c.Regressed })
	}
	tables = slices.DeleteFunc(tables, func(t table) bool { return len(t.changes) == 0 })
	largest := func(t table) float64 { return math.Abs(float64(scalar.OrZero(t.changes[0].ChangeNS))) }
	slices.SortStableFunc(tables, func(a, b table) int { return cmp.Compare(largest(b), largest(a)) })
	for _, t := range tables {
		paragraphs = append(paragraphs, changeLines(t.title, t.noun, t.changes, rows))
	}
	return paragraphs
}

func signedDuration(ns int64) string {
	if ns < 0 {
		return "-" + words.Duration(-ns)
	}
	return onlyIf(ns > 0, "+") + words.Duration(ns)
}

func regressionMark(regressed bool) string {
	if regressed {
		return "!"
	}
	return " "
}

func changeLines(title, noun string, changes []compare.Change, rows int) []string {
	type row = compare.Change
	return topTable(title, []column[row]{
		{noun, true, func(c row) string { return c.ShortName }},
		{"base", false, func(c row) string { return duration(c.BaseNS) }},
		{"new", false, func(c row) string { return duration(c.NewNS) }},
		{"change", false, func(c row) string { return optional(c.ChangeNS, signedDuration) }},
		{"", false, func(c row) string {
			switch {
			case c.BaseNS != nil && *c.BaseNS == 0 && scalar.OrZero(c.BaseCalls) == 0:
				return "new  "
			case c.NewNS != nil && *c.NewNS == 0 && scalar.OrZero(c.NewCalls) == 0:
				return "gone  "
			case c.Percent == nil:
				return ""
			}
			return compare.Percent(*c.Percent) + " " + regressionMark(c.Regressed)
		}},
		{"count", false, func(c row) string {
			from := optional(c.BaseCalls, compare.Count)
			to := optional(c.NewCalls, compare.Count)
			return from + onlyIf(from != to, " -> "+to)
		}},
	}, changes, rows)
}

func bandwidthLines(changes []compare.BandwidthChange, rows int) []string {
	type row = compare.BandwidthChange
	rate := func(gbps float64) string { return fmt.Sprintf("%.2f", gbps) }
	shown := telling(changes, rows, func(c row) bool { return c.Minor && !c.Regressed })
	ranksVary := slices.ContainsFunc(changes, func(c row) bool {
		return scalar.OrZero(c.Ranks) != scalar.OrZero(changes[0].Ranks)
	})
	return topTable("Bus bandwidth by size", []column[row]{
		{"test", true, func(c row) string {
			parts := []string{scalar.OrZero(c.Test), scalar.OrZero(c.Type), scalar.OrZero(c.Reduction)}
			return strings.Join(slices.DeleteFunc(parts, func(part string) bool { return part == "" || part == "none" }), " ")
		}},
		{"ranks", false, func(c row) string { return onlyIf(ranksVary, optional(c.Ranks, number)) }},
		{"size", false, func(c row) string { return words.Bytes(c.Bytes) }},
		{"in place", true, func(c row) string { return onlyIf(c.InPlace, "yes") }},
		{"base", false, func(c row) string { return words.Duration(c.BaseNS) }},
		{"new", false, func(c row) string { return words.Duration(c.NewNS) }},
		{"base GB/s", false, func(c row) string { return optional(c.BaseGBps, rate) }},
		{"new GB/s", false, func(c row) string { return optional(c.NewGBps, rate) }},
		{"", false, func(c row) string { return optional(c.Percent, compare.Percent) + " " + regressionMark(c.Regressed) }},
	}, shown, rows)
}

func metricChangeLines(changes []compare.MetricChange, rows int) []string {
	type row = compare.MetricChange
	return topTable("Metrics", []column[row]{
		{"metric", true, func(c row) string { return c.Name + " (" + c.Table + ")" }},
		{"unit", true, func(c row) string { return c.Unit }},
		{"base", false, func(c row) string { return quantity(c.Base) }},
		{"new", false, func(c row) string { return quantity(c.New) }},
		{"change", false, func(c row) string { return optional(c.Percent, compare.Percent) }},
		{"of peak", false, func(c row) string { return optional(c.PeakPercent, compare.Percent) }},
	}, telling(changes, rows, func(c row) bool { return c.Minor }), rows)
}
