package rocm

import (
	"fmt"
	"maps"
	"path/filepath"
	"slices"
	"strings"

	"github.com/rankprof/rankprof/internal/base/lazy"
)

// Target is a GPU, or what a code object was built for: a processor and its features.
type Target struct {
	Processor string
	// XNACK and SRAMECC are '+', '-', or 0 for either.
	XNACK, SRAMECC byte
}

var targetPattern = lazy.Regexp(`^(gfx[0-9a-f]{3,4}|gfx[0-9-]+generic|amdgcnspirv)((?::(?:xnack|sramecc)[+-])*)$`)

// ParseTarget reads a name such as gfx90a:sramecc+:xnack-.
func ParseTarget(text string) (Target, bool) {
	match := targetPattern().FindStringSubmatch(text)
	if match == nil {
		return Target{Processor: text}, false
	}
	feature := func(name string) byte {
		if _, rest, found := strings.Cut(match[2], name); found {
			return rest[0]
		}
		return 0
	}
	return Target{match[1], feature("xnack"), feature("sramecc")}, true
}

func (t Target) String() string {
	text := t.Processor
	if t.SRAMECC != 0 {
		text += ":sramecc" + string(t.SRAMECC)
	}
	if t.XNACK != 0 {
		text += ":xnack" + string(t.XNACK)
	}
	return text
}

// genericTargets is from LLVM's AMDGPU usage guide.
var genericTargets = map[string]string{
	"gfx9-generic":    "gfx900 gfx902 gfx904 gfx906 gfx909 gfx90c",
	"gfx9-4-generic":  "gfx940 gfx941 gfx942 gfx950",
	"gfx10-1-generic": "gfx1010 gfx1011 gfx1012 gfx1013",
	"gfx10-3-generic": "gfx1030 gfx1031 gfx1032 gfx1033 gfx1034 gfx1035 gfx1036",
	"gfx11-generic":   "gfx1100 gfx1101 gfx1102 gfx1103 gfx1150 gfx1151 gfx1152 gfx1153",
	"gfx12-generic":   "gfx1200 gfx1201",
}

// RunsOn reports whether code built for the target runs on a device. SPIR-V is compiled when it is loaded.
func (t Target) RunsOn(device Target) bool {
	agree := func(a, b byte) bool { return a == 0 || b == 0 || a == b }
	return (t.Processor == device.Processor || t.Processor == "amdgcnspirv" ||
		slices.Contains(strings.Fields(genericTargets[t.Processor]), device.Processor)) &&
		agree(t.XNACK, device.XNACK) && agree(t.SRAMECC, device.SRAMECC)
}

// ProcessorOf names a GPU by its version, as HSA_OVERRIDE_GFX_VERSION gives it: 9.0.10 is gfx90a.
func ProcessorOf(v Version) string { return fmt.Sprintf("gfx%d%x%x", v.Major, v.Minor, v.Patch) }

var instinctProcessors = map[string]string{
	"MI50": "gfx906", "MI60": "gfx906", "MI100": "gfx908", "MI210": "gfx90a", "MI250": "gfx90a",
	"MI300": "gfx942", "MI308": "gfx942", "MI325": "gfx942", "MI350": "gfx950", "MI355": "gfx950",
}

// InstinctProcessor returns gfx90a for MI250X, or "" for a product that it does not know.
func InstinctProcessor(product string) string {
	return instinctProcessors[strings.TrimRight(strings.ToUpper(product), "AX")]
}

// GPU is a device that the kernel driver knows.
type GPU struct {
	Processor   string
	Firmware    int // -1 if it cannot be read
	RenderMinor int
	Size        GPUSize
}

// GPUSize is what peak rates follow from. What the driver does not tell is 0.
type GPUSize struct{ CUs, Engines, Dies, WavesPerCU, MHz int }

func sizeOf(p map[string]int) GPUSize {
	size := GPUSize{
		Dies: p["num_xcc"], WavesPerCU: p["simd_per_cu"] * p["max_waves_per_simd"], MHz: p["max_engine_clk_fcompute"],
	}
	if p["simd_per_cu"] > 0 && p["simd_arrays_per_engine"] > 0 {
		size.CUs = p["simd_count"] / p["simd_per_cu"]
		size.Engines = p["array_count"] / p["simd_arrays_per_engine"]
	}
	return size
}

// Topology is where the kernel driver lists its devices.
const Topology = "/sys/class/kfd/kfd/topology/nodes"

// GPUs lists the machine's AMD GPUs. Those outside a job's device cgroup cannot be read, and are left out.
func GPUs(files Files) []GPU {
	nodes := files.List(Topology, "[0-9]*")
	slices.SortFunc(nodes, func(a, b string) int { return number(filepath.Base(a)) - number(filepath.Base(b)) })
	var gpus []GPU
	for _, node := range nodes {
		properties := map[string]int{"fw_version": -1}
		for line := range strings.Lines(string(files.ReadFile(node + "/properties"))) {
			if fields := strings.Fields(line); len(fields) == 2 {
				properties[fields[0]] = number(fields[1])
			}
		}
		if v := properties["gfx_target_version"]; v > 0 {
			gpus = append(gpus, GPU{
				ProcessorOf(Version{v / 10000, v / 100 % 100, v % 100}), properties["fw_version"], properties["drm_render_minor"],
				sizeOf(properties),
			})
		}
	}
	return gpus
}

// InstinctProcessors lists the processors of AMD's Instinct GPUs.
func InstinctProcessors() []string {
	return slices.Compact(slices.Sorted(maps.Values(instinctProcessors)))
}
