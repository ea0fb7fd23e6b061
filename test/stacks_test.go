package test

import (
	"fmt"
	"os"
	"os/exec"
	"slices"
	"strings"
	"syscall"
	"testing"

	"github.com/rankprof/rankprof/internal/finding"
	"github.com/rankprof/rankprof/internal/read/ingest"
	"github.com/rankprof/rankprof/internal/trace"
)

func TestStacksOfOptimisedCode(t *testing.T) {
	withEachMethod(t, func(s *sandbox, run string, method trace.SampleMethod) {
		stderr := s.run("%s %s shares", run, s.hot()).stderr
		r := s.report("R")
		s.equal("the method", r.Ranks[0].Sampling.Method, method)
		if method == trace.ByPtrace {
			s.contains(stderr, "perf events are not available (perf_event_open: operation not permitted)")
			s.contains(r.finding(finding.StacksLimited).Summary, "sampled with ptrace")
		} else {
			r.lacks(finding.StacksLimited)
			s.equal("the first function", r.Ranks[0].Functions[0].Name, "heavy")
			s.contains(stderr, "Functions: self time", s.placeOf("hot.c", "heavy"))
		}
		r.takes("heavy", 0.3)
		r.takes("descend", 0.1) // once a sample, though it is on the stack 101 times
		r.takes("main", 0.5)
		s.callersAre("light", append(slices.Repeat([]string{"descend"}, 101), "solve", "main")...)
		s.callersAre("inlined", "solve ("+s.placeOf("hot.c", "inlining")+") < main")
		heavy := r.function(0, "heavy")
		s.contains(s.run("rankprof report R --format csv --table functions").stdout,
			fmt.Sprintf("\n0,heavy,%d,%d,", heavy.SelfSamples, heavy.TotalSamples))
	})
}

func TestStacksThroughSignalsLibrariesAndAssembly(t *testing.T) {
	withEachMethod(t, func(s *sandbox, run string, _ trace.SampleMethod) {
		s.run("%s %s awkward", run, s.hot())
		s.callersAre("in_handler", "raise", "main")
		s.callersAre("compare", "qsort", "main")
		s.callersAre("bare_loop", " < call_bare", "main")
	})
}

func TestStacksBeyondALargeFrame(t *testing.T) {
	withEachMethod(t, func(s *sandbox, run string, _ trace.SampleMethod) {
		s.run("%s %s roomy", run, s.hot())
		r := s.report("R")
		// The last few are unwound after the program has ended.
		if inMain := r.function(0, "main").TotalSamples; 2*inMain < r.function(0, "roomy").TotalSamples {
			r.fatalf("only %d samples reach main", inMain)
		}
	})
}

func TestStacksOfThreadsAndChildren(t *testing.T) {
	withEachMethod(t, func(s *sandbox, run string, _ trace.SampleMethod) {
		s.run("%s sh -c '%s family; exit $?'", run, s.hot())
		r := s.report("R")
		r.takes("in_child", 0.15)
		r.takes("in_thread", 0.15)
		r.takes("team", 3*0.15)
	})
}

func TestStacksOfOtherKindsOfProgram(t *testing.T) {
	needPerfEvents(t)
	for _, flags := range []string{
		"-static -fno-openmp", "-no-pie -Wl,--build-id=none", "-fuse-ld=mold -gdwarf-4 -gz", "-O0",
	} {
		t.Run(flags, func(t *testing.T) {
			s := newSandbox(t)
			s.run("rankprof run -o R -- %s awkward", s.hot(flags))
			s.callersAre("compare", "(hot.c:", "main (hot.c:")
		})
	}
}

func TestNamesOfCxxAndFortran(t *testing.T) {
	needPerfEvents(t)
	s := newSandbox(t)
	s.run("rankprof run -o R -- %s", s.compile("g++", "names.cpp", "-O2", "-g", "-fno-ipa-cp"))
	s.callersAre("physics::Solver<double>::relax", " (names.cpp:", "main")
	s.contains(s.report("R").text, s.placeOf("names.cpp", "relax"))
	s = newSandbox(t)
	s.run("rankprof run -o R -- %s", s.compile("gfortran", "names.f90", "-O2", "-g", "-fno-inline"))
	s.callersAre("ocean::advect", " (names.f90:", "time_step (names.f90:", "model (names.f90:")
}

func TestNamesOutliveTheBinary(t *testing.T) {
	needPerfEvents(t)
	for name, line := range map[string]string{
		"outer run":    "rankprof run -o R -- mpirun.mpich -n 2 ./app",
		"no outer run": "mpirun.mpich -n 2 rankprof run -o R -- ./app",
	} {
		t.Run(name, func(t *testing.T) {
			s := newSandbox(t)
			s.needMPI(mpich)
			s.run("objcopy --only-keep-debug %s app.debug", s.hot())
			s.run("objcopy --strip-all --add-gnu-debuglink=app.debug %s app", s.hot())
			s.run("%s awkward", line)
			s.run("cp %s app", s.hot("-O0")) // another build, whose names would be wrong
			s.run("rm app.debug")
			s.equal("the file", *s.report("R").function(1, "compare").File, source("hot.c"))
		})
	}
}

func TestAnotherBuildNeverGivesTheNames(t *testing.T) {
	needPerfEvents(t)
	s := newSandbox(t)
	s.run("strip -o app %s", s.hot()) // so that the rank's log has none either
	s.run("rankprof run -o R -- ./app awkward")
	s.run("cp %s app", s.hot("-O0"))
	s.write("R/symbols.json", `[{"path": `)
	s.contains(s.run("rankprof report R --format json").stdout, "symbols.json is damaged")
	r := s.report("R")
	s.contains(r.finding(finding.StacksLimited).Summary, "app has changed since the run")
	s.contains(r.Ranks[0].Functions[0].Name, "app+0x")
}

func TestNamesOfAProgramThatIsRebuiltWhileItRuns(t *testing.T) {
	needPerfEvents(t)
	s := newSandbox(t)
	s.needMPI(mpich)
	s.run("cp %s app", s.hot())
	s.run("cp %s rebuilt", s.hot("-O0"))
	s.run("rankprof run -o R -- mpirun.mpich -n 1 sh -c './app shares; mv rebuilt app'")
	s.callersAre("heavy", "solve (hot.c:")
}

func TestStacksOfStrippedAndDeletedFiles(t *testing.T) {
	withEachMethod(t, func(s *sandbox, run string, _ trace.SampleMethod) {
		s.run("strip -o app %s", s.hot())
		s.run("cp %s plugin.so", s.hot("-shared", "-fPIC"))
		s.run("%s ./app plugin ./plugin.so plugin.so", run)
		s.run("cp %s plugin.so", s.hot("-shared", "-fPIC"))
		s.callersAre("heavy", " < main < ")
	})
}

func TestBlockedThreadIsFound(t *testing.T) {
	// Without optimisation a frame is found through a register that Linux does not tell.
	for _, flags := range []string{"-O2", "-O0 -fno-omit-frame-pointer"} {
		t.Run(flags, func(t *testing.T) {
			s := newSandbox(t)
			s.start("rankprof run -o R -- %s blocked", s.hot(flags))
			var thread trace.SampledThread
			s.waitUntil("the thread is seen in read", func() bool {
				if run, err := ingest.Load([]string{s.path("R")}, ""); err == nil && len(run.Ranks) > 0 &&
					run.Ranks[0].Stacks != nil && len(run.Ranks[0].Stacks.Threads) > 0 {
					thread = run.Ranks[0].Stacks.Threads[0]
				}
				return thread.Blocked && thread.Latest.Frames[0].Function == "read"
			})
			s.contains(chainOf(thread.Latest), "read < read_input ("+s.placeOf("hot.c", "reading")+") < main (hot.c:")
			s.equal("the thread", []any{thread.Name, thread.IsMain(), thread.Ended, thread.Latest.Cut},
				[]any{"hot", true, false, false})
		})
	}
}

func TestSamplingDisturbsNoCall(t *testing.T) {
	t.Parallel()
	withEachMethod(t, func(s *sandbox, run string, _ trace.SampleMethod) {
		s.expect("42", "%s %s 0.4", strings.Replace(run, "rate 300", "rate 1000", 1),
			s.compile("gcc", "fragile.c", "-pthread"))
		s.report("R").function(0, "transfers")
	})
}

func TestSignalsPassWhileThreadsAreStopped(t *testing.T) {
	s := newSandbox(t)
	p := s.start(
		"%s perf rankprof run -o R --stop-threads --sample-rate 1000 -- bash -c 'echo $$ > pid; while :; do :; done'",
		s.compile("gcc", "forbid.c"))
	pid := s.pidIn("pid")
	isStopped := func() bool {
		status, _ := os.ReadFile(fmt.Sprintf("/proc/%d/status", pid))
		return strings.Contains(string(status), "T (stopped)")
	}
	for range 20 {
		s.check(syscall.Kill(pid, syscall.SIGSTOP))
		s.waitUntil("it stops", isStopped)
		s.check(syscall.Kill(pid, syscall.SIGCONT))
		s.waitUntil("it goes on", func() bool { return !isStopped() })
	}
	s.check(syscall.Kill(pid, syscall.SIGUSR1))
	s.equal("the status", p.finish().status, syscall.SIGUSR1.String())
}

func TestWithoutSamples(t *testing.T) {
	s := newSandbox(t)
	s.run("rankprof run -o R --sample-rate 0 -- %s -n 2 %s", mpich.run, s.mpiProgram(mpich, "steps.c"))
	rank := s.report("R").Ranks[1]
	s.equal("the samples", []any{rank.Functions, rank.Sampling, rank.Usage != nil}, []any{[]int{}, nil, true})
	s.contains(s.expect("2", "rankprof export R --to pprof -o p").stderr, "no stack samples")
	s.contains(s.expect("2", "rankprof run --sample-rate -1 -- true").stderr, "--sample-rate is -1")

	s.run("%s all rankprof run -o F --stop-threads -- %s shares", s.compile("gcc", "forbid.c"), s.hot())
	s.contains(s.report("F").text, "running threads cannot be sampled in hot")
}

func TestPprofOpensTheExport(t *testing.T) {
	t.Parallel()
	needPerfEvents(t)
	s := newSandbox(t)
	s.needMPI(mpich)
	s.run("rankprof run -o R -- mpirun.mpich -n 1 %[1]s shares : -n 1 %[1]s awkward", s.hot())
	s.run("rankprof export R --to pprof -o run.pb.gz")
	pprof := func(args ...string) string {
		output, err := exec.Command("go", slices.Concat([]string{"tool", "pprof", "-sample_index=samples"}, args,
			[]string{s.path("run.pb.gz")})...).CombinedOutput()
		s.check(err)
		return strings.Join(strings.Fields(string(output)), " ")
	}
	r := s.report("R")
	first := pprof("-top", "-tagfocus=rank=0")
	second := pprof("-top", "-tagfocus=rank=1")
	s.contains(first, fmt.Sprintf("cum%% %d ", r.function(0, "heavy").SelfSamples), "% heavy ", "inlined (inline)",
		fmt.Sprintf("of %d total", r.Ranks[0].Sampling.Samples+r.Ranks[1].Sampling.Samples))
	s.equal("what rank 1 has", []bool{strings.Contains(second, "compare"), strings.Contains(second, "heavy")},
		[]bool{true, false})
}
