package analysis

import (
	"github.com/rankprof/rankprof/internal/analysis/metrics"
	"github.com/rankprof/rankprof/internal/finding"
	"github.com/rankprof/rankprof/internal/model"
)

// addCounters fills the report's metrics, and the rooflines and verdicts of its kernels.
func addCounters(report *model.Report, run *model.Run, choice model.Choice) []finding.Finding {
	result := metrics.Analyse(run, choice)
	report.CounterReport = result.CounterReport
	for i := range report.Kernels {
		report.Kernels[i].KernelCounters = result.Kernels[report.Kernels[i].Name]
	}
	return result.Findings
}
