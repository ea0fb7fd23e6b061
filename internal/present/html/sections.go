package html

import (
	"slices"

	"github.com/rankprof/rankprof/internal/analysis/views"
	"github.com/rankprof/rankprof/internal/report"
)

// sectionsOf lists the sections that have data.
func sectionsOf(rep *report.Report, pictures *views.Views) []*section {
	atFault := views.AtFault(rep)
	ranks := len(rep.Ranks)
	return slices.DeleteFunc([]*section{
		withRanks("timeline", "Timeline", pictures.Timeline, atFault),
		sectionOf("kernels", "Kernels", "table", kernelTable(rep)),
		sectionOf("calls", "Calls", "table", callTable("call", rep.Calls, ranks)),
		sectionOf("ranks", "Ranks", "table", rankTable(rep, atFault)),
		withRanks("flame", "Flame graph", pictures.Flame, atFault),
		sectionOf("functions", "Functions", "table", functionTable(rep)),
		sectionOf("matrix", "Communication", "matrix", pictures.Matrix),
		sectionOf("roofline", "Roofline", "roofline", rooflineOf(rep)),
		sectionOf("bounds", "Bounds", "table", boundTable(rep.Kernels)),
		sectionOf("light", "Speed of light", "light", speedOfLightOf(rep)),
		withRanks("telemetry", "Telemetry", pictures.Usage, atFault),
		sectionOf("devices", "GPUs", "table", deviceTable(rep.Devices)),
		sectionOf("idle", "Idle GPUs", "table", idleTable(rep)),
		sectionOf("collectives", "Collectives", "table", collectiveTable(rep.Collectives)),
		sectionOf("operators", "Operators", "table", regionTable("operator", rep.Operators, ranks)),
		sectionOf("steps", "Steps", "table", regionTable("step", rep.Steps, ranks)),
		sectionOf("ranges", "Ranges", "table", callTable("range", rep.Ranges, ranks)),
		sectionOf("copies", "Copies", "table", copyTable(rep.Copies)),
		sectionOf("benchmark", "Benchmark", "table", benchmarkTable(rep.Benchmark)),
		sectionOf("metrics", "Metrics", "table", metricTable(rep.Metrics)),
		sectionOf("counters", "Counters", "table", counterTable(rep.Counters)),
		sectionOf("clocks", "Clocks", "table", clockTable(rep.Clocks)),
	}, func(s *section) bool { return s == nil })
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

func overviewSection(rep *report.Report, overview *views.Overview) *section {
	if len(overview.Splits)+len(overview.Rankings) == 0 {
		return nil
	}
	return sectionOf("time", "Where the time went", "overview", &map[string]any{
		"view": overview, "efficiency": rep.Efficiency,
		"atFault": views.AtFault(rep),
	})
}
