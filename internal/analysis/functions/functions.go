// Package functions sums stack samples by function.
package functions

import (
	"cmp"
	"maps"
	"slices"

	"github.com/rankprof/rankprof/internal/analysis/frames"
	"github.com/rankprof/rankprof/internal/base/scalar"
	"github.com/rankprof/rankprof/internal/report"
	"github.com/rankprof/rankprof/internal/summary"
	"github.com/rankprof/rankprof/internal/trace"
)

// Counter sums one rank's samples.
type Counter struct {
	summary.Functions
	stacks  *trace.Stacks
	threads []threadSamples
	shares  map[trace.FunctionKey]*share
	added   int // stacks
}

type share struct {
	report.FunctionTotal
	summary.WorkingSamples
	lines map[line]int64
	// counted is the number of the last stack that had it, since a recursive function counts once in each.
	counted, shown int
}

type line struct {
	file   string
	number int
}

type threadSamples struct {
	stacks       map[*trace.Stack]stateCounts
	all, blocked int64
	// stay is its present time in one blocked stack, and longest the longest such.
	stay, longest stay
	firstNS       int64 // in Python; 0 if it never was
}

type stateCounts struct{ running, blocked, queued int64 }

type stay struct {
	stack   *trace.Stack
	samples int64
}

// NewCounter is for a rank that has stacks.
func NewCounter(stacks *trace.Stacks) *Counter {
	c := &Counter{
		stacks: stacks, threads: make([]threadSamples, len(stacks.Threads)), shares: map[trace.FunctionKey]*share{},
	}
	c.Sampling = report.SamplingReport{
		Method: stacks.Method, PeriodNS: stacks.PeriodNS, Lost: stacks.Lost, Thinning: stacks.Thinning,
	}
	return c
}

// Add takes the next sample.
func (c *Counter) Add(s *trace.Sample) {
	t := &c.threads[s.Thread]
	if t.stacks == nil {
		t.stacks = map[*trace.Stack]stateCounts{}
	}
	counts := t.stacks[s.Stack]
	switch {
	case s.Blocked:
		counts.blocked += s.Count
		t.blocked += s.Count
	case s.Queued:
		counts.queued += s.Count
	default:
		counts.running += s.Count
	}
	t.stacks[s.Stack] = counts
	t.all += s.Count
	if !s.Blocked || s.Stack != t.stay.stack {
		t.stay = stay{stack: s.Stack}
	}
	t.stay.samples += s.Count
	if s.Blocked && t.stay.samples > t.longest.samples {
		t.longest = t.stay
	}
	if t.firstNS == 0 && s.Stack.Frames[len(s.Stack.Frames)-1].Python {
		t.firstNS = s.UnixNS
	}
}

// Result sums the samples by function.
func (c *Counter) Result() *summary.Functions {
	python := firstInPython(c.threads, c.stacks.Threads)
	driver := frames.MainThread(c.stacks)
	for i, t := range c.threads {
		isHelper := i != python && i != driver
		for stack, counts := range t.stacks {
			c.add(stack, counts.running+counts.queued, false, isHelper && t.isIdleIn(stack, false))
			c.add(stack, counts.blocked, true, isHelper && t.isIdleIn(stack, true))
			if i == driver {
				c.addWork(stack, counts)
			}
		}
	}
	c.finish()
	return new(c.Functions)
}

// isIdleIn recognises the threads and processes that are started only to wait: for a queue, a signal, a progress bar or
// the next parallel region. They hardly ever wake, or lie in one place, or in a call that is made for waiting.
func (t *threadSamples) isIdleIn(stack *trace.Stack, isBlocked bool) bool {
	return 50*t.blocked > 49*t.all || stack == t.longest.stack && 2*t.longest.samples > t.all ||
		frames.IsIdle(stack, isBlocked)
}

func firstInPython(samples []threadSamples, threads []trace.SampledThread) int {
	first := trace.None
	for i, t := range samples {
		if t.firstNS != 0 && threads[i].IsMain() && (first == trace.None || t.firstNS < samples[first].firstNS) {
			first = i
		}
	}
	return first
}

// add counts every frame for the rank's own table, and those of the folded stack for the table of all ranks.
func (c *Counter) add(stack *trace.Stack, count int64, isBlocked, isIdle bool) {
	if count == 0 {
		return
	}
	working := count
	if isIdle {
		working = 0
	}
	c.added++
	c.Sampling.Samples += count
	c.WorkingSamples += working
	if stack.Cut {
		c.Sampling.Cut += count
	}
	innermostPython := slices.IndexFunc(stack.Frames, func(f *trace.Frame) bool { return f.Python })
	folded := frames.Fold(stack)
	firstShown := len(stack.Frames) - len(folded.Frames)
	payer := firstShown + frames.Payer(folded, isBlocked)
	for i, frame := range stack.Frames {
		s := c.shareOf(frame)
		if i == 0 {
			s.SelfSamples += count
			s.IdleSamples += count - working
		}
		if i == innermostPython {
			s.PythonSamples += count
		}
		if i == payer || i == innermostPython && i >= firstShown {
			s.Own += working
		}
		if s.counted != c.added {
			s.counted = c.added
			s.TotalSamples += count
			if frame.File != "" {
				s.lines[line{frame.File, frame.Line}] += count
			}
		}
		if i >= firstShown && s.shown != c.added {
			s.shown = c.added
			s.Under += working
		}
	}
}

func (c *Counter) shareOf(frame *trace.Frame) *share {
	key := frame.Key()
	s := c.shares[key]
	if s == nil {
		s = &share{lines: map[line]int64{}}
		s.Name = frame.Function
		s.Home = key.Home
		s.Language = report.Python
		if !frame.Python {
			s.Language = report.Native
			s.Library = scalar.UnlessZero(frame.Library)
		}
		c.shares[key] = s
	}
	return s
}

func (c *Counter) finish() {
	for _, s := range c.shares {
		var best line
		for l, count := range s.lines {
			if cmp.Or(cmp.Compare(s.lines[best], count), cmp.Compare(l.file, best.file), l.number-best.number) < 0 {
				best = l
			}
		}
		s.File = scalar.UnlessZero(best.file)
		s.Line = scalar.UnlessZero(max(0, best.number))
	}
	sorted := slices.SortedFunc(maps.Values(c.shares), func(a, b *share) int {
		return cmp.Or(cmp.Compare(b.SelfSamples, a.SelfSamples), cmp.Compare(a.Name, b.Name),
			compareTexts(a.Library, b.Library), compareTexts(a.File, b.File))
	})
	c.Totals = make([]report.FunctionTotal, len(sorted))
	c.Working = make([]summary.WorkingSamples, len(sorted))
	for i, s := range sorted {
		s.WallNS = s.TotalSamples * c.stacks.PeriodNS
		c.Totals[i] = s.FunctionTotal
		c.Working[i] = s.WorkingSamples
	}
}

func compareTexts(a, b *string) int { return cmp.Compare(scalar.OrZero(a), scalar.OrZero(b)) }
