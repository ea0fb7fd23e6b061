package counters

import (
	"cmp"
	"math"
	"strings"

	"github.com/rankprof/rankprof/internal/model"
)

// Properties of a model.Agent that only some recordings have. The others are rocprofv3's.
const (
	PropertyL2Channels = "l2_channels"
	PropertySQCs       = "sqc_count"
	// PropertyHBM is the theoretical bandwidth in GB/s. 0 says that the recording tried to find it, and failed.
	PropertyHBM = "hbm_bandwidth"
	// PropertyNoAGPRs is 1 if the recording has no count of accumulation registers, so that a shape's 0 is unknown.
	PropertyNoAGPRs = "no_agpr_count"
	// PropertyMeasured starts the name of a ceiling that a benchmark measured. Its Roof.Key follows.
	PropertyMeasured = "measured_"
)

// GPU is what formulas need to know of a device. What is unknown is 0.
type GPU struct {
	Arch, Product                                   string // Arch is one of Architectures, or ""
	CUs, Engines, Dies, SQCs, L2Channels, WaveSlots float64
	MHz, HBMGBPerS                                  float64
	// Measured holds the ceilings of a roofline benchmark, by Roof.Key.
	Measured map[string]float64
	NoAGPRs  bool
}

// A die's share of what no recording but rocprof-compute's describes.
var dieLayouts = map[string]struct{ l2Channels, waveSlots float64 }{
	"gfx908": {32, 40}, "gfx90a": {32, 32}, "gfx942": {16, 32}, "gfx950": {16, 32},
}

// dataSheetHBM is the bandwidth in GB/s of a whole device, or of one die of an MI250.
// A partition's share depends on a memory mode that recordings do not give.
func (g *GPU) dataSheetHBM() float64 {
	switch {
	case g.Arch == "gfx908":
		return 1228.8
	case g.Arch == "gfx90a":
		return 1638.4
	case g.Arch == "gfx942" && g.Dies == 8 && strings.Contains(g.Product, "MI325"):
		return 6000
	case g.Arch == "gfx942" && g.Dies >= 6:
		return 5324.8
	case g.Arch == "gfx950" && g.Dies == 8:
		return 8000
	}
	return 0
}

// GPUOf describes a recording's device, and fills in what follows from its architecture.
func GPUOf(agent model.Agent) *GPU {
	p := agent.Properties
	g := &GPU{
		Arch: Architecture(agent.Arch), Product: agent.Product, Measured: map[string]float64{},
		CUs: p["cu_count"], Engines: p["num_shader_banks"], Dies: p["num_xcc"], MHz: p["max_engine_clk_fcompute"],
		NoAGPRs: p[PropertyNoAGPRs] == 1,
	}
	if g.Arch == "gfx908" || g.Arch == "gfx90a" {
		g.Dies = 1
	}
	layout := dieLayouts[g.Arch]
	g.L2Channels = cmp.Or(p[PropertyL2Channels], g.Dies*layout.l2Channels)
	g.WaveSlots = cmp.Or(p["max_waves_per_cu"], layout.waveSlots)
	g.SQCs = p[PropertySQCs]
	if g.SQCs == 0 && g.Engines > 0 {
		g.SQCs = sqcCount(g)
	}
	if bandwidth, recorded := p[PropertyHBM]; recorded {
		g.HBMGBPerS = bandwidth
	} else {
		g.HBMGBPerS = g.dataSheetHBM()
	}
	for name, value := range p {
		if key, isCeiling := strings.CutPrefix(name, PropertyMeasured); isCeiling && value > 0 {
			g.Measured[key] = value
		}
	}
	return g
}

// sqcCount follows from two compute units of an engine sharing their instruction and scalar caches.
func sqcCount(g *GPU) float64 {
	perEngine := math.Ceil(g.CUs / g.Engines)
	return math.Ceil(perEngine/2) * g.Engines
}

// variable returns NaN for what is unknown, and for any name that is not the GPU's.
func (g *GPU) variable(name string) float64 {
	var value float64
	switch name {
	case "cus":
		value = g.CUs
	case "engines":
		value = g.Engines
	case "dies":
		value = g.Dies
	case "sqcs":
		value = g.SQCs
	case "l2_channels":
		value = g.L2Channels
	case "wave_slots":
		value = g.WaveSlots
	case "ghz":
		value = g.MHz / 1000
	case "hbm_peak":
		value = g.HBMGBPerS
	}
	if value <= 0 {
		return math.NaN()
	}
	return value
}

// ActiveCUs turns the mean number of busy SIMDs into compute units, as AMD's model does:
// each full set of wave slots stands for 8 units, and the remainder for at most 8 more.
func (g *GPU) ActiveCUs(busySIMDs float64) float64 {
	simds := math.RoundToEven(busySIMDs)
	slots := g.variable("wave_slots")
	return math.Trunc(min(simds/slots*8+min(math.Mod(simds, slots), 8), g.variable("cus")))
}
