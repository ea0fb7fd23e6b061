package counters

import (
	"math"

	"github.com/rankprof/rankprof/internal/report"
)

// Roof is one thing that can bound a kernel. Work and Peak are formulas: its operations or bytes
// in a dispatch, and the most that the GPU can do of them in a nanosecond.
type Roof struct {
	Key string
	// Part is the hardware that does the work. The roofs of one part share its time.
	Part       string
	Name, Unit string
	Work, Peak string
}

// The units of roofs.
const (
	Bandwidth = "GB/s"
	flops     = "Gflop/s"
)

// Roofs are the ceilings of the roofline.
var Roofs = []Roof{
	{"hbm", "hbm", "HBM", Bandwidth, "hbm_bytes", "hbm_peak"},
	{"l2", "l2", "L2", Bandwidth, "l1_to_l2_bytes", "l2_peak"},
	{"l1", "l1", "vL1D", Bandwidth, "roof_l1_bytes", "64 * cu_ghz"},
	{"lds", "lds", "LDS", Bandwidth, "lds_bytes", "lds_peak"},
	{"valu_f16", "valu", "VALU F16", flops, "valu_f16", "valu_peak"},
	{"valu_f32", "valu", "VALU F32", flops, "valu_f32", "valu_peak"},
	{"valu_f64", "valu", "VALU F64", flops, "valu_f64", "valu_peak"},
	// Integer work, conversions and moves fill the vector unit too, and gfx908 counts no operations at all.
	{"valu_issue", "issue", "VALU issue", "Gslot/s", "SQ_ACTIVE_INST_VALU", "cu_ghz"},
	{"mfma_f6f4", "mfma", "MFMA F6F4", flops, "mfma_f6f4", "mfma_f6f4_peak"},
	{"mfma_f8", "mfma", "MFMA F8", flops, "mfma_f8", "mfma_f8_peak"},
	{"mfma_bf16", "mfma", "MFMA BF16", flops, "mfma_bf16", "mfma_bf16_peak"},
	{"mfma_f16", "mfma", "MFMA F16", flops, "mfma_f16", "mfma_f16_peak"},
	{"mfma_f32", "mfma", "MFMA F32", flops, "mfma_f32", "mfma_f32_peak"},
	{"mfma_f64", "mfma", "MFMA F64", flops, "mfma_f64", "mfma_f64_peak"},
	{"mfma_i8", "mfma", "MFMA I8", "Giop/s", "mfma_i8", "mfma_i8_peak"},
}

// Ceiling returns a roof's measured height, or else its theoretical one. The Value is NaN if it has neither.
func (g *GPU) Ceiling(roof Roof) report.Ceiling {
	ceiling := report.Ceiling{Roof: roof.Key, Unit: roof.Unit, Value: g.Measured[roof.Key], Source: report.Measured}
	if ceiling.Value == 0 {
		ceiling.Value = g.TheoreticalPeak(roof)
		ceiling.Source = report.Theoretical
	}
	return ceiling
}

// TheoreticalPeak is NaN if the GPU lacks the roof's hardware, or too little is known of it.
func (g *GPU) TheoreticalPeak(roof Roof) float64 {
	table := TableOf(g.Arch)
	for _, name := range table.Formula(roof.Work).names() {
		if g.Arch == "" || !exists(name, g.Arch) {
			return math.NaN()
		}
	}
	if roof.Key == "hbm" && g.HBMGBPerS == 0 && g.dataSheetHBM() > 0 {
		return g.dataSheetHBM()
	}
	return g.Constant(table.Formula(roof.Peak))
}
