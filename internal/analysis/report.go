// Package analysis turns a run into its report.
package analysis

import (
	"fmt"
	"slices"
	"strings"

	"github.com/rankprof/rankprof/internal/analysis/clocks"
	"github.com/rankprof/rankprof/internal/analysis/communication"
	"github.com/rankprof/rankprof/internal/analysis/functions"
	"github.com/rankprof/rankprof/internal/analysis/gpu"
	"github.com/rankprof/rankprof/internal/analysis/metrics"
	"github.com/rankprof/rankprof/internal/analysis/outcome"
	"github.com/rankprof/rankprof/internal/analysis/stragglers"
	"github.com/rankprof/rankprof/internal/analysis/usage"
	"github.com/rankprof/rankprof/internal/analysis/waits"
	"github.com/rankprof/rankprof/internal/base/parallel"
	"github.com/rankprof/rankprof/internal/finding"
	"github.com/rankprof/rankprof/internal/model"
	"github.com/rankprof/rankprof/internal/report"
)

// hides says which findings make others needless or untrue. A hang swamps the totals by which ranks are compared.
var hides = map[finding.ID][]finding.ID{
	finding.Hang:          {finding.Straggler, finding.LoadImbalance, finding.CommunicationBound, finding.PartialTimeline},
	finding.Straggler:     {finding.CommunicationBound},
	finding.LoadImbalance: {finding.CommunicationBound},
}

// Report analyses a run. The tables cover the chosen ranks; waiting and findings always use all.
func Report(run *model.Run, filter model.Filter) *report.Report {
	result, _ := ReportWithClock(run, filter)
	return result
}

// ReportWithClock also returns the alignment of the hosts' clocks on which the report's times rest.
func ReportWithClock(run *model.Run, filter model.Filter) (*report.Report, model.Clock) {
	parallel.Each(len(run.Ranks), func(i int) { Summarise(run.Ranks[i]) })
	alignment := clocks.Align(run.Ranks)
	waiting := waits.Match(run.Ranks, alignment)
	gpus := gpu.Analyse(run, filter)
	used := usage.Analyse(run)
	counters := metrics.Analyse(run, filter)
	crowding := usage.Crowding(run.Ranks)
	slow := stragglers.Analyse(&stragglers.Input{
		Ranks: run.Ranks, Waiting: waiting, GPUWaiting: gpus.Waiting, GPUs: gpus.Summaries, SharesCores: len(crowding) > 0,
	})
	run.Damage = slices.Concat(run.Damage, gpus.Damage, unreadable(run, waiting))

	result := &report.Report{
		Format: report.ReportFormat, Run: describeRun(run), GPUReport: gpus.GPUReport, CounterReport: counters.CounterReport,
		CauseReport: report.CauseReport{
			Efficiency: slow.Efficiency, CriticalPath: waiting.Path, Traffic: chosenTraffic(waiting.Traffic, filter.Ranks),
			Clocks: alignment.Report(), Stragglers: []report.StragglerReport{},
			Coverage: communication.Coverage(run.Ranks, waiting, alignment),
			OverTime: communication.OverTime(run.Ranks, filter.Ranks, waiting, alignment),
		},
	}
	addRanks(result, run, filter, waiting, gpus)
	result.Devices = used.Devices
	for i := range result.Kernels {
		result.Kernels[i].KernelCounters = counters.Kernels[result.Kernels[i].Name]
	}

	// Measured crowding says more than that which the affinities at the start suggest.
	if finding.Has(used.Findings, finding.SharedCores) {
		crowding = nil
	}
	findings := slices.Concat(outcome.Failures(run, filter.HangAfter), slow.Findings, crowding,
		communication.Bound(run.Ranks, waiting), communication.Sampled(result.Coverage), outcome.Unrecorded(run),
		counters.Findings, used.Findings, functions.Limits(model.Where(run.Ranks, filter.HasRank)))
	findings = slices.Concat(findings, outcome.OnGPUs(run, gpus.Summaries, gpus.Benchmark, findings), gpus.Losses(),
		outcome.Scope(run))
	result.Findings = finding.Sorted(withoutHidden(findings))
	if finding.Has(result.Findings, finding.Straggler) {
		result.Stragglers = slow.Stragglers
	}
	return result, alignment
}

func withoutHidden(findings []finding.Finding) []finding.Finding {
	var hidden []finding.ID
	for _, f := range findings {
		hidden = append(hidden, hides[f.ID]...)
	}
	return slices.DeleteFunc(findings, func(f finding.Finding) bool { return slices.Contains(hidden, f.ID) })
}

// unreadable lists the logs that could be read once, and not again.
func unreadable(run *model.Run, waiting *waits.Result) (damage []model.Damage) {
	for position, rank := range run.Ranks {
		problems := rank.Summary.Problems
		if err := waiting.Ranks[position].Unreadable; err != nil {
			problems = []string{fmt.Sprintf("could not be read again (%v)", err)}
		}
		if len(problems) > 0 {
			damage = append(damage, model.Damage{Path: rank.File, Rank: rank.Rank, Problem: strings.Join(problems, " and ")})
		}
	}
	return damage
}

func chosenTraffic(traffic *report.Traffic, chosen model.RankSet) *report.Traffic {
	if traffic != nil {
		traffic.Pairs = slices.DeleteFunc(traffic.Pairs, func(f report.Flow) bool {
			return !chosen.Has(f.From) && !chosen.Has(f.To)
		})
	}
	return traffic
}
