package counters

// Roof is one thing that can bound a kernel. Work and Peak are formulas: its operations or bytes
// in a dispatch, and the most that the GPU can do of them in a nanosecond.
type Roof struct {
	Key string
	// Unit is the hardware that does the work. The roofs of one unit share its time.
	Unit       string
	Work, Peak string
}

// Roofs are the ceilings of the roofline.
var Roofs = []Roof{
	{"hbm", "hbm", "hbm_bytes", "hbm_peak"},
	{"l2", "l2", "l1_to_l2_bytes", "l2_peak"},
	{"l1", "l1", "roof_l1_bytes", "64 * cu_ghz"},
	{"lds", "lds", "lds_bytes", "lds_peak"},
	{"valu_f16", "valu", "valu_f16", "valu_peak"},
	{"valu_f32", "valu", "valu_f32", "valu_peak"},
	{"valu_f64", "valu", "valu_f64", "valu_peak"},
	{"valu_int", "valu", "valu_iops", "64 * cu_ghz"},
	{"mfma_f6f4", "mfma", "mfma_f6f4", "mfma_f6f4_peak"},
	{"mfma_f8", "mfma", "mfma_f8", "mfma_f8_peak"},
	{"mfma_bf16", "mfma", "mfma_bf16", "mfma_bf16_peak"},
	{"mfma_f16", "mfma", "mfma_f16", "mfma_f16_peak"},
	{"mfma_f32", "mfma", "mfma_f32", "mfma_f32_peak"},
	{"mfma_f64", "mfma", "mfma_f64", "mfma_f64_peak"},
	{"mfma_i8", "mfma", "mfma_i8", "mfma_i8_peak"},
}
