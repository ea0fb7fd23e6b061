package outcome

import (
	"fmt"
	"slices"

	"github.com/rankprof/rankprof/internal/base/scalar"
	"github.com/rankprof/rankprof/internal/base/words"
	"github.com/rankprof/rankprof/internal/finding"
	"github.com/rankprof/rankprof/internal/model"
	"github.com/rankprof/rankprof/internal/summary"
)

// hostOnlyFormats never hold kernels.
var hostOnlyFormats = []string{"Horovod timeline", "rccl-tests output"}

func noKernels(run *model.Run, gpus []*summary.GPUSummary, earlier []finding.Finding) []finding.Finding {
	explained := map[int]bool{}
	for _, f := range earlier {
		for _, rank := range f.Ranks {
			explained[rank] = explained[rank] || f.ID == finding.ProfilerFailed
		}
	}
	empty := model.Where(run.Ranks, func(r *model.Rank) bool {
		return (r.Profile != nil || len(r.Profiling) > 0) && !explained[r.Rank] && !missedByWindow(r) && !hasKernels(r)
	})
	if len(empty) == 0 {
		return nil
	}
	f := finding.Finding{
		ID: finding.NoKernels, Severity: finding.Info, Ranks: model.Numbers(empty),
		Summary: "the recording holds no GPU kernel",
		Fix: "If there should be some: kernel tracing was off (--kernel-trace, ProfilerActivity.CUDA), " +
			"a filter matched nothing, the kernels ran in " +
			"another process, or the job was killed before the profiler wrote.",
	}
	if len(empty) < len(run.Ranks) {
		f.Summary = "no GPU kernel was recorded on " + words.Ranks(f.Ranks)
	}
	for _, rank := range finding.FirstFew(empty) {
		if launches := scalar.OrZero(gpus[slices.Index(run.Ranks, rank)]).Launches; launches > 0 {
			f.Evidence = append(f.Evidence, fmt.Sprintf("rank %d made %s, so kernels ran and were not traced", rank.Rank,
				words.Count(launches, "launch call")))
		}
	}
	switch formats := run.Formats(); {
	case len(formats) == 1 && slices.Contains(hostOnlyFormats, formats[0]):
		f.Fix = "That is as it should be for " + formats[0] + ". `rankprof run` records them."
	case !run.Foreign:
		f.Fix = "No launch call was seen either, so this is right for a rank that leaves the GPU to others. " +
			"Leave it out with `run --ranks`."
	}
	return []finding.Finding{f}
}
