package analysis

import (
	"fmt"
	"slices"

	"github.com/rankprof/rankprof/internal/analysis/gpu"
	"github.com/rankprof/rankprof/internal/base/words"
	"github.com/rankprof/rankprof/internal/finding"
	"github.com/rankprof/rankprof/internal/model"
	"github.com/rankprof/rankprof/internal/read/format/rccltests"
	"github.com/rankprof/rankprof/internal/report"
)

// addGPU completes a rank's report. Our own totals of calls and waiting go before a profiler's, which may cover only a
// part of the run.
func addGPU(r *report.RankReport, own *model.Rank, gpus *gpu.Result, choice model.Filter, isForeign bool) {
	rank := gpus.Find(r.Rank)
	r.RankGPUReport = rank.Report(choice)
	if isForeign || choice.Range != "" {
		r.Calls = append([]report.CallTotal{}, rank.Calls...)
		r.Ranges = r.Ranges[:0]
	}
	positions := make(map[string]int, len(r.Ranges))
	for i, total := range r.Ranges {
		positions[total.Name] = i
	}
	for _, total := range rank.Ranges {
		if i, isOwn := positions[total.Name]; isOwn {
			r.Ranges[i].GPUNS = total.GPUNS
		} else {
			r.Ranges = append(r.Ranges, total)
		}
	}
	report.LargestFirst(r.Ranges)
	// The waiting of a few steps would be read against the whole run's time.
	isPartial := len(own.Profiling) > 0 && own.Profiling[0].Window != ""
	if w := gpus.Waiting.Ranks[r.Rank]; !isPartial && w != nil && w.Matched > 0 && r.WaitNS == nil {
		r.WaitNS = &w.WaitNS
		r.CausedWaitNS = &w.CausedNS
		r.WaitCoverage = new(float64(w.Matched) / float64(w.Collectives))
	}
}

func formatsOf(run *model.Run) []string {
	formats := []string{}
	for _, rank := range where(run.Ranks, func(r *model.Rank) bool { return r.Profile != nil }) {
		for _, format := range rank.Profile.Formats {
			if !slices.Contains(formats, format) {
				formats = append(formats, format)
			}
		}
	}
	return formats
}

// gpuFindings adds to those made so far, and does not say again what they say.
func gpuFindings(
	run *model.Run, gpus *gpu.Result, choice model.Filter, earlier []finding.Finding,
) (findings []finding.Finding) {
	if !slices.ContainsFunc(earlier, func(f finding.Finding) bool { return f.ID == finding.Straggler }) {
		findings = gpus.Straggler()
	}
	return slices.Concat(findings, wrongValues(gpus.Benchmark), rccltests.Failures(gpus.Benchmark),
		noKernels(run, gpus, earlier), gpus.Losses(choice))
}

// hostOnlyFormats never hold kernels.
var hostOnlyFormats = []string{"Horovod timeline", "rccl-tests output"}

func noKernels(run *model.Run, gpus *gpu.Result, earlier []finding.Finding) []finding.Finding {
	explained := map[int]bool{}
	for _, f := range earlier {
		for _, rank := range f.Ranks {
			explained[rank] = explained[rank] || f.ID == profilerFailed
		}
	}
	empty := where(run.Ranks, func(r *model.Rank) bool {
		return (r.Profile != nil || len(r.Profiling) > 0) && !explained[r.Rank] && !missedByWindow(r) &&
			(r.Profile == nil || !slices.ContainsFunc(r.Profile.Passes, func(p model.Pass) bool { return p.Kernels > 0 }))
	})
	if len(empty) == 0 {
		return nil
	}
	f := finding.Finding{
		ID: finding.NoKernels, Severity: finding.Info, Ranks: numbersOf(empty), Summary: "the recording holds no GPU kernel",
		Fix: "If there should be some: kernel tracing was off (--kernel-trace, ProfilerActivity.CUDA), " +
			"a filter matched nothing, the kernels ran in " +
			"another process, or the job was killed before the profiler wrote.",
	}
	if len(empty) < len(run.Ranks) {
		f.Summary = "no GPU kernel was recorded on " + words.Ranks(f.Ranks)
	}
	for _, rank := range firstFew(empty) {
		if launches := gpus.Find(rank.Rank).Launches; launches > 0 {
			f.Evidence = append(f.Evidence, fmt.Sprintf("rank %d made %s, so kernels ran and were not traced", rank.Rank,
				words.Count(launches, "launch call")))
		}
	}
	switch formats := formatsOf(run); {
	case len(formats) == 1 && slices.Contains(hostOnlyFormats, formats[0]):
		f.Fix = "That is as it should be for " + formats[0] + ". `rankprof run` records them."
	case !run.Foreign:
		f.Fix = "No launch call was seen either, so this is right for a rank that leaves the GPU to others. " +
			"Leave it out with `run --ranks`."
	}
	return []finding.Finding{f}
}

func wrongValues(rows []report.BenchmarkRow) []finding.Finding {
	f := finding.Finding{
		ID: rccltests.WrongResults, Severity: finding.Error,
		Fix: "Do not trust this set-up. `rankprof doctor` checks RCCL's plugin and settings; " +
			"then run the test on fewer nodes to find the link.",
	}
	for _, row := range rows {
		if row.Wrong != nil && *row.Wrong > 0 {
			f.Evidence = append(f.Evidence, fmt.Sprintf("%s at %s", words.Count(*row.Wrong, "wrong value"),
				words.Bytes(row.Bytes)))
		}
	}
	if len(f.Evidence) == 0 {
		return nil
	}
	f.Summary = fmt.Sprintf("the benchmark got wrong values in %s", words.Count(len(f.Evidence), "measurement"))
	f.Evidence = firstFew(f.Evidence)
	return []finding.Finding{f}
}
