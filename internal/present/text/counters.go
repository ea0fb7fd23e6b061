package text

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/rankprof/rankprof/internal/base/lists"
	"github.com/rankprof/rankprof/internal/base/scalar"
	"github.com/rankprof/rankprof/internal/base/words"
	"github.com/rankprof/rankprof/internal/report"
	"github.com/rankprof/rankprof/internal/system/counters"
)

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
	line := fmt.Sprintf("Counters: %d dispatch%s", c.Dispatches, onlyIf(c.Dispatches != 1, "es"))
	if len(c.Architectures) > 0 {
		line += " on " + shorten(words.Printable(strings.Join(c.Architectures, ", ")), 24)
	}
	if c.Combined {
		line += ", combined across ranks"
	}
	return line + " (`--panel` shows more)"
}

func verdictLines(rep *report.Report, limit int) []string {
	rows := slices.Collect(report.RowsWhere(rep.Kernels, func(k *report.KernelReport) bool { return k.Verdict != nil }))
	t := &report.Table{Columns: []report.Column{
		report.Derived("", report.Name, report.KernelName), report.Field("verdict.summary", "", report.Text),
	}}
	if len(rows) == 0 {
		return []string{"  No verdict: it takes times, the GPU's peaks, and sound counters of `run --counters roofline`."}
	}
	return rowLines(t, lists.First(rows, limit), report.Screen)[1:]
}

// headlines are the figures of the speed of light in order of interest. MFMA stands for the busiest matrix rate.
var headlines = []string{
	"VALU FLOPs", "L2-Fabric Read BW", "MFMA", "L2-Fabric Write BW", "VALU Utilization", "L2 Cache Hit Rate",
	"Wavefront Occupancy",
	"vL1D Cache Hit Rate", "VALU Active Threads", "Theoretical LDS Bandwidth", "IPC", "L2 Cache BW",
	"LDS Bank Conflicts/Access",
}

// A figure is a name, a value, and its share of the peak.
type figure [3]string

// headline is the figure of one of headlines, if it is known.
func headline(speedOfLight []report.Metric, name string) (f figure, isKnown bool) {
	var best report.Metric
	for _, m := range speedOfLight {
		isMatrixRate := name == "MFMA" && strings.HasPrefix(m.Name, "MFMA ") && strings.Contains(m.Name, "OPs")
		if m.Name == name && best.Value == nil || isMatrixRate && scalar.OrZero(m.Value) > scalar.OrZero(best.Value) {
			best = m
		}
	}
	f = figure{strings.TrimPrefix(best.Name, "Theoretical "), optional(best.Value, quantity), ""}
	if best.IsPercentage() {
		f[1] += "%"
	} else {
		f[1] += onlyIf(strings.HasPrefix(best.Unit, "G"), " "+best.Unit)
		f[2] = optional(best.ShareOfPeak(), words.Share)
	}
	return f, best.Value != nil
}

// headlineLines falls back on the counters themselves where too few were collected for the speed of light.
func headlineLines(rep *report.Report, rows int) []string {
	var figures []figure
	speedOfLight := metricsOf(rep, counters.Panels()[0])
	for _, name := range headlines {
		if f, isKnown := headline(speedOfLight, name); isKnown {
			figures = append(figures, f)
		}
	}
	title := "  Speed of light, with the share of each theoretical peak:"
	if len(figures) == 0 {
		title = "  Too few for the speed of light; the mean for a dispatch:"
		for _, c := range rep.Counters {
			figures = append(figures, figure{shorten(words.Printable(c.Name), 34), optional(c.DispatchMean, quantity), ""})
		}
	}
	figures = lists.First(figures, 2*rows)
	if len(figures) == 0 {
		return nil
	}
	if len(figures)%2 == 1 {
		figures = append(figures, figure{})
	}
	columns := slices.Repeat([]column{{unit: report.Name}, {unit: report.Number}, {unit: report.Number}}, 2)
	for i, f := range figures {
		// A space keeps a cell blank, where an empty one would read as unknown.
		for j, cell := range []string{"  " + f[0], cmp.Or(f[1], " "), cmp.Or(f[2], " ")} {
			c := &columns[3*(i%2)+j]
			c.cells = append(c.cells, cell)
		}
	}
	return append([]string{title}, aligned(columns...)...)
}
