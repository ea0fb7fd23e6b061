package stragglers

import (
	"cmp"
	"maps"

	"github.com/rankprof/rankprof/internal/analysis/frames"
	"github.com/rankprof/rankprof/internal/trace"
)

// functionTime is one thread's time in a function and all that it calls, but for communication.
type functionTime struct {
	ns, blockedNS int64
	depthNS       float64 // the sum of its distances from the stack's root, weighted by time
	isOwn         bool
	lines         map[*trace.Frame]int64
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

func (f *functionTime) commonestLine() (commonest *trace.Frame) {
	byLine := map[int]int64{}
	for frame, ns := range f.lines {
		byLine[frame.Line] += ns
	}
	for frame := range f.lines {
		if commonest == nil ||
			cmp.Or(cmp.Compare(byLine[frame.Line], byLine[commonest.Line]), commonest.Line-frame.Line) > 0 {
			commonest = frame
		}
	}
	return commonest
}

// A functionProfile has each function's time on the thread that spends the most in it, since threads overlap.
type functionProfile map[trace.FunctionKey]*functionTime

func (p functionProfile) timeIn(key trace.FunctionKey) int64 {
	if p[key] == nil {
		return 0
	}
	return p[key].ns
}

type sampleKey struct {
	thread  int
	stack   *trace.Stack
	blocked bool
}

// workingTimes adds up the time in each stack during the time that is judged, without communication.
// Native code has no samples while it sleeps. There the few looks at a main thread share out the time that it was off
// the CPU.
func workingTimes(stacks *trace.Stacks, during *RankTime) map[sampleKey]int64 {
	times := map[sampleKey]int64{}
	sleeps := map[sampleKey]int64{}
	asleep := map[int]trace.Sample{}
	main := frames.MainThread(stacks)
	endNS := during.Covered.EndNS
	wake := func(thread int, ns int64) {
		if look, is := asleep[thread]; is && during.Covered.StartNS <= look.UnixNS && look.UnixNS < endNS {
			sleeps[sampleKey{thread, look.Stack, true}] += max(trace.SurveyNS, min(ns, endNS)-look.UnixNS)
		}
		delete(asleep, thread)
	}
	err := stacks.BlockedSamples(func(s *trace.Sample) {
		wake(s.Thread, s.UnixNS)
		if ns := min(s.UnixNS+s.Count*stacks.PeriodNS, endNS) - max(s.UnixNS, during.Covered.StartNS); ns > 0 {
			times[sampleKey{s.Thread, s.Stack, s.Blocked}] += ns
		} else if s.Count == 0 && s.Thread == main {
			asleep[s.Thread] = *s
		}
	})
	if err != nil {
		return nil
	}
	for thread := range asleep {
		wake(thread, endNS)
	}
	isNoWork := func(key sampleKey, _ int64) bool {
		activity, _ := frames.Classify(key.stack)
		return activity != frames.Working && activity != frames.WaitingForGPU
	}
	maps.DeleteFunc(times, isNoWork)
	maps.DeleteFunc(sleeps, isNoWork)
	offNS := during.WorkNS
	sleptNS := int64(0)
	for key, ns := range times {
		if key.thread == main {
			offNS -= ns
		}
	}
	for _, ns := range sleeps {
		sleptNS += ns
	}
	for key, ns := range sleeps {
		if offNS > 0 {
			times[key] += max(1, int64(float64(ns)*min(1, float64(offNS)/float64(sleptNS))))
		}
	}
	return times
}

func profileOf(stacks *trace.Stacks, during *RankTime) functionProfile {
	profile := functionProfile{}
	if stacks == nil {
		return profile
	}
	byThread := map[int]functionProfile{}
	for key, ns := range workingTimes(stacks, during) {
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

func (p functionProfile) add(stack *trace.Stack, ns int64, blocked bool) {
	seen := map[trace.FunctionKey]bool{}
	inPython := stack.Frames[len(stack.Frames)-1].Python
	for i, frame := range stack.Frames {
		key := frame.Key()
		if seen[key] {
			continue
		}
		seen[key] = true
		if p[key] == nil {
			p[key] = &functionTime{isOwn: frames.IsOwn(frame) && frame.Python == inPython, lines: map[*trace.Frame]int64{}}
		}
		f := p[key]
		f.ns, f.depthNS = f.ns+ns, f.depthNS+float64(len(stack.Frames)-i)*float64(ns)
		f.lines[frame] += ns
		if blocked {
			f.blockedNS += ns
		}
	}
}
