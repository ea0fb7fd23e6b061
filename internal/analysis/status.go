package analysis

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	"github.com/rankprof/rankprof/internal/analysis/hangs"
	"github.com/rankprof/rankprof/internal/analysis/waits"
	"github.com/rankprof/rankprof/internal/base/scalar"
	"github.com/rankprof/rankprof/internal/finding"
	"github.com/rankprof/rankprof/internal/model"
	"github.com/rankprof/rankprof/internal/report"
)

// DefaultHangAfter is how long a rank must have waited for that to be called a hang.
const DefaultHangAfter = time.Minute

// Status says where each rank is, or was last seen.
func Status(run *model.Run, hangAfter time.Duration) *report.Status {
	scene := hangs.Look(run.Ranks)
	result := &report.Status{
		Format: report.ReportFormat, Run: summarise(run), Ranks: []report.RankStatus{}, Groups: []report.RankGroup{},
	}
	groups := map[string]int{}
	for position, rank := range run.Ranks {
		r := report.RankStatus{Rank: rank.Rank, Host: scalar.UnlessZero(rank.Host), State: stateOf(rank)}
		r.ExitCode, r.Signal = status(rank.Exit)
		place := scene.Describe(position, &r)
		result.Ranks = append(result.Ranks, r)
		key := fmt.Sprint(r.State, place, endingOf(rank))
		if _, known := groups[key]; !known {
			groups[key] = len(result.Groups)
			result.Groups = append(result.Groups, report.RankGroup{
				State: r.State, ExitCode: r.ExitCode, Signal: r.Signal, Place: place, Stack: r.Stack,
			})
		}
		group := &result.Groups[groups[key]]
		group.Ranks = append(group.Ranks, r.Rank)
		if r.ForNS != nil && (group.ForNS == nil || *r.ForNS < *group.ForNS) {
			group.ForNS = r.ForNS
		}
	}
	slices.SortStableFunc(result.Groups, func(a, b report.RankGroup) int {
		return cmp.Compare(len(a.Ranks), len(b.Ranks))
	})

	hang := scene.Find(hangAfter.Nanoseconds())
	findings := withHang(run, hang, failures(run))
	// A job that is starting has ranks to come, and a log that is being written may end within a block.
	if isOver := !isLiving(run) && (len(run.Ranks) > 0 || run.Exit != nil); isOver {
		findings = slices.Concat(findings, missingRanks(run), damagedInput(run, &waits.Result{}))
	} else {
		findings = slices.DeleteFunc(findings, func(f finding.Finding) bool { return f.ID == finding.RankUnfinished })
		if len(hang) > 0 {
			findings = append(findings, missingRanks(run)...)
		}
	}
	result.Findings = finding.Sorted(slices.Concat(launcherMismatch(run), findings, otherLaunches(run)))
	return result
}

func stateOf(rank *model.Rank) report.RankState {
	switch {
	case rank.Exit != nil:
		return report.Exited
	case rank.Living:
		return report.Running
	}
	return report.Lost
}

func endingOf(rank *model.Rank) string {
	if rank.Exit == nil {
		return ""
	}
	return ending(rank.Exit)
}

func isLiving(run *model.Run) bool {
	return slices.ContainsFunc(run.Ranks, func(r *model.Rank) bool { return r.Living })
}

// withHang puts a hang before the failures that ended it, and after one that led to it.
func withHang(run *model.Run, hang, failed []finding.Finding) []finding.Finding {
	if len(hang) > 0 && len(failed) > 0 && failed[0].ID == finding.RankFailed {
		i := slices.IndexFunc(run.Ranks, func(r *model.Rank) bool { return r.Rank == failed[0].Ranks[0] })
		if exit := run.Ranks[i].Exit; exit != nil && exit.Stopped == "" && exit.Signal != "SIGKILL" &&
			slices.Contains(hang[0].Ranks, failed[0].Ranks[0]) {
			return append(failed, hang...)
		}
	}
	return append(hang, failed...)
}

// hangAndFailures is for the report. Unless told otherwise, it also calls a shorter wait a hang
// if the job was then killed, and had spent half its working time in it.
func hangAndFailures(run *model.Run, hangAfter time.Duration) []finding.Finding {
	const shortest = 2 * time.Second
	if hangAfter == 0 {
		hangAfter = DefaultHangAfter
		crashed := slices.ContainsFunc(run.Ranks, func(r *model.Rank) bool {
			return r.Abort != nil || r.Exit.Failed() && r.Exit.Stopped == "" && r.Exit.Signal != "SIGKILL"
		})
		if !crashed && !isLiving(run) {
			var workNS int64
			for _, rank := range run.Ranks {
				workNS = max(workNS, rank.WorkNS)
			}
			hangAfter = min(hangAfter, max(shortest, time.Duration(workNS/2)))
		}
	}
	return withHang(run, hangs.Look(run.Ranks).Find(hangAfter.Nanoseconds()), failures(run))
}
