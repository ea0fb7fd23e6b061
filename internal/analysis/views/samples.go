package views

import (
	"github.com/rankprof/rankprof/internal/analysis/frames"
	"github.com/rankprof/rankprof/internal/base/scalar"
	"github.com/rankprof/rankprof/internal/trace"
)

func (m *member) likelySamples() int64 {
	if m.Stacks == nil || m.Stacks.PeriodNS <= 0 {
		return 0
	}
	return m.WallNS / m.Stacks.PeriodNS
}

// readSamples shows what the main thread does between its calls. Where there are no calls to see, as with gloo,
// it also tells the waiting.
func (t *tracing) readSamples() error {
	thread := frames.MainThread(t.Stacks)
	hasCalls := scalar.OrZero(t.report.MPINS) > 0
	if thread == trace.None || t.sketch == nil && hasCalls {
		return nil
	}
	var target *lane
	var openName nameID
	open := nowhere
	names := map[*trace.Stack]nameID{}
	flush := func() {
		if open.isEmpty() || t.sketch == nil {
			return
		} else if target == nil {
			target = t.newLane(lane{title: "samples"})
		}
		t.draw(target, open, openName, trace.None)
	}
	err := t.Stacks.Samples(func(s *trace.Sample) {
		if s.Thread != thread {
			return
		}
		name, isKnown := names[s.Stack]
		if !isKnown {
			if activity, _ := frames.Classify(s.Stack); activity != frames.InMPI || !hasCalls {
				name = t.names.ID(nameOfStack(s.Stack))
			}
			names[s.Stack] = name
		}
		if name == 0 {
			return // the lane of calls shows it better
		}
		e := t.clock.extentOf(t.position, extent{s.UnixNS, s.UnixNS + s.Count*t.Stacks.PeriodNS})
		if !hasCalls {
			t.measureSample(e, t.names.Value(name).Kind == Communication)
		}
		// Samples come a little early or late, which is neither a gap nor an overlap.
		if !open.isEmpty() && e.startNS < open.endNS+t.Stacks.PeriodNS/2 {
			e = extent{open.endNS, max(open.endNS, e.endNS)}
			if name == openName {
				open.cover(e)
				return
			}
		}
		flush()
		open = e
		openName = name
	})
	flush()
	return err
}

func (t *tracing) measureSample(e extent, isWaiting bool) {
	t.gauges[sampledWaiting].known.cover(e)
	if isWaiting {
		t.isUsed[sampledWaiting] = true
		t.sampledWaitNS = t.sampledWaitNS + e.endNS - e.startNS
		t.meter(sampledWaiting, "").add(e)
	}
}

func nameOfStack(stack *trace.Stack) Name {
	place := frames.Place(stack)
	switch activity, call := frames.Classify(stack); activity {
	case frames.InMPI, frames.InCollective, frames.Connecting:
		return Name{Text: call, Full: "sampled in " + call + ", called from " + place.Function, Kind: Communication}
	case frames.Importing:
		return Name{Text: "import", Full: "sampled while Python imports modules", Kind: Function}
	case frames.WaitingForGPU:
		return Name{Text: call, Full: "sampled in " + call + ", called from " + place.Function, Kind: Runtime}
	}
	return Name{Text: place.Function, Full: "sampled in " + place.Function, Kind: Function}
}
