package telemetry

import (
	"slices"

	"github.com/rankprof/rankprof/internal/base/procfs"
)

// UsableCPUs lists those to which this process could move itself.
func UsableCPUs() []int {
	cpus := Affinity()
	for _, path := range append(procfs.GroupFiles("", "cpuset", "cpuset.cpus.effective", "cpuset.effective_cpus"),
		"/sys/devices/system/cpu/online") {
		if listed := parseCPUs(procfs.ReadFile(path)); len(listed) > 0 {
			cpus = append(cpus, listed...)
			break
		}
	}
	slices.Sort(cpus)
	return slices.Compact(cpus)
}
