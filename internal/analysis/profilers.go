package analysis

import (
	"github.com/rankprof/rankprof/internal/finding"
	"github.com/rankprof/rankprof/internal/model"
)

// profilerFindings says why a profiler that `run` started left nothing, or less than it should have.
func profilerFindings(_ *model.Run) []finding.Finding { return nil }
