// Package functions sums stack samples by function.
package functions

import (
	"cmp"
	"slices"

	"github.com/rankprof/rankprof/internal/report"
	"github.com/rankprof/rankprof/internal/trace"
)

// Rank is one rank's samples by function.
type Rank struct {
	Functions []report.FunctionTotal // by self samples
	Sampling  report.SamplingReport
	// working has the samples of the threads that are not idle.
	working        map[trace.FunctionKey]*share
	workingSamples int64
}

type share struct {
	total      *report.FunctionTotal
	own, under int64
	lines      map[line]int64
	// counted is the last stack that had it, since a recursive function counts once in each.
	counted *trace.Stack
}

type line struct {
	file   string
	number int
}

type threadSamples struct {
	stacks       map[*trace.Stack]int64
	all, blocked int64
	// stay is its present time in one blocked stack, and longest the longest such.
	stay, longest stay
	firstNS       int64 // in Python; 0 if it never was
}

type stay struct {
	stack   *trace.Stack
	samples int64
}

// Count reads a rank's samples.
func Count(stacks *trace.Stacks) (*Rank, error) {
	threads := make([]threadSamples, len(stacks.Threads))
	err := stacks.Samples(func(s *trace.Sample) {
		t := &threads[s.Thread]
		if t.stacks == nil {
			t.stacks = map[*trace.Stack]int64{}
		}
		t.stacks[s.Stack] += s.Count
		t.all += s.Count
		if s.Blocked {
			t.blocked += s.Count
		}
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
	})
	r := &Rank{
		Functions: []report.FunctionTotal{}, working: map[trace.FunctionKey]*share{},
		Sampling: report.SamplingReport{Method: stacks.Method, PeriodNS: stacks.PeriodNS, Lost: stacks.Lost},
	}
	main := firstInPython(threads, stacks.Threads)
	for i, t := range threads {
		for stack, count := range t.stacks {
			r.add(stack, count, i != main && t.isIdleIn(stack))
		}
		for _, s := range r.working {
			s.counted = nil
		}
	}
	r.finish()
	return r, err
}

// isIdleIn recognises the threads and processes that Python starts only to wait: for a queue, a signal or a progress
// bar. They hardly ever wake, or they start up and then lie in one place.
func (t *threadSamples) isIdleIn(stack *trace.Stack) bool {
	return 50*t.blocked > 49*t.all || stack == t.longest.stack && 2*t.longest.samples > t.all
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

func (r *Rank) add(stack *trace.Stack, count int64, isIdle bool) {
	working := count
	if isIdle {
		working = 0
	}
	r.Sampling.Samples += count
	r.workingSamples += working
	if stack.Cut {
		r.Sampling.Cut += count
	}
	innermostPython := slices.IndexFunc(stack.Frames, func(f *trace.Frame) bool { return f.Python })
	for i, frame := range stack.Frames {
		s := r.shareOf(frame)
		if i == 0 {
			s.total.SelfSamples += count
			s.total.IdleSamples = s.total.IdleSamples + count - working
		}
		if i == innermostPython {
			s.total.PythonSamples += count
		}
		if i == 0 || i == innermostPython {
			s.own += working
		}
		if s.counted != stack {
			s.counted = stack
			s.total.TotalSamples += count
			s.under += working
			if frame.File != "" {
				s.lines[line{frame.File, frame.Line}] += count
			}
		}
	}
}

func (r *Rank) shareOf(frame *trace.Frame) *share {
	key := frame.Key()
	if r.working[key] == nil {
		total := &report.FunctionTotal{Name: frame.Function, Language: report.Native}
		if frame.Python {
			total.Language = report.Python
		} else if frame.Library != "" {
			total.Library = &frame.Library
		}
		r.working[key] = &share{total: total, lines: map[line]int64{}}
	}
	return r.working[key]
}

func (r *Rank) finish() {
	for _, s := range r.working {
		var best line
		for l, count := range s.lines {
			if cmp.Or(cmp.Compare(s.lines[best], count), cmp.Compare(l.file, best.file), l.number-best.number) < 0 {
				best = l
			}
		}
		if best.file != "" {
			s.total.File = &best.file
		}
		if best.number > 0 {
			s.total.Line = &best.number
		}
		r.Functions = append(r.Functions, *s.total)
		s.lines = nil
	}
	slices.SortFunc(r.Functions, func(a, b report.FunctionTotal) int {
		return cmp.Or(cmp.Compare(b.SelfSamples, a.SelfSamples), cmp.Compare(a.Name, b.Name),
			compareTexts(a.Library, b.Library), compareTexts(a.File, b.File))
	})
}

func compareTexts(a, b *string) int {
	var none string
	return cmp.Compare(*cmp.Or(a, &none), *cmp.Or(b, &none))
}
