package outcome

import (
	"fmt"

	"github.com/rankprof/rankprof/internal/base/words"
	"github.com/rankprof/rankprof/internal/finding"
	"github.com/rankprof/rankprof/internal/model"
)

const assumedRanks finding.ID = "assumed-ranks"

// foreignFindings says how complete other tools' files are. Users often keep only some ranks' files.
func foreignFindings(run *model.Run) []finding.Finding {
	findings := missingRanks(run)
	for i := range findings {
		f := &findings[i]
		f.Severity = finding.Info
		f.Fix = "Name their files too, to compare the ranks and find the one that arrives last."
		f.Summary = fmt.Sprintf("the job had %d ranks, and the files of %s are not among those read", run.Size,
			words.Ranks(f.Ranks))
		f.Evidence = nil
	}
	assumed := model.Where(run.Ranks, func(r *model.Rank) bool { return r.Source == "assumed" })
	if len(assumed) == 0 || len(run.Ranks) == 1 {
		return findings
	}
	f := finding.Finding{
		ID: assumedRanks, Severity: finding.Info,
		Summary: fmt.Sprintf("the files do not say which process is which rank, so the numbers of %s are assumed",
			words.Ranks(model.Numbers(assumed))),
		Fix: "Put the rank in the names of files or folders (rank3), or record with `rankprof run`.",
	}
	for _, rank := range assumed {
		f.AddCase(fmt.Sprintf("rank %d is %s", rank.Rank, rank.File))
	}
	return append(findings, f)
}
