package analysis

import (
	"cmp"

	"github.com/rankprof/rankprof/internal/analysis/frames"
	"github.com/rankprof/rankprof/internal/model"
)

// functionTime is one thread's time in a function and all that it calls, but for communication.
type functionTime struct {
	ns, blockedNS int64
	depthNS       float64 // the sum of its distances from the stack's root, weighted by time
	isOwn         bool
	lines         map[*model.Frame]int64
}

func (f *functionTime) compare(other *functionTime) int {
	if f.isOwn != other.isOwn {
		if f.isOwn {
			return 1
		}
		return -1
	}
	return cmp.Compare(f.depthNS/float64(f.ns), other.depthNS/float64(other.ns))
}

func (f *functionTime) commonestLine() (commonest *model.Frame) {
	byLine := map[int]int64{}
	for frame, ns := range f.lines {
		byLine[frame.Line] += ns
	}
	for frame := range f.lines {
		if commonest == nil || cmp.Or(cmp.Compare(byLine[frame.Line], byLine[commonest.Line]), commonest.Line-frame.Line) > 0 {
			commonest = frame
		}
	}
	return commonest
}

// A functionProfile has each function's time on the thread that spends the most in it, since threads overlap.
type functionProfile map[model.FunctionKey]*functionTime

func (p functionProfile) timeIn(key model.FunctionKey) int64 {
	if p[key] == nil {
		return 0
	}
	return p[key].ns
}

func profileOf(stacks *model.Stacks, during shift) functionProfile {
	type sampleKey struct {
		thread  int
		stack   *model.Stack
		blocked bool
	}
	times, profile := map[sampleKey]int64{}, functionProfile{}
	if stacks == nil || stacks.Samples(func(s *model.Sample) {
		ns := min(s.UnixNS+s.Count*stacks.PeriodNS, during.startNS+during.lengthNS) - max(s.UnixNS, during.startNS)
		if ns > 0 {
			times[sampleKey{s.Thread, s.Stack, s.Blocked}] += ns
		}
	}) != nil {
		return profile
	}
	byThread := map[int]functionProfile{}
	for key, ns := range times {
		if activity, _ := frames.Classify(key.stack); activity != frames.Working && activity != frames.WaitingForGPU {
			continue
		}
		if byThread[key.thread] == nil {
			byThread[key.thread] = functionProfile{}
		}
		byThread[key.thread].add(key.stack, ns, key.blocked)
	}
	for _, thread := range byThread {
		for key, f := range thread {
			if f.ns > profile.timeIn(key) {
				profile[key] = f
			}
		}
	}
	return profile
}

func (p functionProfile) add(stack *model.Stack, ns int64, blocked bool) {
	seen, inPython := map[model.FunctionKey]bool{}, stack.Frames[len(stack.Frames)-1].Python
	for i, frame := range stack.Frames {
		key := frame.Key()
		if seen[key] {
			continue
		}
		if seen[key] = true; p[key] == nil {
			p[key] = &functionTime{isOwn: frames.IsOwn(frame) && frame.Python == inPython, lines: map[*model.Frame]int64{}}
		}
		f := p[key]
		f.ns, f.depthNS = f.ns+ns, f.depthNS+float64(len(stack.Frames)-i)*float64(ns)
		if f.lines[frame] += ns; blocked {
			f.blockedNS += ns
		}
	}
}
