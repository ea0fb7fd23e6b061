package test

import (
	"fmt"
	"os/exec"
	"strings"
	"testing"

	"github.com/rankprof/rankprof/internal/base/need"
	"github.com/rankprof/rankprof/internal/finding"
)

func TestProbeTakesNoLockOfTheLoadersList(t *testing.T) {
	t.Parallel()
	for scenario, calls := range map[string]int64{"listing": 2, "fork": 200} {
		t.Run(scenario, func(t *testing.T) {
			s := newSandbox(t)
			output, reported := s.behavesAlike(fmt.Sprint(s.compile("gcc", "loader_locks.c", "-pthread"), " ", scenario, " ",
				s.standIn()))
			s.equal("output", output, "0 failures\n")
			reported.everyRankCalls("hipDeviceSynchronize", calls)
		})
	}
}

// The two plugins get the same addresses in turn, but only one has a header for thread-local storage.
func TestLibraryThatTakesThePlaceOfAClosedOne(t *testing.T) {
	t.Parallel()
	s := newSandbox(t)
	s.needMPI(mpich)
	s.write("helper.c", "#include <mpi.h>\nint help(void) { return 1 + MPI_Barrier(MPI_COMM_WORLD); }")
	s.write("plugin.c", "STORAGE int scratch; int help(void); int run(void) { return help(); }")
	s.write("host.c", `#include <dlfcn.h>
#include <mpi.h>
int main(void) {
    MPI_Init(0, 0);
    for (int i = 0; i < 200; i++) {
        void *plugin = dlopen(i % 2 ? "./a.so" : "./b.so", RTLD_LAZY);
        ((int (*)(void))dlsym(plugin, "run"))();
        dlclose(plugin);
    }
    return MPI_Finalize();
}`)
	s.run("mpicc.mpich -shared -fPIC -o libhelper.so helper.c")
	s.run("mpicc.mpich -o host host.c")
	for plugin, storage := range map[string]string{"a.so": "", "b.so": "__thread"} {
		s.run("gcc -shared -fPIC -DSTORAGE=%s -o %s plugin.c -L. -lhelper -Wl,-rpath,%s", storage, plugin, s.dir)
	}
	_, reported := s.behavesAlike("./host")
	reported.everyRankCalls("MPI_Barrier", 200)
}

func TestThreadpoolctlBesideCtypes(t *testing.T) {
	t.Parallel()
	need.That(t, exec.Command("/usr/bin/python3", "-c", "import threadpoolctl").Run() == nil,
		"Debian's python3-threadpoolctl")
	s := newSandbox(t)
	s.write("pools.py", `
import ctypes, faulthandler, threading, threadpoolctl
faulthandler.dump_traceback_later(60, exit=True)
libm, stop = ctypes.CDLL("libm.so.6"), threading.Event()
def look():
    while not stop.is_set():
        libm["cos"]
threading.Thread(target=look).start()
for _ in range(3):
    threadpoolctl.threadpool_info()
stop.set()
print("done")
`)
	s.equal("output", s.run("rankprof run -o R -- /usr/bin/python3 pools.py").stdout, "done\n")
}

func (s *sandbox) oddMPI(m mpi, arguments string) (string, reported) {
	s.Helper()
	return s.behavesAlike(fmt.Sprint(m.run, " -n 1 ", s.mpiProgram(m, "odd_mpi.c"), " ", arguments))
}

func TestBadHandlesRaiseNoFurtherError(t *testing.T) {
	t.Parallel()
	withEachMPI(t, func(s *sandbox, m mpi) {
		output, _ := s.oddMPI(m, "bad-handles")
		s.contains(output, "null type: 1", "null communicator: 1", map[mpi]string{openMPI: "1 errors", mpich: "2 errors"}[m])
	})
}

func TestSizesFollowAReusedDatatypeHandle(t *testing.T) {
	t.Parallel()
	withEachMPI(t, func(s *sandbox, m mpi) {
		_, reported := s.oddMPI(m, "types")
		s.equal("broadcasts", countsOf(reported.Ranks[0])["MPI_Bcast"], counted{20, 3 * 4 * 55})
	})
}

func TestCallsAreCountedAfterOneIsLeft(t *testing.T) {
	t.Parallel()
	for _, how := range []string{"setcontext", "unseen-jump", "fibre"} {
		t.Run(how, func(t *testing.T) {
			_, reported := newSandbox(t).oddMPI(openMPI, how)
			reported.everyRankCalls("MPI_Barrier", 50).everyRankCalls("MPI_Send", 1)
		})
	}
}

func TestEachMPIKeepsItsOwnHandles(t *testing.T) {
	t.Parallel()
	withEachMPI(t, func(s *sandbox, m mpi) {
		stub := s.compile("gcc", "other_mpi.c", "-DSTUB", "-shared", "-fPIC")
		var plugins []string
		for _, binding := range []string{"-Wl,-z,lazy", "-Wl,-z,now"} {
			plugins = append(plugins, s.compile("gcc", "other_mpi.c", "-DON_STUB", "-shared", "-fPIC", binding, stub))
		}
		if m == openMPI { // MPICH can start alone inside an Open MPI rank
			plugins = append(plugins, s.mpiProgram(mpich, "other_mpi.c", "-shared", "-fPIC"))
		}
		for _, plugin := range plugins {
			s.run("rm -rf R")
			output, reported := s.oddMPI(m, "plugin "+plugin)
			s.equal("output", output, strings.Repeat("plugin gave 0\n", 3)+"0 errors\n")
			reported.everyRankCalls("MPI_Barrier", 3)
			s.equal("the program's own calls", countsOf(reported.Ranks[0])["MPI_Allreduce"], counted{3, 24})
		}
	})
}

func TestReplacedPreloadIsNamed(t *testing.T) {
	t.Parallel()
	s := newSandbox(t)
	s.run("rankprof run -o R -- env LD_PRELOAD=libm.so.6 %s loop 5", s.gpuUser())
	f := s.report("R").finding(finding.NoCalls)
	s.contains(f.Summary+f.Fix, "LD_PRELOAD was replaced", ":$LD_PRELOAD")
	s.run(`rankprof run -o kept -- sh -c 'LD_PRELOAD=libm.so.6:$LD_PRELOAD %s loop 5'`, s.gpuUser())
	s.report("kept").everyRankCalls("hipDeviceSynchronize", 5)
}

func TestLoaderSaysNothingWhereTheProbeIsOutOfReach(t *testing.T) {
	t.Parallel()
	needRoot(t)
	for name, line := range map[string]string{
		"another user":      fmt.Sprintf("setpriv --reuid %d --regid %[1]d --clear-groups sh -c 'echo $LD_PRELOAD'", nobody),
		"another namespace": "unshare --pid --fork --mount-proc sh -c 'echo $LD_PRELOAD'",
		"after the rank":    `sh -c '(while kill -0 $PPID 2>/dev/null; do sleep 0.01; done; sh -c "echo \$LD_PRELOAD") &'`,
	} {
		t.Run(name, func(t *testing.T) {
			s := newSandbox(t, "LD_PRELOAD=libm.so.6")
			r := s.run("rankprof run -o R -- %s", line)
			s.equal("what the last program has", r.stdout, "libm.so.6\n")
			s.equal("a complaint", strings.Contains(r.stderr, "ld.so"), false)
		})
	}
}

func TestLddDoesNotListTheProbe(t *testing.T) {
	t.Parallel()
	s := newSandbox(t)
	output, _ := s.behavesAlike(`sh -c 'ldd /bin/true | cut -d" " -f1'`)
	s.contains(output, "libc.so")
}

func TestCallsAreCountedUnderALimitOnFileSize(t *testing.T) {
	t.Parallel()
	s := newSandbox(t)
	s.run("prlimit --fsize=%d rankprof run -o R -- %s loop 5", 16<<20, s.gpuUser())
	s.report("R").isHealthy(1).everyRankCalls("hipDeviceSynchronize", 5)
}
