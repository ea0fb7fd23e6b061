package test

import (
	"fmt"
	"math"
	"strings"
	"testing"

	"github.com/rankprof/rankprof/internal/base/need"
	"github.com/rankprof/rankprof/internal/record/telemetry"
	"github.com/rankprof/rankprof/internal/trace"
)

func TestLateNativePhasesKeepTheirShares(t *testing.T) {
	t.Parallel()
	needPerfEvents(t)
	s := newSandbox(t)
	// Each CPU counts towards its own next sample, so one CPU makes the counts exact.
	run := fmt.Sprintf("taskset -c %d rankprof run", telemetry.Affinity()[0])
	fixed := s.start("%s -o fixed --sample-rate 99 -- %s ageing", run, s.hot())
	s.run("%s -o R -- %s ageing", run, s.hot())
	r := s.report("R")
	r.takes("early", 0.5)
	r.takes("late", 1.5)
	r.takes("briefly", 60*0.03)
	thinned := r.Ranks[0].Sampling
	s.equal("the status", fixed.finish().status, "0")
	given := s.report("fixed").Ranks[0].Sampling
	if thinned.Interrupts == 0 || thinned.Interrupts > given.Interrupts-50 {
		r.fatalf("thinning took %d interrupts, and a given rate %d", thinned.Interrupts, given.Interrupts)
	}
	s.equal("a given rate's mean period", given.MeanPeriodNS, int64(0))
}

func TestLatePythonPhasesKeepTheirShares(t *testing.T) {
	t.Parallel()
	need.Commands(t, "/usr/bin/python3")
	s := newSandbox(t)
	s.write("slow_module.py", "import time\ntime.sleep(1.5)\n")
	s.write("app.py", `import time
def importing(): import slow_module
def early(): time.sleep(1.5)
def middle(): time.sleep(7)
def late(): time.sleep(2)
for phase in importing, early, middle, late:
    start = time.monotonic()
    phase()
    print(phase.__name__, time.monotonic() - start)
`)
	stdout := s.run("rankprof run -o R -- /usr/bin/python3 app.py").stdout
	r := s.report("R")
	sampling := r.Ranks[0].Sampling
	s.equal("the phases", strings.Count(stdout, "\n"), 4)
	for line := range strings.Lines(stdout) {
		var name string
		var want float64
		_, err := fmt.Sscan(line, &name, &want)
		s.check(err)
		got := float64(r.function(0, name).TotalSamples*sampling.PeriodNS) / 1e9
		if math.Abs(got-want) > want/4+float64(sampling.Lost*sampling.PeriodNS)/1e9 {
			r.fatalf("%s took %.2f s, and its samples stand for %.2f s", name, want, got)
		}
	}
	if sampling.MeanPeriodNS < 3*sampling.PeriodNS {
		r.fatalf("the samples did not thin out: %+v", sampling)
	}
}

func TestNativeCodeUnderOnePythonLineKeepsItsShares(t *testing.T) {
	t.Parallel()
	needPerfEvents(t)
	need.Commands(t, "/usr/bin/python3")
	s := newSandbox(t)
	s.write("app.py", `import ctypes, sys, time
step = ctypes.CDLL(sys.argv[1]).step
time.sleep(3) # until the samples have thinned out
while time.process_time() < 2.5: step()
`)
	s.run("rankprof run -o R -- /usr/bin/python3 app.py %s", s.compile("gcc", "solver.c", "-shared", "-fPIC"))
	r := s.report("R")
	// Each change of function takes a native sample of its own, so their number bounds the error of the shares.
	var changes, all float64
	var previous string
	counts := map[string]float64{}
	s.check(s.firstRanksStacks().Samples(func(sample *trace.Sample) {
		if name := sample.Stack.Frames[0].Function; strings.HasSuffix(name, "_tenths") && !sample.Queued {
			counts[name] += float64(sample.Count)
			all += float64(sample.Count)
			if name != previous {
				changes++
			}
			previous = name
		}
	}))
	if changes < 35 {
		r.fatalf("the samples change their function only %v times: %v", changes, counts)
	}
	for name, want := range map[string]float64{"five_tenths": 0.5, "three_tenths": 0.3, "two_tenths": 0.2} {
		if got := counts[name] / all; math.Abs(got-want) > 2/math.Sqrt(changes) {
			r.fatalf("%s has a share of %.2f", name, got)
		}
	}
	s.callersAre("two_tenths", "step", "<module> (app.py:4)")
}
