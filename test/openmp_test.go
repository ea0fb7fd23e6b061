package test

import (
	"fmt"
	"maps"
	"math"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/rankprof/rankprof/internal/base/need"
	"github.com/rankprof/rankprof/internal/base/scalar"
	"github.com/rankprof/rankprof/internal/finding"
	"github.com/rankprof/rankprof/internal/read/ingest"
	"github.com/rankprof/rankprof/internal/report"
	"github.com/rankprof/rankprof/internal/trace"
)

// An openMP is a compiler with a runtime.
type openMP struct {
	name, cc, cxx string
	// hasLLVMsRuntime takes conda-forge's, which also stands in for libgomp there.
	hasLLVMsRuntime bool
}

var (
	gccOnGomp  = openMP{"gcc", "gcc", "g++", false}
	gccOnLLVM  = openMP{"gcc-on-libomp", "gcc", "g++", true}
	clangOnOMP = openMP{"clang", "clang-15", "clang++-15", true}
)

func withEachOpenMP(t *testing.T, test func(s *sandbox, o openMP)) {
	for _, o := range []openMP{gccOnGomp, gccOnLLVM, clangOnOMP} {
		t.Run(o.name, func(t *testing.T) {
			t.Parallel()
			test(newSandbox(t, "OMP_WAIT_POLICY=passive", "OMP_SCHEDULE=static"), o)
		})
	}
}

// openMPProgram returns a line that runs a file of testdata.
func (s *sandbox) openMPProgram(o openMP, file string, flags ...string) string {
	s.Helper()
	compiler := o.cc
	if filepath.Ext(file) == ".cpp" {
		compiler = o.cxx
	}
	if !o.hasLLVMsRuntime {
		return s.compile(compiler, file, append(flags, "-O2 -g -fopenmp")...)
	}
	runtime := need.Tool(s.T, "torch/lib/libomp.so")
	if o == clangOnOMP {
		flags = append(flags, "-O2 -g -Xclang -fopenmp", runtime)
	} else {
		flags = append(flags, "-O2 -g -fopenmp")
	}
	return "env LD_LIBRARY_PATH=" + filepath.Dir(runtime) + " " + s.compile(compiler, file, flags...)
}

func (r reported) region(function string) report.ParallelTotal {
	r.sandbox.Helper()
	i := slices.IndexFunc(r.Regions, func(region report.ParallelTotal) bool { return region.Function == function })
	if i < 0 {
		r.fatalf("want a region in %s", function)
	}
	return r.Regions[i]
}

// hasBalance allows for threads that a crowded machine wakes late.
func (r reported) hasBalance(function string, want float64) {
	r.sandbox.Helper()
	if got := r.region(function).ThreadBalance; math.Abs(got-want) > 0.2*want {
		r.sandbox.Errorf("%s has a thread balance of %.2f, want %.2f", function, got, want)
	}
}

func (s *sandbox) lineWith(file, text string) int {
	s.Helper()
	whole, err := os.ReadFile(source(file))
	s.check(err)
	before, _, _ := strings.Cut(string(whole), text)
	return 1 + strings.Count(before, "\n")
}

func TestRegionsHaveTheirPlaceAndBalance(t *testing.T) {
	t.Parallel()
	balances := map[string]float64{
		"even": 1, "one_slow": 0.4, "in_turn": 0.25, "dynamic": 0.5, "reducing": 0.25, "tasks": 0.44, "nested": 0.5,
		"alone": 1,
	}
	withEachOpenMP(t, func(s *sandbox, o openMP) {
		s.run("rankprof run -o R -- %s %s tiny", s.openMPProgram(o, "regions.c"),
			strings.Join(slices.Sorted(maps.Keys(balances)), " "))
		r := s.report("R")
		s.equal("regions, and what else they might be taken for",
			[]any{len(r.Regions), r.region("tiny").Calls, r.Ranks[0].DroppedEvents, r.Calls, r.Ranges, r.Ranks[0].Threads},
			[]any{len(balances) + 1, 300, 0, []any{}, []any{}, 1})
		r.finding(finding.NoCalls)
		for function, balance := range balances {
			r.hasBalance(function, balance)
			region := r.region(function)
			// A body without a prologue starts at its first statement.
			offset := scalar.OrZero(region.Line) - s.lineWith("regions.c", "/* "+function+" */")
			s.equal(function, []any{filepath.Base(scalar.OrZero(region.File)), offset == 0 || offset == 1, region.Calls},
				[]any{"regions.c", true, 1})
		}
	})
}

func TestSpinningAtABarrierIsNoWork(t *testing.T) {
	t.Parallel()
	s := newSandbox(t, "OMP_WAIT_POLICY=active", "GOMP_SPINCOUNT=infinite")
	s.run("rankprof run -o R -- %s", s.compile("gfortran", "regions.f90", "-O2 -g -fopenmp"))
	r := s.report("R")
	r.hasBalance("solver::assemble", 0.5)
	s.equal("the line", r.Regions[0].Line, s.lineWith("regions.f90", "!$omp parallel"))
}

// Without debug information, clang's body tells nothing, and the function that has it has jumped to the runtime.
func TestRegionIsNamedAfterAFunctionThatEndsWithIt(t *testing.T) {
	t.Parallel()
	s := newSandbox(t, "OMP_WAIT_POLICY=passive")
	s.run("rankprof run -o R -- %s alone", s.openMPProgram(clangOnOMP, "regions.c", "-Wl,--strip-debug"))
	region := s.report("R").region("alone")
	s.equal("the region", []any{region.Calls, region.Line}, []any{1, nil})
}

func TestRankKilledInARegionKeepsIt(t *testing.T) {
	t.Parallel()
	s := newSandbox(t, "OMP_WAIT_POLICY=passive")
	s.expect("killed", "rankprof run -o R -- %s killed", s.openMPProgram(gccOnGomp, "regions.c"))
	r := s.report("R")
	r.hasBalance("killed", 0.25)
	region := r.region("killed")
	s.equal("the region", []any{region.Calls, region.TotalNS >= 400e6, r.Ranks[0].InCall}, []any{1, true, nil})
}

func TestRegionsInTheTimeline(t *testing.T) {
	t.Parallel()
	s := newSandbox(t, "OMP_WAIT_POLICY=passive")
	s.run("rankprof run -o R -- %s -n 2 %s one_slow alone calling", mpich.run,
		s.mpiProgram(mpich, "regions.c", "-fopenmp -DWITH_MPI"))
	r := s.report("R")
	r.hasBalance("calling", 1) // waiting for another rank is not work
	s.equal("counts", []any{r.call(1, "MPI_Barrier").Calls, r.region("one_slow").Calls, r.Ranks[1].DroppedEvents},
		[]any{1, 2, 0})
	s.equal("a chosen rank's", s.report("R --ranks 1").region("one_slow").Calls, 1)

	uneven := map[string]float64{}
	run, err := ingest.Load([]string{s.path("R")}, "")
	s.check(err)
	timeline := run.Ranks[1].Trace
	s.check(timeline.Scan(trace.Query{Kinds: trace.KindsOf(trace.Parallel), Window: trace.Always},
		func(record *trace.Record, _ []trace.RequestEvent) {
			uneven[timeline.Name(record.Name)] = float64(record.Uneven) * float64(record.DurationNS()) / 1e9
		}))
	const name, lostSeconds = "OpenMP region in one_slow", 0.18
	if len(uneven) != 2 || math.Abs(uneven[name]-lostSeconds) > lostSeconds/3 {
		t.Errorf("want the two regions that have several threads, and %v s lost in one_slow: %v", lostSeconds, uneven)
	}
	s.run("rankprof export R --to perfetto -o r.pftrace")
	s.run("rankprof export R --to sqlite -o r.db")
	s.equal("the exports", []any{
		s.decode("r.pftrace").counts[name],
		s.query("r.db", fmt.Sprintf("SELECT COUNT(*) FROM calls WHERE kind = 'parallel' AND name = '%s'", name)),
	}, []any{2, "2"})
}

func TestOpenMPProgramsBehaveAlike(t *testing.T) {
	t.Parallel()
	seeds := 1
	if isSoak {
		seeds = 100
	}
	withEachOpenMP(t, func(s *sandbox, o openMP) {
		program := s.openMPProgram(o, "constructs.cpp", "-pthread")
		for seed := range seeds {
			line := fmt.Sprintf("env OMP_CANCELLATION=true OMP_MAX_ACTIVE_LEVELS=%d %s %d", 2-seed%2, program, seed)
			alone := s.expect("7", "%s", line)
			s.equal("the output", s.expect("7", "rankprof run -o R%d -- %s", seed, line).stdout, alone.stdout)
		}
		if regions := s.report("R0").Regions; len(regions) < 10 {
			s.Errorf("the regions were not followed: %v", regions)
		}
	})
}

func TestUsersOMPTToolSeesTheSameRegions(t *testing.T) {
	t.Parallel()
	s := newSandbox(t, "OMP_WAIT_POLICY=passive")
	tool := s.compile("gcc", "ompt_tool.c", "-shared", "-fPIC")
	for i, variable := range []string{"OMP_TOOL_LIBRARIES", "LD_PRELOAD"} {
		line := s.openMPProgram(clangOnOMP, "regions.c") + " alone tiny"
		alone := s.run("env %s=%s %s", variable, tool, line).stdout
		s.contains(alone, "2 threads at ", "/regions+0x")
		s.equal("what the tool saw", s.run("env %s=%s rankprof run -o R%d -- %s", variable, tool, i, line).stdout, alone)
		s.report(fmt.Sprint("R", i)).finding(finding.NoRegions)
	}
}

func TestWhoeverLooksForOpenMPFindsNone(t *testing.T) {
	t.Parallel()
	s := newSandbox(t)
	need.Commands(s, "/usr/bin/python3")
	s.write("seek.py", `import ctypes
names = "GOMP_parallel", "GOMP_barrier", "__kmpc_fork_call", "omp_get_num_threads", "ompt_start_tool"
print([name for name in names if hasattr(ctypes.CDLL(None), name)], hasattr(ctypes.CDLL("libgomp.so.1"), names[0]))`)
	s.equal("what it finds", s.run("rankprof run -o R -- /usr/bin/python3 seek.py").stdout, "[] True\n")
}
