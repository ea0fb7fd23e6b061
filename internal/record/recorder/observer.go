package recorder

import (
	"os"
	"time"

	"github.com/rankprof/rankprof/internal/base/procfs"
	"github.com/rankprof/rankprof/internal/record/supervisor"
	"github.com/rankprof/rankprof/internal/record/telemetry"
	"github.com/rankprof/rankprof/internal/rundir"
	"github.com/rankprof/rankprof/internal/trace"
)

// driverRootVariable names a folder that stands in for / where the GPU driver's files are read.
const driverRootVariable = "RANKPROF_DRIVER_ROOT"

// An observer records a rank's telemetry.
type observer struct {
	telemetry.Monitor
	log            *rundir.TelemetryLog
	start, pointAt time.Time
	done           chan struct{}
	// growsFast asks for a look at every flush, since a kill may be near.
	growsFast bool
}

func newObserver(log *rundir.TelemetryLog) *observer {
	return &observer{
		Monitor: telemetry.Monitor{Root: os.Getenv(driverRootVariable)}, log: log, start: time.Now(),
		done: make(chan struct{}),
	}
}

// pause grows with the run, so that a day of it takes under a megabyte.
func (o *observer) pause() time.Duration { return min(time.Since(o.start)/200, 5*time.Second) }

func (o *observer) look(pid int) {
	before := o.Point.ResidentBytes
	exists := o.Look(pid)
	o.growsFast = o.Point.ResidentBytes > before+max(8<<20, before/50)
	if !exists || time.Since(o.pointAt) < o.pause() {
		return
	}
	if o.pointAt.IsZero() {
		o.log.SetMemoryLimit(procfs.MemoryLimit())
	}
	o.pointAt = time.Now()
	o.log.AddUsage(o.Point)
}

// finish adds the sums that the kernel gives at the end. Memory and affinity stay as they were last seen.
func (o *observer) finish(ending supervisor.Ending) {
	close(o.done)
	p := &o.Point
	p.UnixNS = max(p.UnixNS, ending.UnixNS)
	p.CPUNS = max(p.CPUNS, ending.CPUNS)
	p.ReadBytes = max(p.ReadBytes, ending.Traffic.Read)
	p.WrittenBytes = max(p.WrittenBytes, ending.Traffic.Written)
	o.PeakBytes = max(o.PeakBytes, ending.PeakBytes)
	if p.ResidentBytes == 0 {
		p.ResidentBytes = trace.None
		p.RunQueueNS = trace.None
		p.CPUs = telemetry.Affinity()
	}
	if ending.StartError == "" {
		o.log.AddUsage(*p)
	}
}

// watchNode has a goroutine to itself, since a GPU that is being reset does not answer.
func (o *observer) watchNode() {
	const first, usual = 250 * time.Millisecond, time.Second
	defer func() { _ = recover() }() // the node's points end, and nothing else
	var node *telemetry.Node
	for {
		select {
		case <-o.done:
			return
		case <-time.After(max(first, min(time.Since(o.start)/2, usual), o.pause())):
		}
		if node != nil {
			o.log.AddNode(node.Look())
		} else if node = telemetry.OpenNode(o.Root); len(node.Devices()) > 0 {
			o.log.SetGPUs(node.Devices())
		}
	}
}
