package html

import (
	"slices"

	"github.com/rankprof/rankprof/internal/analysis/views"
	"github.com/rankprof/rankprof/internal/model"
)

// sectionsOf lists the sections that have data.
func sectionsOf(report *model.Report, pictures *views.Views) []*section {
	atFault := views.AtFault(report)
	ranks := len(report.Ranks)
	return slices.DeleteFunc([]*section{
		withRanks("timeline", "Timeline", pictures.Timeline, atFault),
		sectionOf("kernels", "Kernels", "table", kernelTable(report)),
		sectionOf("calls", "Calls", "table", callTable("call", report.Calls, ranks)),
		sectionOf("ranks", "Ranks", "table", rankTable(report, atFault)),
		withRanks("flame", "Flame graph", pictures.Flame, atFault),
		sectionOf("functions", "Functions", "table", functionTable(report)),
		sectionOf("matrix", "Communication", "matrix", pictures.Matrix),
		sectionOf("roofline", "Roofline", "roofline", rooflineOf(report)),
		sectionOf("bounds", "Bounds", "table", boundTable(report.Kernels)),
		sectionOf("light", "Speed of light", "light", speedOfLightOf(report)),
		withRanks("telemetry", "Telemetry", pictures.Usage, atFault),
		sectionOf("devices", "GPUs", "table", deviceTable(report.Devices)),
		sectionOf("idle", "Idle GPUs", "table", idleTable(report)),
		sectionOf("collectives", "Collectives", "table", collectiveTable(report.Collectives)),
		sectionOf("operators", "Operators", "table", regionTable("operator", report.Operators, ranks)),
		sectionOf("steps", "Steps", "table", regionTable("step", report.Steps, ranks)),
		sectionOf("ranges", "Ranges", "table", callTable("range", report.Ranges, ranks)),
		sectionOf("copies", "Copies", "table", copyTable(report.Copies)),
		sectionOf("benchmark", "Benchmark", "table", benchmarkTable(report.Benchmark)),
		sectionOf("metrics", "Metrics", "table", metricTable(report.Metrics)),
		sectionOf("counters", "Counters", "table", counterTable(report.Counters)),
		sectionOf("clocks", "Clocks", "table", clockTable(report.Clocks)),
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

func overviewSection(report *model.Report, overview *views.Overview) *section {
	if len(overview.Splits)+len(overview.Rankings) == 0 {
		return nil
	}
	return sectionOf("time", "Where the time went", "overview", &map[string]any{
		"view": overview, "efficiency": report.Efficiency,
		"atFault": views.AtFault(report),
	})
}
