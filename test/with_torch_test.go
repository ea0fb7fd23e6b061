package test

import (
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/rankprof/rankprof/internal/base/need"
)

// eventsIn counts a PyTorch trace's events by name.
func (s *sandbox) eventsIn(pattern string) map[string]int {
	s.Helper()
	files := s.glob(pattern)
	if len(files) != 1 {
		s.Fatalf("want one file like %s, but there are %v", pattern, files)
	}
	var trace struct{ TraceEvents []struct{ Name string } }
	s.check(json.Unmarshal([]byte(s.read(files[0])), &trace))
	counts := map[string]int{}
	for _, event := range trace.TraceEvents {
		counts[event.Name]++
	}
	return counts
}

// batchesIn writes how often each step of train_steps.py passed over data, as in "5x1 6x1".
func (s *sandbox) batchesIn(pattern string) string {
	s.Helper()
	var batches []string
	events := s.eventsIn(pattern)
	for step := range 15 {
		if count := events[fmt.Sprint("batch ", step)]; count > 0 {
			batches = append(batches, fmt.Sprintf("%dx%d", step, count))
		}
	}
	return strings.Join(batches, " ")
}

func batches(first, last, each int) string {
	var all []string
	for step := first; step <= last; step++ {
		all = append(all, fmt.Sprintf("%dx%d", step, each))
	}
	return strings.Join(all, " ")
}

func traceOf(rank int) string { return fmt.Sprintf("R/rank-%d.profile/*", rank) }

func TestWithTorchRecordsWholeStepsOfAnyOptimizer(t *testing.T) {
	t.Parallel()
	s := newSandbox(t).withTorch()
	s.write("site/sitecustomize.py", "import sys\nsys.site_was_customized = True\n")
	s.write("site/omnitrace/__init__.py", "raise SystemExit('a broken Omnitrace')\n")
	s.env = append(s.env, "PYTHONPATH="+s.path("site"))
	r := s.run("rankprof run -o R --with torch -- torchrun --nproc-per-node 4 %s %s "+
		"accumulating,wrapped,two,nested '$a b'", loopbackMaster(), source("train_steps.py"))
	s.contains(r.stdout, "rank 3 ['accumulating,wrapped,two,nested', '$a b'] __main__ True")
	for rank, each := range []int{3, 1, 1, 1} {
		s.equal(fmt.Sprint("batches of rank ", rank), s.batchesIn(traceOf(rank)), batches(5, 10, each))
	}
	s.equal("collectives", s.eventsIn(traceOf(0))["c10d::allreduce_"], 6)
	s.equal("the hook's thread among the functions", strings.Contains(s.report("R").text, "watch_the_clock"), false)
	s.contains(s.report("R").isComplete(4).finding("profile-window").Summary, "ranks 0-3", "steps 5-10")
}

func TestWithTorchGivesWayToTheScriptsOwnProfiler(t *testing.T) {
	t.Parallel()
	s := newSandbox(t).withTorch()
	s.run("rankprof run -o R --with torch -- torchrun --nproc-per-node 3 %s %s "+
		"profiling-within,profiling-across,profiling-around", loopbackMaster(), source("train_steps.py"))
	for rank, want := range []struct{ theirs, ours string }{
		{batches(8, 9, 1), batches(5, 7, 1)}, {batches(3, 6, 1), batches(8, 13, 1)}, {batches(1, 14, 1), batches(1, 14, 1)},
	} {
		s.equal("the script's own trace", s.batchesIn(fmt.Sprintf("own-%d.json", rank)), want.theirs)
		s.equal(fmt.Sprint("our trace of rank ", rank), s.batchesIn(traceOf(rank)), want.ours)
	}
	s.report("R").isComplete(3)
}

func TestWithTorchWritesWhenTheWindowClosesAndOnlyInChosenRanks(t *testing.T) {
	t.Parallel()
	s := newSandbox(t).withTorch()
	s.write("train.sh", fmt.Sprintf("torchrun %s %s plain killed\n", oneNode(), source("train_steps.py")))
	s.expect("1", "rankprof run -o R --with torch --ranks 1 --steps 1-2 --tool-arg record_shapes -- bash train.sh")
	s.equal("batches", s.batchesIn("R/launch-1/rank-1.profile/*"), batches(1, 2, 1))
	s.equal("profiles", s.glob("R/launch-1/*.profile"), []string{"R/launch-1/rank-1.profile"})
	s.contains(s.read(s.glob("R/launch-1/rank-1.profile/*")[0]), "Input Dims")
}

func TestWithTorchTakesATimeWindowWhereNoStepComes(t *testing.T) {
	t.Parallel()
	s := newSandbox(t).withTorch()
	s.write("serve.py", `import glob, os, sys, time, torch
while not glob.glob("R/rank-0.profile/*.json"):
    torch.mm(torch.ones(8, 8), torch.ones(8, 8))
    time.sleep(0.01)
print([folder for folder in sys.path if "rankprof-spool" in folder])
sys.exit(5)
`)
	s.equal("our folders on sys.path", s.expect("5", "rankprof run -o R --with torch -- python serve.py").stdout, "[]\n")
	if s.eventsIn(traceOf(0))["aten::mm"] == 0 {
		t.Error("the window holds no operator")
	}
	s.contains(s.report("R").finding("profile-window").Evidence[0], "rank 0: seconds ")
}

func TestWithTorchSaysWhyThereIsNoTrace(t *testing.T) {
	t.Parallel()
	s := newSandbox(t).withTorch()
	s.write("short.py", "import torch\nweight = torch.ones(1, requires_grad=True)\ntorch.optim.SGD([weight]).step()\n")
	s.run("rankprof run -o R --with torch --steps 3-4 -- python short.py")
	s.contains(s.report("R").text, "the script ended before step 3")
	s.run("rankprof run -o S --with torch -- python -c pass")
	s.contains(s.report("S").finding("profiler-failed").Summary, "no Python process imported torch")
	s.contains(s.refuses("rankprof run --with torch -- python -I short.py"), "-I", "PYTHONPATH")
	s.contains(s.refuses("rankprof run --with torch -- /usr/bin/python3 short.py"), "has no PyTorch")
	s.contains(s.refuses("rankprof run --with torch --tool-arg --hip-trace -- python short.py"), "record_shapes")
}

// This environment's PyTorch is older, and built without Kineto.
func TestWithTorchCountsHorovodsOptimizerOnce(t *testing.T) {
	t.Parallel()
	s := newSandbox(t)
	needLoopbackOnly(t)
	s.write("train.py", `import torch, horovod.torch as hvd
hvd.init()
model = torch.nn.Linear(8, 2)
optimizer = hvd.DistributedOptimizer(torch.optim.SGD(model.parameters(), lr=0.1),
    named_parameters=model.named_parameters())
for step in range(1, 13):
    with torch.profiler.record_function(f"batch {step}"):
        model(torch.ones(4, 8)).sum().backward()
    optimizer.step()
    optimizer.zero_grad()
`)
	s.run("rankprof run -o R --with torch -- %s train.py", need.Tool(t, "horovod/bin/python"))
	var steps []string
	for _, operator := range s.report("R").isHealthy(1).Operators {
		if step, found := strings.CutPrefix(operator.Name, "batch "); found {
			steps = append(steps, step)
		}
	}
	s.equal("steps", slices.Sorted(slices.Values(steps)), []string{"10", "5", "6", "7", "8", "9"})
}
