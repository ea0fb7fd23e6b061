// Package analysis turns a run into its report.
package analysis

import (
	"cmp"
	"maps"
	"slices"

	"github.com/rankprof/rankprof/internal/analysis/gpu"
	"github.com/rankprof/rankprof/internal/analysis/waits"
	"github.com/rankprof/rankprof/internal/base/scalar"
	"github.com/rankprof/rankprof/internal/finding"
	"github.com/rankprof/rankprof/internal/model"
	"github.com/rankprof/rankprof/internal/report"
	"github.com/rankprof/rankprof/internal/trace"
)

// Report analyses a run. The tables cover the chosen ranks; waiting and findings always use all.
func Report(run *model.Run, choice model.Filter) *report.Report {
	waiting := waits.Match(run.Ranks)
	gpus := gpu.Analyse(run, choice)
	run.Damage = append(run.Damage, gpus.Damage...)
	rep := &report.Report{
		Format: report.ReportFormat, Run: summarise(run),
		Ranks: []report.RankReport{}, GPUReport: gpus.GPUReport,
		CauseReport: report.CauseReport{Stragglers: []report.StragglerReport{}},
	}
	for i, rank := range run.Ranks {
		if choice.Ranks.Has(rank.Rank) {
			rep.Ranks = append(rep.Ranks, reportRank(rank, waiting.Ranks[i]))
			addGPU(&rep.Ranks[len(rep.Ranks)-1], rank, gpus, choice, run.Foreign)
		}
	}
	rep.Calls = spread(rep.Ranks, func(r report.RankReport) []report.CallTotal { return r.Calls })
	rep.Ranges = spread(rep.Ranks, func(r report.RankReport) []report.CallTotal { return r.Ranges })
	findings := damagedInput(run, waiting)
	asides := otherLaunches(run)
	if run.Foreign {
		asides = append(asides, foreignFindings(run)...)
	} else {
		ends := hangAndFailures(run, choice.HangAfter)
		isHung := slices.ContainsFunc(ends, func(f finding.Finding) bool { return f.ID == finding.Hang })
		findings = slices.Concat(
			launcherMismatch(run), ends, missingRanks(run), findings, selfStartedRanks(run),
			addCauses(rep, run, waiting, gpus, choice, isHung), lostRecording(run), noCalls(run), profilerFindings(run),
		)
	}
	findings = append(findings, addCounters(rep, run, choice)...)
	findings = addSampled(rep, run, choice, findings)
	rep.Findings = finding.Sorted(slices.Concat(findings, gpuFindings(run, gpus, choice, findings), asides))
	return rep
}

// unlessZero makes a value that was never set unknown.

func status(exit *model.Exit) (code *int, signal *string) {
	switch {
	case exit == nil:
		return nil, nil
	case exit.Signal != "":
		return nil, &exit.Signal
	default:
		return &exit.Code, nil
	}
}

func summarise(run *model.Run) report.RunSummary {
	var wall int64
	hosts := map[string]bool{}
	for _, rank := range run.Ranks {
		wall = max(wall, rank.WallNS)
		hosts[rank.Host] = true
	}
	delete(hosts, "")
	summary := report.RunSummary{
		Path: run.Path, Launch: run.Launch, Command: append([]string{}, run.Command...),
		Launcher: scalar.UnlessZero(run.Launcher), Size: scalar.UnlessZero(run.Size), Hosts: len(hosts),
		WallNS:  scalar.UnlessZero(wall),
		Foreign: run.Foreign, Formats: formatsOf(run),
	}
	summary.ExitCode, summary.Signal = status(run.Exit)
	return summary
}

func reportRank(rank *model.Rank, waiting waits.Rank) report.RankReport {
	r := report.RankReport{
		Rank: rank.Rank, Host: scalar.UnlessZero(rank.Host), WallNS: scalar.UnlessZero(rank.WallNS), RankSource: rank.Source,
		DroppedEvents: rank.Dropped, CPUNS: rank.CPUNS, PeakBytes: rank.PeakBytes, Threads: len(rank.Threads),
		Calls: totals(rank, false), Ranges: totals(rank, true),
	}
	r.ExitCode, r.Signal = status(rank.Exit)
	if rank.LocalRank != trace.None {
		r.LocalRank = &rank.LocalRank
	}
	if rank.Probed {
		thread := rank.BusiestThread()
		r.MPINS, r.GPUCallsNS, r.OutsideNS = &thread.MPINS, &thread.GPUCallsNS, new(max(0,
			rank.WallNS-thread.MPINS-thread.GPUCallsNS))
	}
	if waiting.Expected > 0 {
		r.WaitCoverage = new(min(1, float64(waiting.Matched)/float64(waiting.Expected)))
	}
	if waiting.HasMessages {
		r.LateSenderNS = &waiting.LateSenderNS
		r.LateReceiverNS = &waiting.LateReceiverNS
	}
	if waiting.Matched > 0 || waiting.HasMessages {
		r.WaitNS = &waiting.WaitNS
		r.CausedWaitNS = &waiting.CausedNS
	}
	if len(rank.Unfinished) > 0 {
		r.InCall = &rank.Unfinished[0].Name
	}
	return r
}

func totals(rank *model.Rank, ranges bool) []report.CallTotal {
	list := []report.CallTotal{}
	for _, total := range rank.Totals {
		if (total.Class == trace.ClassRange) != ranges {
			continue
		}
		call := report.CallTotal{Name: total.Name, Calls: total.Calls, TotalNS: total.NS}
		// Without a known MPI, sizes could not be asked for.
		if total.HasBytes && (rank.World != nil || !total.Class.IsMPI()) {
			call.Bytes = &total.Bytes
		}
		list = append(list, call)
	}
	return report.LargestFirst(list)
}

func spread(ranks []report.RankReport, totalsOf func(report.RankReport) []report.CallTotal) []report.CallSpread {
	byName := map[string]*report.CallSpread{}
	for _, rank := range ranks {
		for _, total := range totalsOf(rank) {
			s := byName[total.Name]
			if s == nil {
				s = &report.CallSpread{MinNS: total.TotalNS, MinRank: rank.Rank, MaxNS: total.TotalNS, MaxRank: rank.Rank}
				s.Name, s.Bytes, byName[total.Name] = total.Name, new(int64), s
			}
			s.Ranks++
			s.Calls += total.Calls
			s.TotalNS += total.TotalNS
			s.MeanNS = s.TotalNS / int64(s.Ranks)
			if s.Bytes != nil && total.Bytes != nil {
				*s.Bytes += *total.Bytes
			} else {
				s.Bytes = nil
			}
			if total.GPUNS != nil {
				s.GPUNS = new(*total.GPUNS + *cmp.Or(s.GPUNS, new(int64)))
			}
			if total.TotalNS < s.MinNS {
				s.MinNS = total.TotalNS
				s.MinRank = rank.Rank
			}
			if total.TotalNS > s.MaxNS {
				s.MaxNS = total.TotalNS
				s.MaxRank = rank.Rank
			}
		}
	}
	list := []report.CallSpread{}
	for s := range maps.Values(byName) {
		list = append(list, *s)
	}
	slices.SortFunc(list, func(a, b report.CallSpread) int { return a.Compare(b.CallTotal) })
	return list
}

// maxEvidence keeps a finding about thousands of ranks readable.
const maxEvidence = 20

func numbersOf(ranks []*model.Rank) []int {
	numbers := make([]int, len(ranks))
	for i, rank := range ranks {
		numbers[i] = rank.Rank
	}
	return numbers
}

func where(ranks []*model.Rank, keep func(*model.Rank) bool) []*model.Rank {
	return slices.DeleteFunc(slices.Clone(ranks), func(r *model.Rank) bool { return !keep(r) })
}

func firstFew[T any](list []T) []T { return list[:min(len(list), maxEvidence)] }
