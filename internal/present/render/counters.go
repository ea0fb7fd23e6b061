package render

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/rankprof/rankprof/internal/base/words"
	"github.com/rankprof/rankprof/internal/report"
	"github.com/rankprof/rankprof/internal/system/counters"
)

var counterTables = []csvTable{
	{
		"metrics", "panel table name unit value dispatch_mean peak dispatches",
		func(rep *report.Report, add func(...any)) {
			for _, m := range rep.Metrics {
				add(m.Panel, m.Table, m.Name, m.Unit, m.Value, m.DispatchMean, m.Peak, m.Dispatches)
			}
		},
	},
	{
		"roofline", "name gflops ai_l1 ai_l2 ai_hbm bound roof percent ceiling unit source",
		func(rep *report.Report, add func(...any)) {
			for _, k := range placedKernels(rep) {
				r := cmp.Or(k.Roofline, &report.Roofline{})
				verdict := make([]any, 6)
				if v := k.Verdict; v != nil {
					verdict = []any{v.Bound, v.Ceiling.Roof, v.Percent, v.Ceiling.Value, v.Ceiling.Unit, v.Ceiling.Source}
				}
				add(append([]any{k.Name, r.GFLOPS, r.AIL1, r.AIL2, r.AIHBM}, verdict...)...)
			}
		},
	},
	{
		"counters", "name dispatch_mean dispatches",
		func(rep *report.Report, add func(...any)) {
			for _, c := range rep.Counters {
				add(c.Name, c.DispatchMean, c.Dispatches)
			}
		},
	},
}

func placedKernels(rep *report.Report) []report.KernelReport {
	return slices.DeleteFunc(slices.Clone(rep.Kernels), func(k report.KernelReport) bool {
		return k.Roofline == nil && k.Verdict == nil
	})
}

// One screen has room for this many verdicts, and rows of two figures.
const (
	screenVerdicts = 3
	screenRows     = 5
)

// counterLines gives the verdicts and the speed of light, and then any panels that were asked for.
func counterLines(rep *report.Report, style Style) []string {
	if rep.Collection == nil || rep.Collection.Dispatches == 0 {
		if len(style.Panels) > 0 {
			return []string{
				"No panel can be shown: the chosen ranks and kernels have no counters. `run --counters sol` collects some.",
			}
		}
		return nil
	}
	lines := []string{collectionLine(rep.Collection)}
	panels := style.Panels
	verdicts := screenVerdicts
	rows := screenRows
	switch style.Length {
	case Everything:
		verdicts = len(rep.Kernels)
		panels = append([]string{"sol"}, panels...)
	case Short:
		rows = 0
	}
	lines = append(lines, verdictLines(rep, verdicts)...)
	if len(panels) == 0 {
		return append(lines, headlineLines(rep, rows)...)
	}
	return append(lines, panelLines(rep, panels)...)
}

func collectionLine(c *report.Collection) string {
	line := fmt.Sprintf("Counters: %d dispatches", c.Dispatches)
	if c.Dispatches == 1 {
		line = "Counters: 1 dispatch"
	}
	if len(c.Architectures) > 0 {
		line += " on " + shorten(words.Printable(strings.Join(c.Architectures, ", ")), 24)
	}
	if c.Combined {
		line += ", combined across ranks"
	}
	return line + " (`--panel` shows more)"
}

func kernelName(k report.KernelReport, width int) string {
	return shorten(words.Printable(cmp.Or(k.ShortName, k.Name)), width)
}

func verdictLines(rep *report.Report, limit int) []string {
	top := slices.DeleteFunc(slices.Clone(rep.Kernels), func(k report.KernelReport) bool { return k.Verdict == nil })
	if len(top) == 0 {
		return []string{"  No verdict: it takes times, the GPU's peaks, and sound counters of `run --counters roofline`."}
	}
	top = top[:min(len(top), limit)]
	longest := 0
	for _, k := range top {
		longest = max(longest, len(k.Verdict.Summary))
	}
	return tableLines([]column[report.KernelReport]{
		{"", true, func(k report.KernelReport) string { return kernelName(k, screenWidth-longest-4) }},
		{"", true, func(k report.KernelReport) string { return k.Verdict.Summary }},
	}, top)[1:]
}

// headlines are the figures of the speed of light in order of interest. MFMA stands for the busiest matrix rate.
var headlines = []string{
	"VALU FLOPs", "L2-Fabric Read BW", "MFMA", "L2-Fabric Write BW", "VALU Utilization", "L2 Cache Hit Rate",
	"Wavefront Occupancy",
	"vL1D Cache Hit Rate", "VALU Active Threads", "Theoretical LDS Bandwidth", "IPC", "L2 Cache BW",
	"LDS Bank Conflicts/Access",
}

type figure struct{ name, value, share string }

// headlineLines falls back on the counters themselves where too few were collected for the speed of light.
func headlineLines(rep *report.Report, rows int) []string {
	var figures []figure
	speedOfLight := metricsOf(rep, counters.Panels()[0])
	for _, name := range headlines {
		var best *report.Metric
		for i, m := range speedOfLight {
			matches := m.Name == name || name == "MFMA" && strings.HasPrefix(m.Name, "MFMA ") && strings.Contains(m.Name, "OPs")
			if matches && m.Value != nil && (name != "MFMA" || *m.Value > 0) && (best == nil || *m.Value > *best.Value) {
				best = &speedOfLight[i]
			}
		}
		if best != nil {
			value := strings.Replace(quantity(*best.Value)+" "+shortUnit(best.Unit), " %", "%", 1)
			figures = append(figures, figure{
				strings.TrimPrefix(best.Name, "Theoretical "), strings.TrimSpace(value), shareOfPeak(*best),
			})
		}
	}
	title := "  Speed of light, with the share of each theoretical peak:"
	if len(figures) == 0 {
		title = "  Too few for the speed of light; the mean for a dispatch:"
		for _, c := range rep.Counters {
			figures = append(figures, figure{shorten(c.Name, 34), optional(c.DispatchMean, quantity), ""})
		}
	}
	figures = figures[:min(len(figures), 2*rows)]
	if len(figures) == 0 {
		return nil
	}
	var columns []column[[]figure]
	for side := range 2 {
		at := func(row []figure) figure { return append(row, figure{})[side] }
		// A space keeps a cell blank, where an empty one would read as unknown.
		columns = append(columns,
			column[[]figure]{"", true, func(row []figure) string { return "  " + at(row).name }},
			column[[]figure]{"", false, func(row []figure) string { return cmp.Or(at(row).value, " ") }},
			column[[]figure]{"", false, func(row []figure) string { return cmp.Or(at(row).share, " ") }})
	}
	return append([]string{title}, tableLines(columns, slices.Collect(slices.Chunk(figures, 2)))[1:]...)
}

func shortUnit(unit string) string {
	switch {
	case strings.HasPrefix(unit, "Pct"):
		return "%"
	case strings.HasPrefix(unit, "G"):
		return unit
	}
	return ""
}

func shareOfPeak(m report.Metric) string {
	if m.Value == nil || m.Peak == nil || shortUnit(m.Unit) == "%" {
		return ""
	}
	return words.Percent(int64(*m.Value / *m.Peak * 1e12), 1e12)
}

// quantity writes at least three digits, and an exponent only for what is tiny or vast.
func quantity(value float64) string {
	if size := max(value, -value); size >= 99.95 && size < 1e15 {
		return fmt.Sprintf("%.0f", value)
	}
	return fmt.Sprintf("%.3g", value)
}
