package counters

import (
	"slices"
	"strings"
)

// A level is a counter that gives a queue's length at one moment. Only its sum over all cycles means
// anything, and the hardware can form one such sum in a pass.
type level struct {
	name string
	// base is the counter that metrics divide the sum by.
	base string
	// quotient is the name under which rocprofv3 offers the sum, divided by divisor.
	quotient, divisor string
}

var levels = []level{
	{"SQ_LEVEL_WAVES", "GRBM_GUI_ACTIVE", "MeanOccupancyPerCU", "GRBM_GUI_ACTIVE"},
	{"SQ_IFETCH_LEVEL", "SQ_IFETCH", "InstrFetchLatency", "SQ_IFETCH"},
	{"SQ_INST_LEVEL_VMEM", "SQ_INSTS_VMEM", "VmemLatency", "SQ_INSTS_VMEM"},
	{"SQ_INST_LEVEL_SMEM", "SQ_INSTS_SMEM", "SmemLatency", "SQ_INSTS_SMEM_NORM"},
	{"SQ_INST_LEVEL_LDS", "SQ_INSTS_LDS", "LdsLatency", "SQ_INSTS_LDS"},
}

// Accumulator follows a level in a pass, and adds it up.
const Accumulator = "SQ_ACCUM_PREV_HIRES"

// levelOf returns the level that a name stands for in any of its forms, or nil.
func levelOf(name string) *level {
	name = strings.TrimSuffix(strings.TrimSuffix(name, "_ACCUM"), "_BASE")
	for i, l := range levels {
		if name == l.name || name == l.quotient {
			return &levels[i]
		}
	}
	return nil
}

// ForSDK rewrites a pass of Plan for rocprofv3, which has no Accumulator. It reaches a level through
// one of its own derived counters, and has none of those for gfx908.
func ForSDK(pass []string, arch string) []string {
	var names []string
	oldest := Architecture(arch) == "gfx908"
	for i, name := range pass {
		switch {
		case name == Accumulator:
		case i+1 < len(pass) && pass[i+1] == Accumulator && !oldest:
			names = append(names, levelOf(name).quotient)
		case oldest && !slices.Contains([]string{"RDREQ", "RDREQ_32B", "WRREQ", "WRREQ_64B"},
			strings.TrimPrefix(hardware(name), "TCC_EA_")):
			// Its definitions give gfx908 the newer names for all but these four.
			names = append(names, strings.Replace(name, "TCC_EA_", "TCC_EA0_", 1))
		default:
			names = append(names, name)
		}
	}
	return names
}

// Inputs says which of a pass's counters each name in a formula stands for.
func Inputs(recorded []string) map[string]string {
	inputs := map[string]string{}
	for _, name := range recorded {
		// Without _sum, the older profilers may give one instance only.
		if key := Canonical(name); !strings.HasSuffix(inputs[key], "_sum") {
			inputs[key] = name
		}
	}
	held := slices.DeleteFunc(slices.Clone(levels), func(l level) bool { return inputs[l.name] == "" })
	if len(held) == 1 && inputs[Accumulator] != "" {
		inputs[held[0].name+"_ACCUM"] = Accumulator
	}
	delete(inputs, Accumulator)
	for _, l := range levels {
		if inputs[l.name+"_ACCUM"] != "" && inputs[l.base] != "" {
			inputs[l.name+"_BASE"] = inputs[l.base]
		}
	}
	return inputs
}

// IsCollected reports whether a counter of a plan is among the inputs, in any profiler's form of it.
func IsCollected(planned string, inputs map[string]bool) bool {
	l := levelOf(planned)
	return planned == Accumulator || inputs[Canonical(planned)] || l != nil && inputs[l.quotient]
}
