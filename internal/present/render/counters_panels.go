package render

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/rankprof/rankprof/internal/base/words"
	"github.com/rankprof/rankprof/internal/report"
	"github.com/rankprof/rankprof/internal/system/counters"
)

// Panels lists what Style.Panels may hold, in the order in which they are shown.
func Panels() []counters.Panel {
	return append(counters.Panels(), counters.Panel{Key: "roofline", Name: "Roofline"},
		counters.Panel{Key: "counters", Name: "Counters as recorded"})
}

func metricsOf(rep *report.Report, panel counters.Panel) []report.Metric {
	return slices.DeleteFunc(slices.Clone(rep.Metrics), func(m report.Metric) bool { return m.Panel != panel.Name })
}

func panelLines(rep *report.Report, keys []string) (lines []string) {
	for _, panel := range Panels() {
		if !slices.Contains(keys, panel.Key) {
			continue
		}
		var body []string
		switch panel.Key {
		case "roofline":
			body = rooflineLines(rep)
		case "counters":
			body = tableLines([]column[report.Counter]{
				{"counter", true, func(c report.Counter) string { return c.Name }},
				{"dispatch mean", false, func(c report.Counter) string { return optional(c.DispatchMean, quantity) }},
				{"dispatches", false, func(c report.Counter) string { return fmt.Sprint(c.Dispatches) }},
			}, rep.Counters)
		default:
			body = metricLines(metricsOf(rep, panel))
		}
		if len(body) == 0 {
			body = []string{"  Its counters were not collected; `run --counters all` collects them."}
		}
		lines = slices.Concat(lines, []string{"", panel.Name}, body)
	}
	return lines
}

// metricLines writes a panel's tables, but for those in which nothing is known.
func metricLines(metrics []report.Metric) (lines []string) {
	for len(metrics) > 0 {
		length := 1
		for length < len(metrics) && metrics[length].Table == metrics[0].Table {
			length++
		}
		table := metrics[:length]
		metrics = metrics[length:]
		if !slices.ContainsFunc(table, func(m report.Metric) bool { return m.Dispatches > 0 }) {
			continue
		}
		title := table[0].Table
		if title == table[0].Panel {
			title = "metric"
		}
		if len(lines) > 0 {
			lines = append(lines, "")
		}
		lines = append(lines, tableLines([]column[report.Metric]{
			{title, true, func(m report.Metric) string { return m.Name }},
			{"value", false, func(m report.Metric) string { return optional(m.Value, quantity) }},
			{"dispatch mean", false, func(m report.Metric) string { return optional(m.DispatchMean, quantity) }},
			{"unit", true, func(m report.Metric) string { return m.Unit }},
			{"peak", false, func(m report.Metric) string { return optional(m.Peak, quantity) }},
			{"of peak", false, shareOfPeak},
		}, table)...)
	}
	return lines
}

func rooflineLines(rep *report.Report) []string {
	kernels := placedKernels(rep)
	if len(kernels) == 0 {
		return nil
	}
	type kernel = report.KernelReport
	point := func(k kernel) *report.Roofline { return cmp.Or(k.Roofline, &report.Roofline{}) }
	verdict := func(k kernel) *report.Verdict { return cmp.Or(k.Verdict, &report.Verdict{}) }
	lines := tableLines([]column[kernel]{
		{"kernel", true, func(k kernel) string { return kernelName(k, 32) }},
		{"Gflop/s", false, func(k kernel) string { return optional(point(k).GFLOPS, quantity) }},
		{"AI L1", false, func(k kernel) string { return optional(point(k).AIL1, quantity) }},
		{"AI L2", false, func(k kernel) string { return optional(point(k).AIL2, quantity) }},
		{"AI HBM", false, func(k kernel) string { return optional(point(k).AIHBM, quantity) }},
		{"bound", true, func(k kernel) string { return verdict(k).Bound }},
		{"nearest roof", true, func(k kernel) string {
			return optional(k.Verdict, func(v report.Verdict) string {
				return words.Percent(int64(v.Percent*1e10), 1e12) + " " + v.Ceiling.Roof
			})
		}},
	}, kernels)
	lines = append(lines, "  AI is floating-point operations for each byte.")
	if len(rep.Ceilings) == 0 {
		return lines
	}
	return slices.Concat(lines, []string{""}, tableLines([]column[report.Ceiling]{
		{"roof", true, func(c report.Ceiling) string { return c.Roof }},
		{"ceiling", false, func(c report.Ceiling) string { return quantity(c.Value) }},
		{"unit", true, func(c report.Ceiling) string { return c.Unit }},
		{"source", true, func(c report.Ceiling) string { return c.Source }},
	}, rep.Ceilings))
}
