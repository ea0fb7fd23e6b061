package job

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/rankprof/rankprof/internal/model"
	"github.com/rankprof/rankprof/internal/system/counters"
	"github.com/rankprof/rankprof/internal/system/loader"
	"github.com/rankprof/rankprof/internal/system/rocm"
)

func localGPUs() []rocm.GPU {
	return rocm.GPUs(loader.NewSystem("", func(string) string { return "" }))
}

// gpu returns the architecture to plan for.
func (j *job) gpu() (string, error) {
	known := strings.Join(counters.Architectures, ", ")
	name := cmp.Or(rocm.InstinctProcessor(j.GPU), strings.ToLower(j.GPU))
	if resumed := j.profiling.resumed; name == "" && resumed != nil {
		name = resumed.Plan.GPU
	}
	if name != "" {
		if arch := counters.Architecture(name); arch != "" {
			return arch, nil
		}
		return "", fmt.Errorf(
			"--gpu %q is none of %s, for which passes can be planned.\n"+
				"For another GPU, name each pass yourself: --tool-arg '-i pmc.txt'", j.GPU, known)
	}
	var found []string
	for _, gpu := range localGPUs() {
		if arch := counters.Architecture(gpu.Processor); arch != "" && !slices.Contains(found, arch) {
			found = append(found, arch)
		}
	}
	if len(found) != 1 {
		return "", fmt.Errorf(
			"the passes depend on the GPU, and this node does not tell which the job will have.\nName it with --gpu: %s", known)
	}
	return found[0], nil
}

// checkGPU keeps a profiler from being asked for another GPU's counters, at which some abort the program.
func checkGPU(planned string, gpus []rocm.GPU) error {
	if planned == "" || len(gpus) == 0 || slices.ContainsFunc(gpus, func(gpu rocm.GPU) bool {
		return counters.Architecture(gpu.Processor) == planned
	}) {
		return nil
	}
	return fmt.Errorf("the passes were planned for %s, and this node has %s. Run again with --gpu %[2]s", planned,
		gpus[0].Processor)
}

// describeGPU gives nothing for a node with several kinds, since it is unknown which of them the rank will use.
func describeGPU(gpus []rocm.GPU) model.Agent {
	gpus = slices.DeleteFunc(slices.Clone(gpus), func(gpu rocm.GPU) bool {
		return counters.Architecture(gpu.Processor) == ""
	})
	if len(gpus) == 0 || slices.ContainsFunc(gpus, func(gpu rocm.GPU) bool {
		return gpu.Processor != gpus[0].Processor || gpu.Size != gpus[0].Size
	}) {
		return model.Agent{}
	}
	size := gpus[0].Size
	return model.Agent{Arch: gpus[0].Processor, Properties: map[string]float64{
		"cu_count": float64(size.CUs), "num_shader_banks": float64(size.Engines), "num_xcc": float64(size.Dies),
		"max_waves_per_cu": float64(size.WavesPerCU), "max_engine_clk_fcompute": float64(size.MHz),
	}}
}
