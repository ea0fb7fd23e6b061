package causes

import (
	"maps"
	"slices"

	"github.com/rankprof/rankprof/internal/base/lists"
	"github.com/rankprof/rankprof/internal/base/scalar"
	"github.com/rankprof/rankprof/internal/report"
	"github.com/rankprof/rankprof/internal/summary"
	"github.com/rankprof/rankprof/internal/trace/kernelname"
)

// largestExcess finds the name under which a straggler's GPU has the most time beyond the median of its peers'.
func (j *job) largestExcess(
	s straggler, timesOf func(*summary.GPUSummary) map[string]int64,
) (name string, extraNS int64) {
	var others []map[string]int64
	for _, peer := range s.peers {
		if j.GPUs[peer] != nil && len(j.GPUs[peer].Kernels) > 0 {
			others = append(others, timesOf(j.GPUs[peer]))
		}
	}
	if j.GPUs[s.position] == nil || len(others) == 0 {
		return "", 0
	}
	own := timesOf(j.GPUs[s.position])
	for _, candidate := range slices.Sorted(maps.Keys(own)) {
		theirs := lists.Map(others, func(other map[string]int64) int64 { return other[candidate] })
		if ns := own[candidate] - scalar.Median(theirs); ns > extraNS {
			name = candidate
			extraNS = ns
		}
	}
	return name, extraNS
}

func kernelTimes(s *summary.GPUSummary) map[string]int64 {
	times := map[string]int64{}
	for _, k := range s.Kernels {
		if k.TotalNS != nil && kernelname.Kind(k.Name) != report.CommunicationKernel {
			times[k.Name] = *k.TotalNS
		}
	}
	return times
}

// gpuParts has a GPU's time under the verbs by which a sentence tells of it.
func gpuParts(s *summary.GPUSummary) map[string]int64 {
	g := scalar.OrZero(s.GPU)
	return map[string]int64{
		"computes": scalar.OrZero(g.ComputeNS), "copies": scalar.OrZero(g.ExposedCopyNS), "idles": scalar.OrZero(g.IdleNS),
	}
}
