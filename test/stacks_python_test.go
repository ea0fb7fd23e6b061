package test

import (
	"fmt"
	"path/filepath"
	"testing"

	"github.com/rankprof/rankprof/internal/base/need"
	"github.com/rankprof/rankprof/internal/finding"
	"github.com/rankprof/rankprof/internal/report"
	"github.com/rankprof/rankprof/internal/trace"
)

func (s *sandbox) checkPhases() {
	s.Helper()
	r := s.report("R")
	for _, name := range []string{"计算", "wait_for_data", "pack"} {
		// A busy machine stretches the wall time.
		if f := r.function(0, name); (f.PythonSamples+r.Ranks[0].Sampling.Lost)*r.Ranks[0].Sampling.PeriodNS < 250e6 ||
			f.Language != report.Python {
			r.fatalf("%s took 0.4 s, and has %d samples", name, f.PythonSamples)
		}
	}
	computing := r.function(0, "计算")
	s.equal("the line", fmt.Sprint(filepath.Base(*computing.File), ":", *computing.Line),
		s.placeOf("phases.py", "computing"))
	s.callersAre("计算", " < __init__ (phases.py:", ") < main (phases.py:", "<module>")
	s.callersAre("in_child", "main")
	s.callersAre("squares", "consume", "main")
	s.callersAre("helper", "run (threading.py:")
	s.callersAre("deflate", "pack (phases.py:")
	var sleeping int64
	s.check(s.firstRanksStacks().Samples(func(sample *trace.Sample) {
		if frames := sample.Stack.Frames; sample.Blocked && !frames[0].Python && len(frames) > 3 &&
			frames[len(frames)-3].String() == "wait_for_data ("+s.placeOf("phases.py", "sleeping")+")" {
			sleeping += sample.Count
		}
	}))
	if 10*sleeping < 7*r.function(0, "wait_for_data").TotalSamples {
		r.fatalf("only %d samples show the sleep with its native frames", sleeping)
	}
	for _, f := range r.Functions {
		// A sample may catch it as it starts; asleep it would have over a second.
		if f.Name == "helper" && f.TotalNS > 100e6 {
			r.fatalf("an idle thread is among the run's functions")
		}
	}
}

func TestStacksOfEachPython(t *testing.T) {
	needPerfEvents(t)
	for _, home := range []string{
		"python3.8", "python3.9", "python3.10", "python3.11", "torch", "python3.13", "python3.14", "python3.14t",
	} {
		t.Run(home, func(t *testing.T) {
			s := newSandbox(t)
			s.run("rankprof run -o R -- %s %s", need.Tool(t, home+"/bin/python3"), source("phases.py"))
			s.checkPhases()
		})
	}
}

func TestStacksOfTheSystemsPythonBehindAScript(t *testing.T) {
	need.Commands(t, "/usr/bin/python3")
	withEachMethod(t, func(s *sandbox, run string, _ trace.SampleMethod) {
		s.run("cp %s .", source("phases.py"))
		s.run("%s sh -c 'exec /usr/bin/python3 phases.py'", run)
		s.checkPhases()
	})
}

func TestUnknownPythonGetsNativeStacks(t *testing.T) {
	s := newSandbox(t)
	s.run("rankprof run -o R -- %s %s", need.Tool(t, "python3.7/bin/python3"), source("phases.py"))
	r := s.report("R")
	s.contains(r.text, "python3.7 has native stacks only")
	r.finding(finding.StacksLimited)
	r.function(0, "_PyEval_EvalFrameDefault")
}

func TestStacksOfTorchrun(t *testing.T) {
	t.Parallel()
	s := newSandbox(t).withTorch()
	s.run("rankprof run -o R -- torchrun %s %s slow", oneNode(), source("uneven.py"))
	r := s.report("R").isComplete(2)
	s.equal("where rank 1 is slow", *r.function(1, "augment").File, source("uneven.py"))
	// Rank 0 waits meanwhile, blocked in PyTorch's C++ beneath Python's backward.
	if waiting := r.function(0,
		"c10d::Reducer::finalize_backward"); waiting.TotalSamples*r.Ranks[0].Sampling.PeriodNS < 900e6 {
		r.fatalf("rank 0 waits for 1.8 s, and has %d samples there", waiting.TotalSamples)
	}
	s.callersAre("c10d::Reducer::finalize_backward", "backward (", "train (uneven.py:")
}
