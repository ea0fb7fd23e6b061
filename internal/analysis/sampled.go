package analysis

import (
	"fmt"
	"maps"
	"slices"
	"sync"

	"github.com/rankprof/rankprof/internal/analysis/functions"
	"github.com/rankprof/rankprof/internal/analysis/usage"
	"github.com/rankprof/rankprof/internal/base/parallel"
	"github.com/rankprof/rankprof/internal/base/scalar"
	"github.com/rankprof/rankprof/internal/base/words"
	"github.com/rankprof/rankprof/internal/finding"
	"github.com/rankprof/rankprof/internal/model"
	"github.com/rankprof/rankprof/internal/report"
)

// addSampled adds the functions and the telemetry to a report that has its ranks, and their findings to those given.
func addSampled(
	rep *report.Report, run *model.Run, choice model.Filter, findings []finding.Finding,
) []finding.Finding {
	used := usage.Analyse(run)
	var chosen []*model.Rank
	for i, rank := range run.Ranks {
		if choice.Ranks.Has(rank.Rank) {
			rep.Ranks[len(chosen)].RankSampled = report.RankSampled{Functions: []report.FunctionTotal{}, Usage: used.Ranks[i]}
			chosen = append(chosen, rank)
		}
	}
	var spread functions.Spread
	var mutex sync.Mutex
	notes := map[string][]int{}
	parallel.Each(len(chosen), func(i int) {
		stacks := chosen[i].Stacks
		number := chosen[i].Rank
		if stacks == nil {
			return
		}
		counted, err := functions.Count(stacks)
		if stacks.Method != "" {
			rep.Ranks[i].Functions = counted.Functions
			rep.Ranks[i].Sampling = &counted.Sampling
		}
		mutex.Lock()
		defer mutex.Unlock()
		spread.Add(number, counted)
		for _, note := range stacks.Notes {
			notes[note] = append(notes[note], number)
		}
		if err != nil {
			const note = "the samples could not be read to their end"
			notes[note] = append(notes[note], number)
		}
	})
	rep.SampledReport = report.SampledReport{
		Functions: spread.Sorted(), SampledNS: scalar.UnlessZero(spread.SampledNS), Devices: used.Devices,
	}
	// Measured crowding says more than that which the affinities at the start suggest.
	if slices.ContainsFunc(used.Findings, isSharedCores) {
		findings = slices.DeleteFunc(findings, isSharedCores)
	}
	return slices.Concat(findings, used.Findings, limitedStacks(notes))
}

func isSharedCores(f finding.Finding) bool { return f.ID == finding.SharedCores }

func limitedStacks(ranksByNote map[string][]int) (findings []finding.Finding) {
	for _, note := range firstFew(slices.Sorted(maps.Keys(ranksByNote))) {
		ranks := slices.Sorted(slices.Values(ranksByNote[note]))
		findings = append(findings, finding.Finding{
			ID: finding.StacksLimited, Severity: finding.Info, Ranks: ranks,
			Summary: fmt.Sprintf("on %s, %s", words.Ranks(ranks), note),
			Fix:     "Calls and waiting are not affected. `rankprof run --sample-rate 0` runs without stacks.",
		})
	}
	return findings
}
