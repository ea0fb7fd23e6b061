package metrics

import (
	"fmt"
	"math"

	"github.com/rankprof/rankprof/internal/system/counters"
	"github.com/rankprof/rankprof/internal/trace"
)

// Counters that are compared come from different passes, and each also counts what else the GPU did meanwhile.
// So a part must exceed its whole by this much, and a rate its peak, before it is called impossible.
// The MI300's last-level cache can serve three times HBM's bandwidth.
const (
	impossibleFactor = 4
	impossibleSlack  = 10_000
)

// partsAndWholes are counts of which the first cannot exceed the second.
var partsAndWholes = []struct{ part, whole, what string }{
	{"TCC_HIT + TCC_MISS", "TCC_REQ", "L2 has %.0f hits and misses for %.0f requests"},
	{"TCC_EA_RDREQ_32B", "TCC_EA_RDREQ", "L2 makes %.0f short reads among %.0f reads"},
	{"TCC_EA_WRREQ_64B", "TCC_EA_WRREQ", "L2 makes %.0f long writes among %.0f writes"},
	{"SQ_LDS_BANK_CONFLICT", "SQ_LDS_IDX_ACTIVE", "LDS has conflicts in %.0f of %.0f cycles"},
	{"SQ_INSTS_VALU", "SQ_INSTS", "%.0f of %.0f instructions are vector instructions"},
}

// doubts says, for each of e.kernels, why its counters cannot be true, or has "".
func (e *evaluator) doubts() []string {
	doubts := make([]string, e.kernels.Len())
	check := func(formula string, fault func(ratio) string) {
		for id, sum := range e.byKernel(formula) {
			if doubts[id] == "" && sum.dispatches > 0 {
				doubts[id] = fault(sum)
			}
		}
	}
	check("SQ_WAVES / grid", func(r ratio) string {
		if r.dividend > 0 {
			return ""
		}
		return "it ran, but SQ_WAVES is 0"
	})
	for _, pair := range partsAndWholes {
		check("("+pair.part+") / "+pair.whole, func(r ratio) string {
			if r.dividend <= impossibleFactor*r.divisor+impossibleSlack*float64(r.dispatches) {
				return ""
			}
			return fmt.Sprintf(pair.what, r.dividend, r.divisor)
		})
	}
	for _, roof := range counters.Roofs {
		peak := e.GPU.TheoreticalPeak(roof)
		check("("+roof.Work+") / ns", func(r ratio) string {
			if math.IsNaN(peak) || r.value() <= impossibleFactor*peak {
				return ""
			}
			return fmt.Sprintf("%s runs at %.0f %s, where its peak is %.0f", roof.Name, r.value(), roof.Unit, peak)
		})
	}
	e.doubtNegatives(doubts)
	return doubts
}

func (e *evaluator) doubtNegatives(doubts []string) {
	faulty := map[trace.NameID]string{}
	for input, name := range e.recorded {
		// What a profiler derives is a difference at times, and may fall below 0 by chance.
		if counters.Block(input) == "" {
			continue
		}
		column := e.Columns[input]
		for _, row := range e.chosen {
			// No counter is wider than 48 bits, but there are hundreds of instances.
			if value := column[row]; value < 0 || value > 1<<60 {
				faulty[e.kernelOf[row]] = max(faulty[e.kernelOf[row]], fmt.Sprintf("%s is %g", name, value))
			}
		}
	}
	for id, fault := range faulty {
		doubts[id] = fault
	}
}
