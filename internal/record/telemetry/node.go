package telemetry

import (
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/rankprof/rankprof/internal/base/procfs"
	"github.com/rankprof/rankprof/internal/trace"
)

// Node follows a node's CPUs and GPUs.
type Node struct {
	root  string
	gpus  []gpu
	times map[int]cpuTimes
}

type cpuTimes struct{ idle, inProcesses, all int }

// OpenNode finds the GPUs. root is put before all paths.
func OpenNode(root string) *Node {
	n := &Node{root: root, gpus: findGPUs(root), times: map[int]cpuTimes{}}
	n.idleCPUs()
	return n
}

// Devices lists the GPUs in the order of Look.
func (n *Node) Devices() (devices []trace.GPUDevice) {
	for _, g := range n.gpus {
		devices = append(devices, g.GPUDevice)
	}
	return devices
}

// Look may block for as long as a GPU is being reset.
func (n *Node) Look() (trace.CPUPoint, []trace.GPUPoint) {
	cpus := trace.CPUPoint{UnixNS: time.Now().UnixNano(), Idle: n.idleCPUs()}
	var points []trace.GPUPoint
	for _, g := range n.gpus {
		points = append(points, g.read(cpus.UnixNS))
	}
	return cpus, points
}

// idleCPUs lists those that were idle for four fifths of the time since the last call.
func (n *Node) idleCPUs() (idle []int) {
	for cpu, now := range parseCPUTimes(procfs.ReadFile(n.root + "/proc/stat")) {
		if before := n.times[cpu]; now.all > before.all && 5*(now.idle-before.idle) >= 4*(now.all-before.all) {
			idle = append(idle, cpu)
		}
		n.times[cpu] = now
	}
	slices.Sort(idle)
	return idle
}

// parseCPUTimes gives each CPU's ticks; see proc_stat(5).
func parseCPUTimes(stat []byte) map[int]cpuTimes {
	const userField, niceField, systemField, idleField, ioWaitField, counted = 0, 1, 2, 3, 4, 8
	all := map[int]cpuTimes{}
	for line := range strings.Lines(string(stat)) {
		name, rest, _ := strings.Cut(line, " ")
		cpu, err := strconv.Atoi(strings.TrimPrefix(name, "cpu"))
		if err != nil {
			continue
		}
		fields := numbersIn(strings.Fields(rest))
		if len(fields) < counted {
			continue
		}
		times := cpuTimes{
			idle: fields[idleField] + fields[ioWaitField], inProcesses: fields[userField] + fields[niceField] +
				fields[systemField],
		}
		for _, ticks := range fields[:counted] {
			times.all += ticks
		}
		all[cpu] = times
	}
	return all
}
