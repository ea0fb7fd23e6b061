package analysis

import (
	"github.com/rankprof/rankprof/internal/analysis/metrics"
	"github.com/rankprof/rankprof/internal/finding"
	"github.com/rankprof/rankprof/internal/model"
	"github.com/rankprof/rankprof/internal/report"
)

// addCounters fills the report's metrics, and the rooflines and verdicts of its kernels.
func addCounters(rep *report.Report, run *model.Run, choice model.Filter) []finding.Finding {
	result := metrics.Analyse(run, choice)
	rep.CounterReport = result.CounterReport
	for i := range rep.Kernels {
		rep.Kernels[i].KernelCounters = result.Kernels[rep.Kernels[i].Name]
	}
	return result.Findings
}
