package html

import (
	"slices"

	"github.com/rankprof/rankprof/internal/analysis/views"
	"github.com/rankprof/rankprof/internal/base/lists"
	"github.com/rankprof/rankprof/internal/report"
)

// leading lists the sections that stand first. The other tables follow in the report's order.
var leading = []string{
	"timeline", "kernels", "calls", "ranks", "gpu", "flame", "python", "functions", "matrix", "roofline", "bounds",
	"light", "telemetry", "devices", "idle",
}

// sectionsOf lists the sections that have data.
func sectionsOf(rep *report.Report, pictures *views.Views, atFault []int) []*section {
	sections := []*section{
		withRanks("timeline", "Timeline", pictures.Timeline, atFault),
		withRanks("flame", "Flame graph", pictures.Flame, atFault),
		sectionOf("matrix", "Communication", "matrix", pictures.Matrix),
		sectionOf("roofline", "Roofline", "roofline", rooflineOf(rep)),
		sectionOf("light", "Speed of light", "light", speedOfLightOf(rep)),
		withRanks("telemetry", "Telemetry", pictures.Usage, atFault),
	}
	// A metric without a value would fill the page with rows that say nothing.
	measured := *rep
	measured.Metrics = lists.Where(rep.Metrics, func(m report.Metric) bool {
		return m.Value != nil || m.DispatchMean != nil
	})
	for _, t := range measured.Tables() {
		if t.ID != "" {
			sections = append(sections, sectionOf(t.ID, t.Title, "table", tableOf(t, atFault)))
		}
	}
	sections = slices.DeleteFunc(sections, func(s *section) bool { return s == nil })
	return lists.SortedBy(sections, func(s *section) uint { return uint(slices.Index(leading, s.ID)) })
}

func sectionOf[Data any](id, title, widget string, data *Data) *section {
	if data == nil {
		return nil
	}
	return &section{ID: id, Title: title, Widget: widget, data: data}
}

// withRanks is for a widget that marks the ranks at fault.
func withRanks[View any](id, title string, view *View, atFault []int) *section {
	if view == nil {
		return nil
	}
	return sectionOf(id, title, id, &map[string]any{"view": view, "atFault": atFault})
}

func overviewSection(rep *report.Report, overview *views.Overview, atFault []int) *section {
	if len(overview.Splits)+len(overview.Rankings) == 0 {
		return nil
	}
	return sectionOf("time", "Where the time went", "overview", &map[string]any{
		"view": overview, "efficiency": rep.Efficiency, "atFault": atFault,
	})
}
