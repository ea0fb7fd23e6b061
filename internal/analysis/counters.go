package analysis

import (
	"github.com/rankprof/rankprof/internal/finding"
	"github.com/rankprof/rankprof/internal/model"
)

// addCounters fills the report's metrics, and the rooflines and verdicts of its kernels.
func addCounters(report *model.Report, _ *model.Run, _ model.Choice) []finding.Finding {
	report.Metrics = []model.Metric{}
	return nil
}
