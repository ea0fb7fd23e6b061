package hangs

import (
	"slices"

	"github.com/rankprof/rankprof/internal/analysis/frames"
	"github.com/rankprof/rankprof/internal/trace"
)

// flushLagNS is how far a living rank's recording can be behind.
const flushLagNS = 3e9

func onSameLines(a, b *trace.Stack) bool {
	return a == b ||
		slices.EqualFunc(frames.FromPython(a), frames.FromPython(b), func(x, y *trace.Frame) bool { return *x == *y })
}

// A stay is a time on the same lines of Python. A call that spins changes its native frames meanwhile.
type stay struct {
	stack          *trace.Stack
	startNS, endNS int64
}

func (s *rankState) eachStay(visit func(stay)) {
	var current stay
	_ = s.Stacks.Samples(func(sample *trace.Sample) {
		if sample.Thread != s.thread {
			return
		}
		if current.stack != nil && !onSameLines(current.stack, sample.Stack) {
			visit(current)
			current.stack = nil
		}
		if current.stack == nil {
			current.startNS = sample.UnixNS
		}
		current.stack = sample.Stack
		current.endNS = sample.UnixNS + sample.Count*s.Stacks.PeriodNS
	})
	if current.stack != nil {
		visit(current)
	}
}

// enteredNS is since when the rank has been where its stack shows.
func (s *rankState) enteredNS() int64 {
	sinceNS := s.Stacks.Threads[s.thread].SinceNS
	if !s.isInPython() {
		return sinceNS
	}
	var last stay
	s.eachStay(func(st stay) { last = st })
	if onSameLines(last.stack, s.stack) && last.endNS >= sinceNS-flushLagNS {
		return min(sinceNS, last.startNS)
	}
	return sinceNS
}

// goBackToTimeOut places a failed rank in the long collective that it left just before: gloo's time-out is an
// exception.
func (s *rankState) goBackToTimeOut() {
	const longNS, exitTakesNS = 2e9, 10e9
	var last stay
	s.eachStay(func(st stay) {
		if activity, _ := frames.Classify(st.stack); activity == frames.InCollective || activity == frames.Connecting {
			last = st
		}
	})
	if last.endNS-last.startNS >= longNS && last.endNS >= s.LastSeenNS-exitTakesNS {
		s.stack = last.stack
		s.call.NS = last.endNS - last.startNS
		s.dependsOnOthers = true
		s.activity, s.call.Name = frames.Classify(last.stack)
	}
}
