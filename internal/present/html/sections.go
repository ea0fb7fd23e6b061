package html

import (
	"slices"

	"github.com/rankprof/rankprof/internal/analysis/views"
	"github.com/rankprof/rankprof/internal/base/lists"
	"github.com/rankprof/rankprof/internal/report"
)

// leading lists the sections that stand first. The other tables follow in the report's order.
var leading = []string{
	"timeline", report.RankTimeID, "kernels", "calls", "sites", "ranks", "gpu", "flame", "python", "functions", "files",
	"regions", "matrix", "roofline", "bounds", "light", "telemetry", "devices", "idle",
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
		switch t.ID {
		case "":
		case report.RankTimeID:
			sections = append(sections, sectionOf(t.ID, t.Title, "stacked", stackedOf(t, atFault)))
		default:
			sections = append(sections, sectionOf(t.ID, t.Title, "table", tableOf(t, atFault)))
		}
	}
	sections = slices.DeleteFunc(sections, func(s *section) bool { return s == nil })
	return lists.SortedBy(sections, func(s *section) uint { return uint(slices.Index(leading, s.ID)) })
}

// stacked is a table of ranks, some of whose columns are also drawn as one bar a rank.
type stacked struct {
	Table *table `json:"table"`
	// Parts names the columns to draw, by their titles.
	Parts map[string]views.Name `json:"parts"`
}

func stackedOf(from *report.Table, atFault []int) *stacked {
	s := &stacked{Table: tableOf(from, atFault), Parts: map[string]views.Name{}}
	if s.Table == nil {
		return nil
	}
	for _, part := range report.AllTimeParts {
		s.Parts[part.Label] = views.PartName(part)
	}
	return s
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
	if len(overview.Parts)+len(overview.Splits)+len(overview.Rankings) == 0 {
		return nil
	}
	return sectionOf("time", "Where the time went", "overview", &map[string]any{
		"view": overview, "efficiency": rep.Efficiency, "atFault": atFault,
	})
}
