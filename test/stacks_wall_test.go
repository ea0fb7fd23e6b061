package test

import (
	"fmt"
	"math"
	"slices"
	"strings"
	"testing"

	"github.com/rankprof/rankprof/internal/analysis"
	"github.com/rankprof/rankprof/internal/analysis/usage"
	"github.com/rankprof/rankprof/internal/read/ingest"
	"github.com/rankprof/rankprof/internal/record/telemetry"
	"github.com/rankprof/rankprof/internal/report"
)

func (s *sandbox) offCore() string { return s.compile("gcc", "off_core.c", "-O2", "-g", "-pthread") }

// hasTheTimesOf compares each function's wall time with what the program printed. It allows 10%, and for the first
// moments, in which the looks are not yet frequent.
func (r reported) hasTheTimesOf(stdout string, functions int) {
	const startSeconds = 0.15
	r.sandbox.Helper()
	r.sandbox.equal("the functions", strings.Count(stdout, "\n"), functions)
	for line := range strings.Lines(stdout) {
		var name string
		var want float64
		_, err := fmt.Sscan(line, &name, &want)
		r.sandbox.check(err)
		if got := float64(r.function(0, name).WallNS) / 1e9; math.Abs(got-want) > want/10+startSeconds {
			r.fatalf("%s took %.2f s, and its samples stand for %.2f s", name, want, got)
		}
	}
}

func TestFunctionsOffTheCoreHaveTheirWallTime(t *testing.T) {
	for name, c := range map[string]struct{ forbidden, functions string }{
		"asleep":         {"", "compute nap doze contend"},
		"in the kernel":  {"", "compute write_much flush touch"},
		"no perf events": {"perf", "compute doze write_much"},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			s := newSandbox(t)
			run := "rankprof run -o R --"
			if c.forbidden == "" {
				needPerfEvents(t)
			} else {
				run = fmt.Sprint(s.compile("gcc", "forbid.c"), " ", c.forbidden, " ", run)
			}
			stdout := s.run("%s sh -c '%s 35 %s; exit $?'", s.asOrdinaryUser(run), s.offCore(), c.functions).stdout
			r := s.report("R")
			r.hasTheTimesOf(stdout, len(strings.Fields(c.functions)))
			// Neither the shell, nor the parked thread, nor the C library comes before the program's own functions.
			if first := r.Functions[0]; !strings.Contains(stdout, first.Name+" ") ||
				slices.ContainsFunc(r.Functions, func(f report.FunctionSpread) bool { return f.Name == "wait4" }) {
				r.fatalf("the functions begin with %s", first.Name)
			}
		})
	}
}

func TestTimeQueuedBehindAnotherProcessIsItsOwnPart(t *testing.T) {
	t.Parallel()
	needPerfEvents(t)
	s := newSandbox(t)
	pinned := fmt.Sprint("taskset -c ", telemetry.Affinity()[0])
	s.run("cp %s hog", s.offCore())
	hog := s.start("%s ./hog 125 compute", pinned)
	stdout := s.run("%s %s 60 compute", s.asOrdinaryUser(pinned+" rankprof run -o R --"), s.offCore()).stdout
	hog.finish()
	s.report("R").hasTheTimesOf(stdout, 1)

	run, err := ingest.Load([]string{s.path("R")}, "")
	s.check(err)
	rank := run.Ranks[0]
	analysis.Summarise(rank)
	working := rank.Summary.States.Working
	const lastWindowNS = 150e6
	if math.Abs(float64(working.RunningNS-rank.Summary.Usage.CPUNS)) > lastWindowNS || working.BlockedNS > lastWindowNS ||
		working.QueuedNS < rank.WallNS/4 {
		t.Errorf("of %d ns, with %d on a CPU: %+v", rank.WallNS, rank.Summary.Usage.CPUNS, working)
	}
	if rival := usage.Rivals(run.Ranks)[0]; rival.ForeignShare < 0.7 || len(rival.Names) == 0 {
		t.Errorf("got %+v", rival)
	}
}
