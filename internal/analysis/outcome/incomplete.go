package outcome

import (
	"slices"
	"strings"

	"github.com/rankprof/rankprof/internal/analysis/metrics"
	"github.com/rankprof/rankprof/internal/finding"
	"github.com/rankprof/rankprof/internal/model"
)

// gapIDs are the findings, other than errors, which say that the figures cover less than the whole job.
var gapIDs = []finding.ID{
	finding.DamagedInput, finding.RankMissing, finding.RankUnfinished, finding.RecordingLost, finding.SelfStartedRanks,
	finding.OtherLaunches, finding.PassMismatch, profilerFailed, profileWindow, passFailed,
	metrics.CountersMissing, metrics.PassesLost, metrics.DispatchesDiffer,
}

// Gaps picks the findings that the reader of a bare table or timeline must know: errors, and what the recording
// lacks. The one that only sums up run.Damage is left out.
func Gaps(run *model.Run, findings []finding.Finding) []finding.Finding {
	return slices.DeleteFunc(slices.Clone(findings), func(f finding.Finding) bool {
		if f.ID == finding.DamagedInput && len(run.Damage) > 0 {
			return strings.HasPrefix(f.Summary, run.Damage[0].Path)
		}
		return f.Severity != finding.Error && !slices.Contains(gapIDs, f.ID)
	})
}

// RecordingFindings are those of a Report that say how complete a run is, and need none of its records read.
func RecordingFindings(run *model.Run) []finding.Finding {
	if run.Foreign {
		return slices.Concat(foreignFindings(run), otherLaunches(run))
	}
	return slices.Concat(failures(run), missingRanks(run), selfStartedRanks(run), lostRecording(run),
		profilerFindings(run), otherLaunches(run))
}
