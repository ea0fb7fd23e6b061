package telemetry

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/rankprof/rankprof/internal/base/procfs"
	"github.com/rankprof/rankprof/internal/trace"
)

// Monitor follows a process and its descendants.
type Monitor struct {
	// Root is put before the paths of the GPU driver's files.
	Root string
	// Point is the latest. Its sums never fall, though a process that ends unnoticed takes its part with it.
	Point trace.UsagePoint
	// PeakBytes is that of the largest process.
	PeakBytes int64

	threads   map[int]*threadTimes
	looks     int
	addresses map[string]string // of the GPUs, by the driver's ids
}

type threadTimes struct {
	cpuNS, queueNS int64
	ranNS          int64 // since the look before
	children       []int
	look           int
}

type tally struct {
	trace.UsagePoint
	gpuBytes map[string]int64
}

// Look reads the tree of processes. It reports false, and changes nothing, if the first has ended.
func (m *Monitor) Look(pid int) bool {
	m.looks++
	if m.threads == nil {
		m.threads = map[int]*threadTimes{}
	}
	sum := tally{gpuBytes: map[string]int64{}}
	m.addProcess(pid, &sum)
	if sum.ResidentBytes == 0 {
		return false
	}
	maps.DeleteFunc(m.threads, func(_ int, t *threadTimes) bool { return t.look != m.looks })
	p := &m.Point
	p.UnixNS = time.Now().UnixNano()
	p.CPUNS = max(p.CPUNS, sum.CPUNS)
	p.ResidentBytes = sum.ResidentBytes
	p.ReadBytes = max(p.ReadBytes, sum.ReadBytes)
	p.WrittenBytes = max(p.WrittenBytes, sum.WrittenBytes)
	p.GPUs = slices.SortedFunc(maps.Keys(sum.gpuBytes), func(a, b string) int {
		return cmp.Or(cmp.Compare(sum.gpuBytes[b], sum.gpuBytes[a]), cmp.Compare(a, b))
	})
	if cpus := m.workingCPUs(); len(cpus) > 0 {
		p.CPUs = cpus
	}
	return true
}

func (m *Monitor) addProcess(pid int, sum *tally) {
	s, ok := parseStat(readProc(pid, "stat"))
	if !ok {
		return
	}
	for i := range 4 {
		sum.CPUNS += s.number(userTimeField+i) * int64(clockTick)
	}
	status := readProc(pid, "status")
	traffic := TrafficOf(pid)
	m.PeakBytes = max(m.PeakBytes, procfs.ValueAfter(status, "\nVmHWM:")<<10)
	sum.ResidentBytes += procfs.ValueAfter(status, "\nVmRSS:") << 10
	sum.ReadBytes += traffic.Read
	sum.WrittenBytes += traffic.Written
	m.addGPUs(pid, sum.gpuBytes)
	for _, tid := range Threads(pid) {
		for _, child := range m.readThread(pid, tid) {
			m.addProcess(child, sum)
		}
	}
}

// readThread returns the thread's children, which stay the same while it does not run.
func (m *Monitor) readThread(pid, tid int) []int {
	t := cmp.Or(m.threads[tid], &threadTimes{})
	if t.look == m.looks {
		return nil // it got another parent meanwhile
	}
	m.threads[tid] = t
	t.look = m.looks
	t.ranNS = 0
	if times := numbersIn(strings.Fields(string(readProc(pid, fmt.Sprintf("task/%d/schedstat", tid))))); len(times) >= 2 {
		m.Point.RunQueueNS += max(0, int64(times[1])-t.queueNS)
		t.ranNS = int64(times[0]) - t.cpuNS
		t.cpuNS = int64(times[0])
		t.queueNS = int64(times[1])
	}
	// A thread that ends leaves its children to the first.
	if t.ranNS != 0 || tid == pid {
		t.children = Children(pid, tid)
	}
	return t.children
}

// workingCPUs leaves out the threads that hardly ran, since helpers and wrapper scripts are often not bound.
func (m *Monitor) workingCPUs() (cpus []int) {
	const least = int64(5 * time.Millisecond)
	var most int64
	for _, t := range m.threads {
		most = max(most, t.ranNS)
	}
	if most < least && m.Point.CPUs != nil {
		return nil
	}
	for tid, t := range m.threads {
		if t.ranNS >= most/4 {
			cpus = append(cpus, AffinityOf(tid)...)
		}
	}
	slices.Sort(cpus)
	return slices.Clone(slices.Compact(cpus))
}
