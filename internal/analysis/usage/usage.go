// Package usage sums up telemetry, and finds ranks that are badly placed or run out of memory.
package usage

import (
	"cmp"
	"fmt"
	"maps"
	"slices"

	"github.com/rankprof/rankprof/internal/base/parallel"
	"github.com/rankprof/rankprof/internal/finding"
	"github.com/rankprof/rankprof/internal/model"
	"github.com/rankprof/rankprof/internal/report"
	"github.com/rankprof/rankprof/internal/trace"
)

// Result is what a run's telemetry says.
type Result struct {
	Ranks    []*report.UsageReport // as in the run; nil without telemetry
	Devices  []report.DeviceReport
	Findings []finding.Finding
}

// A rank is what is kept of one's telemetry.
type rank struct {
	*model.Rank
	report      report.UsageReport
	cpuNS       int64
	gpu         string // the one on which it mostly held the most memory
	lastBytes   int64
	memoryLimit int64
	climb       *climb

	// The rest is set if it watched the node.
	watched  int // points
	idleCPUs []int
	devices  []device
}

type device struct {
	report.DeviceReport
	withheld bool
	climb    *climb
}

// A node has the ranks that shared a kernel.
type node struct {
	name    string
	ranks   []*rank
	watcher *rank
}

// maxEvidence keeps a finding about thousands of ranks readable.
const maxEvidence = 20

// Analyse reads each rank's telemetry once. What cannot be read is left out.
func Analyse(run *model.Run) Result {
	ranks := make([]*rank, len(run.Ranks))
	parallel.Each(len(ranks), func(i int) {
		if read := run.Ranks[i].Telemetry; read != nil {
			if t, _ := read(); t != nil && len(t.Usage) > 0 {
				ranks[i] = summarise(run.Ranks[i], t)
			}
		}
	})
	result := Result{Ranks: make([]*report.UsageReport, len(ranks)), Devices: []report.DeviceReport{}}
	byName := map[string]*node{}
	for i, r := range ranks {
		if r == nil {
			continue
		}
		name := cmp.Or(r.Machine, r.Host)
		n := cmp.Or(byName[name], &node{name: name, watcher: r})
		byName[name] = n
		n.ranks = append(n.ranks, r)
		result.Ranks[i] = &r.report
		if r.watched > n.watcher.watched {
			n.watcher = r
		}
	}
	nodes := slices.SortedFunc(maps.Values(byName), func(a, b *node) int {
		return a.ranks[0].Rank.Rank - b.ranks[0].Rank.Rank
	})
	for _, n := range nodes {
		for _, d := range n.watcher.devices {
			result.Devices = append(result.Devices, d.DeviceReport)
		}
	}
	result.Findings = slices.Concat(memoryGrowth(run, nodes), sharedGPUs(nodes), sharedCores(nodes))
	return result
}

func summarise(of *model.Rank, t *trace.Telemetry) *rank {
	last := t.Usage[len(t.Usage)-1]
	r := &rank{
		Rank: of, cpuNS: last.CPUNS, lastBytes: max(0, last.ResidentBytes), memoryLimit: t.MemoryLimit, watched: len(t.CPUs),
	}
	r.report = report.UsageReport{
		ReadBytes: last.ReadBytes, WrittenBytes: last.WrittenBytes, CPUs: []int{}, GPUs: []string{},
	}
	if last.RunQueueNS > 0 { // else the kernel does not count it
		r.report.RunQueueNS = &last.RunQueueNS
	}
	var memory []level
	affinityNS := map[string]int64{}
	gpuPoints := map[string]int{}
	before := of.LastSeenNS - of.WallNS
	var affinity, longest string
	for i, p := range t.Usage {
		if i == 0 || !slices.Equal(p.CPUs, t.Usage[i-1].CPUs) {
			affinity = fmt.Sprint(p.CPUs)
		}
		affinityNS[affinity] += max(0, p.UnixNS-before)
		if affinityNS[affinity] >= affinityNS[longest] && p.CPUs != nil {
			longest = affinity
			r.report.CPUs = p.CPUs
		}
		for _, address := range p.GPUs {
			if !slices.Contains(r.report.GPUs, address) {
				r.report.GPUs = append(r.report.GPUs, address)
			}
		}
		if len(p.GPUs) > 0 {
			gpuPoints[p.GPUs[0]]++
			if gpuPoints[p.GPUs[0]] > gpuPoints[r.gpu] {
				r.gpu = p.GPUs[0]
			}
		}
		before = p.UnixNS
		memory = append(memory, level{p.UnixNS, p.ResidentBytes})
	}
	if of.Exit != nil {
		memory = memory[:len(memory)-1] // the last point only repeats the memory
	}
	r.climb = finalClimb(memory)
	r.idleCPUs = mostlyIdle(t.CPUs)
	for _, series := range t.GPUs {
		r.devices = append(r.devices, summariseDevice(of.Host, series))
	}
	return r
}

func mostlyIdle(points []trace.CPUPoint) (cpus []int) {
	counts := map[int]int{}
	for _, p := range points {
		for _, cpu := range p.Idle {
			counts[cpu]++
			if counts[cpu] == (len(points)+1)/2 {
				cpus = append(cpus, cpu)
			}
		}
	}
	slices.Sort(cpus)
	return cpus
}

func summariseDevice(host string, series trace.GPUSeries) device {
	d := device{
		DeviceReport: report.DeviceReport{Host: host, Address: series.Address, Card: series.Card}, withheld: series.Withheld,
	}
	if series.TotalBytes > 0 {
		d.TotalBytes = &series.TotalBytes
	}
	d.BusyPercent = mean(series.Points, 1, func(p trace.GPUPoint) int64 { return p.BusyPercent })
	d.Watts = mean(series.Points, 1e6, func(p trace.GPUPoint) int64 { return p.Microwatts })
	var memory []level
	for _, p := range series.Points {
		if p.UsedBytes != trace.None {
			d.PeakBytes = new(max(p.UsedBytes, *cmp.Or(d.PeakBytes, &p.UsedBytes)))
			memory = append(memory, level{p.UnixNS, p.UsedBytes})
		}
		if celsius := float64(p.MilliCelsius) / 1000; p.MilliCelsius != trace.None {
			d.PeakCelsius = new(max(celsius, *cmp.Or(d.PeakCelsius, &celsius)))
		}
	}
	// The node may be looked at once more after the rank's memory was freed.
	if n := len(memory); n > 1 && memory[n-1].bytes < memory[n-2].bytes/2 {
		memory = memory[:n-1]
	}
	d.climb = finalClimb(memory)
	return d
}

// mean weighs each point by the time since the one before, and the first like the second.
func mean(points []trace.GPUPoint, unit float64, valueOf func(trace.GPUPoint) int64) *float64 {
	var sum, weights float64
	for i, p := range points {
		weight := 1.0
		if end := max(i, 1); end < len(points) {
			weight = max(1, float64(points[end].UnixNS-points[end-1].UnixNS))
		}
		if value := valueOf(p); value != trace.None {
			sum += weight * float64(value)
			weights += weight
		}
	}
	if weights == 0 {
		return nil
	}
	return new(sum / weights / unit)
}

func numbersOf(ranks []*rank) []int {
	numbers := make([]int, len(ranks))
	for i, r := range ranks {
		numbers[i] = r.Rank.Rank
	}
	return numbers
}

// addCase makes a finding's first case its summary.
func addCase(f *finding.Finding, ranks []*rank, text string) {
	f.Summary = cmp.Or(f.Summary, text)
	f.Ranks = append(f.Ranks, numbersOf(ranks)...)
	if len(f.Evidence) < maxEvidence {
		f.Evidence = append(f.Evidence, text)
	}
}

func ifAny(f finding.Finding) []finding.Finding {
	if f.Summary == "" {
		return nil
	}
	slices.Sort(f.Ranks)
	f.Ranks = slices.Compact(f.Ranks)
	return []finding.Finding{f}
}
