package metrics

import (
	"fmt"
	"math"
	"slices"
	"strings"

	"github.com/rankprof/rankprof/internal/base/words"
	"github.com/rankprof/rankprof/internal/report"
	"github.com/rankprof/rankprof/internal/system/counters"
)

// The figures that are summed for each kernel, beside its use of each roof.
const (
	gflops = iota
	intensityL1
	intensityL2
	intensityHBM
	duration
	wavesPerSIMD
	kernelFigures
)

var kernelFormulas = [kernelFigures]string{
	gflops: "roof_flops / ns", intensityL1: "roof_flops / roof_l1_bytes", intensityL2: "roof_flops / roof_l2_bytes",
	intensityHBM: "roof_flops / hbm_bytes", duration: "ns", wavesPerSIMD: "grid / 64 / (4 * cus)",
}

// kernelSums is one kernel over some teams.
type kernelSums struct {
	figures [kernelFigures]ratio
	// roofs has, for each of counters.Roofs, the time that the work needs at the ceiling over the time that it took.
	roofs    []ratio
	ceilings []report.Ceiling
	doubted  bool
}

func (k *kernelSums) merge(other *kernelSums) {
	for i := range k.figures {
		k.figures[i].merge(other.figures[i])
	}
	for i := range k.roofs {
		if k.roofs[i].dispatches == 0 && other.roofs[i].dispatches > 0 {
			k.ceilings = slices.Clone(k.ceilings)
			k.ceilings[i] = other.ceilings[i]
		}
		k.roofs[i].merge(other.roofs[i])
	}
	k.doubted = k.doubted || other.doubted
}

// kernelSums is indexed by the numbers of e.kernels.
func (e *evaluator) kernelSums(ceilings []report.Ceiling) []kernelSums {
	sums := make([]kernelSums, e.kernels.Len())
	for figure, formula := range kernelFormulas {
		for id, sum := range e.byKernel(formula) {
			sums[id].figures[figure] = sum
		}
	}
	for i, roof := range counters.Roofs {
		for id, rate := range e.byKernel("(" + roof.Work + ") / ns") {
			rate.dividend /= ceilings[i].Value
			if math.IsNaN(rate.dividend) {
				rate = ratio{}
			}
			sums[id].roofs = append(sums[id].roofs, rate)
			sums[id].ceilings = ceilings
		}
	}
	return sums
}

func (k *kernelSums) roofline() *report.Roofline {
	roofline := report.Roofline{
		GFLOPS: known(k.figures[gflops].value()), AIL1: known(k.figures[intensityL1].value()),
		AIL2: known(k.figures[intensityL2].value()), AIHBM: known(k.figures[intensityHBM].value()),
	}
	if roofline == (report.Roofline{}) {
		return nil
	}
	return &roofline
}

const (
	// boundShare is how much of a ceiling a kernel must reach for that to explain its time. A plain copy
	// of a few megabytes reaches 50 to 60% of HBM's, and tuned kernels 80 to 90%.
	boundShare = 0.4
	// shortNS is below what it takes to fill a GPU and drain it again several times over.
	shortNS = 20_000
)

// nearest finds the part of the GPU that the kernel keeps busiest, and that part's largest roof.
func (k *kernelSums) nearest() (roof int, share float64, shares map[string]float64) {
	shares = map[string]float64{}
	roof = -1
	for i, r := range counters.Roofs {
		if k.roofs[i].divisor > 0 {
			shares[r.Part] += k.roofs[i].value()
		}
	}
	for i, r := range counters.Roofs {
		switch {
		case k.roofs[i].divisor <= 0:
		case roof < 0, shares[r.Part] > share, r.Part == counters.Roofs[roof].Part &&
			k.roofs[i].value() > k.roofs[roof].value():
			roof = i
			share = shares[r.Part]
		}
	}
	return roof, share, shares
}

// verdict is nil if the counters are doubted, or too few to rule out the usual bounds.
func (k *kernelSums) verdict() *report.Verdict {
	nearest, share, shares := k.nearest()
	has := func(part string) bool {
		_, found := shares[part]
		return found
	}
	canCountMatrices := slices.ContainsFunc(k.ceilings, func(c report.Ceiling) bool {
		return strings.HasPrefix(c.Roof, "mfma") && !math.IsNaN(c.Value)
	})
	coversUsualBounds := has("hbm") && (has("valu") || has("issue")) && (has("mfma") || !canCountMatrices)
	if k.doubted || nearest < 0 || share < boundShare && !coversUsualBounds {
		return nil
	}
	roof := counters.Roofs[nearest]
	ceiling := k.ceilings[nearest]
	verdict := &report.Verdict{Bound: "latency", Ceiling: ceiling, Percent: 100 * share}
	cause := ""
	switch {
	case share >= boundShare && roof.Unit == counters.Bandwidth:
		verdict.Bound = "memory"
	case share >= boundShare:
		verdict.Bound = "compute"
	case k.figures[wavesPerSIMD].value() < 1:
		cause = " (small grid)"
	case k.figures[duration].value() < shortNS:
		cause = " (short)"
	case !has("mfma"):
		cause = " (or MFMA, uncounted)"
	}
	height := fmt.Sprintf("%.0f %s", ceiling.Value, ceiling.Unit)
	if roof.Part == "issue" {
		height = "rate"
	}
	verdict.Summary = fmt.Sprintf("%s bound%s: %s at %s of %s %s", verdict.Bound, cause, roof.Name, percent(share),
		ceiling.Source, height)
	return verdict
}

func percent(share float64) string { return words.Percent(int64(math.Ceil(share*1e6)), 1e6) }
