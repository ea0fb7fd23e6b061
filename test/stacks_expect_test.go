package test

import (
	"fmt"
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/rankprof/rankprof/internal/base/need"
	"github.com/rankprof/rankprof/internal/read/ingest"
	"github.com/rankprof/rankprof/internal/report"
	"github.com/rankprof/rankprof/internal/trace"
)

func (s *sandbox) hot(flags ...string) string {
	return s.compile("gcc", "hot.c", append([]string{"-O2", "-g", "-fomit-frame-pointer", "-fopenmp"}, flags...)...)
}

func needPerfEvents(t *testing.T) {
	t.Helper()
	setting, err := os.ReadFile("/proc/sys/kernel/perf_event_paranoid")
	need.That(t, err == nil && (strings.TrimSpace(string(setting)) <= "2" || os.Getenv(isolatedVariable) == "0"),
		"perf events")
}

// withEachMethod gives a test the start of a line, up to the program. It runs as an ordinary user.
func withEachMethod(t *testing.T, test func(s *sandbox, run string, method trace.SampleMethod)) {
	for _, method := range []trace.SampleMethod{trace.ByPerfEvents, trace.ByPtrace} {
		t.Run(string(method), func(t *testing.T) {
			s := newSandbox(t)
			run := "rankprof run -o R --sample-rate 300 --"
			if method == trace.ByPtrace {
				run = s.compile("gcc", "forbid.c") + " perf " + strings.Replace(run, "-o R", "--stop-threads -o R", 1)
			} else {
				needPerfEvents(t)
			}
			test(s, s.asOrdinaryUser(run), method)
		})
	}
}

// asOrdinaryUser gives up root for a line, since root is shown more of the kernel.
func (s *sandbox) asOrdinaryUser(line string) string {
	if os.Getenv(isolatedVariable) != "0" {
		return line
	}
	s.run("mkdir -p -m 777 %s/nobody", workDir)
	return fmt.Sprintf("setpriv --reuid %d --regid %[1]d --clear-groups env XDG_CACHE_HOME=%s/nobody %s", nobody, workDir,
		line)
}

func (r reported) function(rank int, name string) report.FunctionTotal {
	r.sandbox.Helper()
	i := slices.IndexFunc(r.Ranks[rank].Functions, func(f report.FunctionTotal) bool { return f.Name == name })
	if i < 0 {
		r.fatalf("rank %d has no samples in %s", rank, name)
	}
	return r.Ranks[rank].Functions[i]
}

// takes checks the time on a CPU. It allows for the samples that a busy machine loses.
func (r reported) takes(name string, seconds float64) {
	r.sandbox.Helper()
	sampling := r.Ranks[0].Sampling
	want := int64(seconds*1e9) / sampling.PeriodNS
	var got int64
	r.sandbox.check(r.sandbox.firstRanksStacks().Samples(func(sample *trace.Sample) {
		if !sample.Blocked && !sample.Queued && hasFunction(sample.Stack, name) {
			got += sample.Count
		}
	}))
	if got+sampling.Lost < want*6/10 || got > want*14/10 {
		r.fatalf("%s has %d samples and %d were lost, want about %d", name, got, sampling.Lost, want)
	}
}

func (s *sandbox) firstRanksStacks() *trace.Stacks {
	s.Helper()
	run, err := ingest.Load([]string{s.path("R")}, "")
	s.check(err)
	return run.Ranks[0].Stacks
}

func hasFunction(stack *trace.Stack, name string) bool {
	return slices.ContainsFunc(stack.Frames, func(f *trace.Frame) bool { return f.Function == name })
}

func chainOf(stack *trace.Stack) (chain string) {
	for _, frame := range stack.Frames {
		chain += frame.String() + " < "
	}
	return chain
}

// callersAre checks all stacks that have a function: they are whole, and have these parts in order.
func (s *sandbox) callersAre(function string, parts ...string) {
	s.Helper()
	var found int
	s.check(s.firstRanksStacks().Samples(func(sample *trace.Sample) {
		if !hasFunction(sample.Stack, function) {
			return
		}
		found++
		rest := chainOf(sample.Stack)
		holds := !sample.Stack.Cut
		for _, part := range append([]string{function}, parts...) {
			var has bool
			_, rest, has = strings.Cut(rest, part)
			holds = holds && has
		}
		if !holds {
			s.Fatalf("want %v behind %s, but the stack is %s (cut: %v)", parts, function, chainOf(sample.Stack),
				sample.Stack.Cut)
		}
	}))
	if found == 0 {
		s.Fatalf("no sample has %s", function)
	}
}

// placeOf gives "file:line" of the line that a comment marks.
func (s *sandbox) placeOf(file, mark string) string {
	text, err := os.ReadFile(source(file))
	s.check(err)
	before, _, _ := strings.Cut(string(text), "line of "+mark)
	return fmt.Sprintf("%s:%d", file, 1+strings.Count(before, "\n"))
}
