package views

import (
	"cmp"
	"slices"
	"strings"

	"github.com/rankprof/rankprof/internal/report"
	"github.com/rankprof/rankprof/internal/trace"
	"github.com/rankprof/rankprof/internal/trace/kernelname"
)

// A record is a profiler's kernel, transfer or span.
type record struct {
	*trace.Timed
	kind  trace.Kind // SumKernel for a kernel, SumTransfer for a transfer
	bytes int64
}

func (r record) isOnGPU() bool { return r.kind == trace.Kernel || r.kind == trace.Copy }

func eachRecord(a *trace.Activity, visit func(record)) {
	bytesOf := func(id trace.MessageID) int64 {
		if id == 0 {
			return trace.None
		}
		return a.Messages.Value(id).Bytes
	}
	for i := 0; i < len(a.Kernels) && !a.Untimed; i++ {
		visit(record{&a.Kernels[i].Timed, trace.Kernel, bytesOf(a.Kernels[i].Message)})
	}
	for i := range a.Transfers {
		visit(record{&a.Transfers[i].Timed, trace.Copy, a.Transfers[i].Bytes})
	}
	for i := range a.Spans {
		visit(record{&a.Spans[i].Timed, a.Spans[i].Kind, bytesOf(a.Spans[i].Message)})
	}
}

// meaning counts kernels and fills under the same heads as the report does.
func meaning(kind trace.Kind, text string) (Kind, quantity) {
	switch kind {
	case trace.Kernel:
		switch kernelname.Kind(text) {
		case report.CommunicationKernel:
			return Communication, gpuCommunicating
		case report.CopyKernel:
			return Copy, unmeasured
		}
		return Compute, gpuComputing
	case trace.Copy:
		if text == trace.Fill {
			return Compute, gpuComputing
		}
		return Copy, unmeasured
	case trace.MPI:
		return Messages, inMPI
	case trace.Collective:
		return Communication, inHostCollectives
	case trace.HIP, trace.HSA, trace.RCCL:
		return Runtime, inGPUCalls
	case trace.Operator:
		return Operator, inOperators
	case trace.Function:
		return Function, unmeasured
	}
	return Range, unmeasured
}

// A profileReader brings one activity into a tracing.
type profileReader struct {
	*tracing
	activity *trace.Activity
	labels   map[labelKey]label
	lanes    map[trace.TrackID]*lane
	// firstDevice takes the work that names no GPU.
	firstDevice string
}

type labelKey struct {
	kind trace.Kind
	name trace.NameID
}

type label struct {
	name     nameID
	quantity quantity
}

func (t *tracing) readProfile() error {
	activity, err := t.activity()
	if activity == nil || err != nil {
		return err
	}
	p := profileReader{tracing: t, activity: activity, labels: map[labelKey]label{}, lanes: map[trace.TrackID]*lane{}}
	records := make([]record, 0, len(activity.Kernels)+len(activity.Transfers)+len(activity.Spans))
	eachRecord(activity, func(r record) {
		records = append(records, r)
		if r.isOnGPU() && p.firstDevice == "" {
			p.firstDevice = p.deviceOf(r)
		}
	})
	slices.SortStableFunc(records, func(a, b record) int {
		if a.StartNS != b.StartNS {
			return cmp.Compare(a.StartNS, b.StartNS)
		}
		return cmp.Compare(b.EndNS, a.EndNS)
	})
	offset := t.offsetOf(activity)
	window := nowhere
	hasGPU := false
	var isSeen [quantities]bool
	for _, r := range records {
		e := t.clock.extentOf(t.position, extent{r.StartNS + offset, max(r.StartNS, r.EndNS) + offset})
		window.cover(e)
		if q := p.add(r, e); q != unmeasured {
			isSeen[q] = true
			t.isUsed[q] = true
		}
		hasGPU = hasGPU || r.isOnGPU()
	}
	// A profiler may record only some steps, and then knows nothing of the rest of the run.
	for q := range quantities {
		if isSeen[q] || hasGPU && q.isOfGPU() {
			t.gauges[q].known.cover(window)
		}
	}
	return nil
}

func (p *profileReader) deviceOf(r record) string {
	if device := p.activity.Tracks.Value(r.Track).Device; device != "" && device != trace.AnyDevice {
		return device
	}
	return p.firstDevice
}

func (p *profileReader) add(r record, e extent) quantity {
	l := p.labelOf(r)
	owner := p.activity.Tracks.Value(r.Track).Name
	if r.isOnGPU() {
		// A GPU that never communicates counts in the mean all the same.
		owner = p.deviceOf(r)
		p.meter(gpuComputing, owner)
		p.meter(gpuCommunicating, owner)
	}
	if l.quantity != unmeasured {
		p.meter(l.quantity, owner).add(e)
	}
	if p.sketch != nil {
		target, isKnown := p.lanes[r.Track]
		if !isKnown {
			target = p.newLane(lane{title: titleOf(p.activity.Tracks.Value(r.Track), r.isOnGPU()), isGPU: r.isOnGPU()})
			p.lanes[r.Track] = target
		}
		p.draw(target, e, l.name, r.bytes)
	}
	return l.quantity
}

func (p *profileReader) labelOf(r record) label {
	l, isKnown := p.labels[labelKey{r.kind, r.Name}]
	if isKnown {
		return l
	}
	name := Name{Text: p.activity.Names.Value(r.Name)}
	name.Kind, l.quantity = meaning(r.kind, name.Text)
	if p.sketch != nil {
		if r.kind == trace.Kernel {
			name.Text, name.Full = "", name.Text // shortened once for all ranks
		}
		l.name = p.names.ID(name)
	}
	p.labels[labelKey{r.kind, r.Name}] = l
	return l
}

func titleOf(l trace.Track, isGPU bool) string {
	if !isGPU {
		return strings.TrimSpace("thread " + strings.TrimPrefix(l.Name, "thread "))
	}
	title := "GPU"
	if l.Device != "" && l.Device != trace.AnyDevice {
		title += " " + l.Device
	}
	if l.Name != "" {
		title += " · " + l.Name
	}
	return title
}
