package outcome

import (
	"fmt"
	"slices"
	"strings"

	"github.com/rankprof/rankprof/internal/base/lazy"
	"github.com/rankprof/rankprof/internal/base/lists"
	"github.com/rankprof/rankprof/internal/base/words"
	"github.com/rankprof/rankprof/internal/finding"
	"github.com/rankprof/rankprof/internal/model"
	"github.com/rankprof/rankprof/internal/trace"
)

// profilerFindings says why a profiler that `run` started left nothing, or less than it should have.
func profilerFindings(run *model.Run) []finding.Finding {
	var stories []story
	byStory := map[story]*finding.Finding{}
	for _, rank := range run.Ranks {
		for _, s := range storiesOf(rank) {
			evidence := s.evidence
			s.evidence = ""
			if byStory[s] == nil {
				byStory[s] = &finding.Finding{ID: s.id, Severity: s.severity, Fix: s.fix}
				stories = append(stories, s)
			}
			byStory[s].AddCase(evidence, rank.Rank)
		}
	}
	findings := failedPasses(run)
	for _, s := range stories {
		f := byStory[s]
		f.Summary = fmt.Sprintf("on %s, %s", words.Ranks(f.Ranks), s.text)
		if f.ID == finding.ProfileWindow {
			f.Ranks = nil // none is at fault
		}
		findings = append(findings, *f)
	}
	return findings
}

// A story is what happened to one rank's profiler. Ranks with the same story share a finding.
type story struct {
	id                  finding.ID
	severity            finding.Severity
	text, fix, evidence string
}

func storiesOf(rank *model.Rank) (stories []story) {
	if len(rank.Profiling) == 0 {
		return nil
	}
	first := rank.Profiling[0]
	launches := kernelLaunches(rank)
	switch {
	case hasKernels(rank):
	case launches > 0 && first.Kernel != "" && first.Problem == "" && !wasCutShort(rank):
		return []story{noneMatched(first)}
	case missedByWindow(rank):
		return []story{{
			finding.ProfileWindow, finding.Info,
			"kernels were launched, but none was recorded in the profiler's window: " + sharedWindow(first.Window),
			windowFix(first) + " If kernels did run in the window, `rankprof doctor PROGRAM` checks the profiler.",
			fmt.Sprintf("rank %d made %s", rank.Rank, words.Count(launches, "launch call")),
		}}
	case launches > 0:
		cause, fix := whyEmpty(rank, first)
		return []story{{
			finding.ProfilerFailed, finding.Error, fmt.Sprintf("kernels were launched, but %s recorded none: %s", first.Tool,
				cause),
			fix,
			fmt.Sprintf("rank %d made %s; its profiler's folder is %s", rank.Rank, words.Count(launches, "launch call"),
				first.Folder),
		}}
	case !first.Wrote && (first.Problem != "" || wasCutShort(rank)):
		cause, fix := whyEmpty(rank, first)
		return []story{{finding.ProfilerFailed, finding.Warning, "there is no GPU profile: " + cause, fix, first.Folder}}
	}
	troubled := lists.Where(rank.Profiling, func(p model.Profiling) bool { return p.Problem != "" })
	passesByProblem, problems := lists.GroupBy(troubled, func(p model.Profiling) string { return p.Problem })
	for _, problem := range lists.Set(problems) {
		passes := passesByProblem[problem]
		stories = append(stories, story{
			finding.ProfilerFailed, finding.Warning, problem + inPasses(passes), problemFix, passes[0].Folder,
		})
	}
	if first.Window != "" {
		stories = append(stories, story{
			finding.ProfileWindow, finding.Info, "the GPU figures cover only " + sharedWindow(first.Window),
			windowFix(first), fmt.Sprintf("rank %d: %s", rank.Rank, first.Window),
		})
	}
	if hasKernels(rank) {
		stories = append(stories, withoutCounters(rank)...)
	}
	return stories
}

func hasKernels(rank *model.Rank) bool {
	return rank.Profile != nil &&
		slices.ContainsFunc(rank.Profile.Passes, func(p model.Pass) bool { return p.Kernels > 0 })
}

// missedByWindow reports whether a rank's profiler did as it was told, and may have no kernel for that reason alone.
func missedByWindow(rank *model.Rank) bool {
	if len(rank.Profiling) == 0 || kernelLaunches(rank) == 0 {
		return false
	}
	p := rank.Profiling[0]
	// Whole steps of training do have kernels.
	mayBeEmpty := p.Window != "" && !strings.HasPrefix(p.Window, "step")
	// AMD's tools write nothing for an empty window, so only a rank's orderly end shows that nothing was lost.
	return mayBeEmpty && p.Problem == "" && (p.Wrote || !wasCutShort(rank))
}

var measuredSeconds = lazy.Regexp(`^seconds \d+\.\d-\d+\.\d`)

// sharedWindow leaves out the times that each rank measures for itself, or thousands would give a finding each.
func sharedWindow(window string) string {
	return measuredSeconds().ReplaceAllLiteralString(window, "some seconds")
}

func windowFix(p model.Profiling) string {
	switch {
	case p.Path != "":
		return "`rankprof run --seconds` chooses another part, and `--with rocprofv3` without it traces the whole run."
	case strings.Contains(p.Window, "cut short"):
		return "`rankprof run --steps` or `--seconds` chooses another part. " +
			"`--tool-arg max_seconds=N` and `--tool-arg max_megabytes=N` raise the limits."
	}
	return "`rankprof run --steps` or `--seconds` chooses another part."
}

const problemFix = "The folders below hold what the profiler printed, and any files that it left. " +
	"`rankprof doctor` checks an install; --with names another profiler."

func kernelLaunches(rank *model.Rank) (count int64) {
	for _, total := range rank.Totals {
		if total.Class == trace.ClassHIP && strings.Contains(total.Name, "Launch") && total.Name != "hipLaunchHostFunc" {
			count += total.Calls
		}
	}
	return count
}

func wasCutShort(rank *model.Rank) bool { return rank.Exit == nil || rank.Exit.Signal != "" }

func whyEmpty(rank *model.Rank, p model.Profiling) (cause, fix string) {
	const endWell = "Let the job end by itself, with fewer steps or a longer time limit."
	switch {
	case rank.Exit == nil && p.Problem == "" && p.Path == "":
		return "the rank was killed outright or is still running, and its profiler's window has not closed",
			"Choose an earlier part of the run with --steps or --seconds."
	case rank.Exit == nil && p.Problem == "":
		return "the rank was killed outright or is still running, and its profiler writes only at the end", endWell
	case p.Problem != "" && p.Path == "":
		return p.Problem, "Remove that cause and run again, or name another profiler with --with."
	case p.Problem != "":
		return p.Problem, problemFix
	case wasCutShort(rank):
		return fmt.Sprintf("%s ended the rank before its profiler could write", rank.Exit.Signal), endWell
	case p.Window != "":
		return "its trace of " + p.Window + " holds none",
			"Look in the job's output for what PyTorch's profiler printed."
	case p.Wrote:
		return "its files hold no dispatch",
			"The launches may have failed, or the profiler may be for another ROCm than the program loads: " +
				"`rankprof doctor PROGRAM` checks both."
	}
	return "it wrote no file",
		"A profiler writes as the program exits, so _exit and a full disk lose all. " +
			"It must also be for the ROCm that the program loads, " +
			"and keep its variables through any wrapper script: `rankprof doctor PROGRAM` checks the former."
}

func noneMatched(p model.Profiling) story {
	return story{
		finding.CountersMissing, finding.Warning,
		"no counters were collected, as when no kernel matches --kernel " + words.Command(p.Kernel),
		"Check the pattern against the kernels' names in a report of a run without it.", p.Folder,
	}
}

// withoutCounters finds passes that hold kernels and no counter. Profilers only warn of counters that they do not know.
func withoutCounters(rank *model.Rank) []story {
	var bare []model.Profiling
	for _, p := range rank.Profiling {
		if len(p.Counters) > 0 && p.Problem == "" && slices.ContainsFunc(rank.Profile.Passes, func(pass model.Pass) bool {
			return (pass.Name == p.Pass || len(rank.Profiling) == 1) && pass.Kernels > 0 && len(pass.Counters) == 0
		}) {
			bare = append(bare, p)
		}
	}
	switch {
	case len(bare) == 0:
		return nil
	case bare[0].Kernel != "" && len(bare) == len(rank.Profiling):
		return []story{noneMatched(bare[0])}
	}
	return []story{{
		finding.CountersMissing, finding.Warning, bare[0].Tool + " recorded kernels but no counters" + inPasses(bare),
		"Look in the job's output for counters that the profiler does not know, and check that --gpu names the nodes' GPU.",
		bare[0].Folder + " was to hold " + words.List(bare[0].Counters, 8),
	}}
}

func inPasses(records []model.Profiling) string {
	var names []string
	for _, p := range records {
		if p.Pass != "" {
			names = append(names, p.Pass)
		}
	}
	if len(names) == 0 {
		return ""
	}
	return " (in " + words.List(names, 4) + ")"
}

func failedPasses(run *model.Run) []finding.Finding {
	missing := lists.Where(run.Passes, func(p model.PlannedPass) bool { return !p.Outcome.IsComplete() })
	if len(missing) == 0 {
		return nil
	}
	f := finding.Finding{
		ID: finding.PassFailed, Severity: finding.Warning,
		Fix: "Remove the cause, and run the missing passes: " +
			words.Command(append([]string{"rankprof", "run", "--resume", "-o", run.Path, "--"}, run.Command...)...),
	}
	first := missing[max(0, slices.IndexFunc(missing, func(p model.PlannedPass) bool { return p.Outcome != nil }))]
	switch {
	case first.Outcome != nil:
		f.Severity = finding.Error
		f.Summary = fmt.Sprintf("%s failed: %s", first.Name, first.Outcome.Describe())
	case first.Started:
		f.Summary = first.Name + " is still running, or was killed outright"
	default:
		f.Summary = first.Name + " has not run"
	}
	f.Summary += fmt.Sprintf("; %d of %d passes are complete", len(run.Passes)-len(missing), len(run.Passes))
	names := lists.Map(missing, func(p model.PlannedPass) string { return p.Name })
	f.Evidence = []string{"missing: " + words.List(names, finding.MaxEvidence)}
	if first.Started && !strings.HasPrefix(run.Launch+"/", first.Name+"/") {
		f.Evidence = append(f.Evidence, "for that launch: "+words.Command("rankprof", "report", run.Path+"/"+first.Name))
	}
	return []finding.Finding{f}
}

// failedInAnotherPass reports whether the run's status is that of a pass other than the reported one, which pass-failed
// tells of.
func failedInAnotherPass(run *model.Run) bool {
	return slices.ContainsFunc(run.Passes, func(p model.PlannedPass) bool {
		return p.Outcome.IsComplete() && strings.HasPrefix(run.Launch+"/", p.Name+"/")
	})
}
