package test

import (
	"slices"
	"strings"
	"testing"

	"github.com/rankprof/rankprof/internal/analysis/compare"
	"github.com/rankprof/rankprof/internal/finding"
)

// Like the real one, this RCCL looks for its plugin under a name that depends on its release, and falls back to sockets
// in silence.
const rcclWithPlugin = `#include <dlfcn.h>
#include <stdlib.h>
double link_speed(void) {
    const char *named = getenv("NCCL_NET_PLUGIN");
    return dlopen(named ? named : PLUGIN, RTLD_NOW) ? 90 : 6;
}`

// stack builds a site's ROCm, its network plugin, and a benchmark on one of the MPIs. It returns the settings of its
// view.
func (s *sandbox) stack(name, version, plugin string, m mpi) []string {
	s.Helper()
	s.needMPI(m)
	s.rocm(name, version, "libamdhip64.so."+version[:1])
	lib := name + "/lib/"
	s.library(lib+"librccl.so.1", rcclWithPlugin, `-DPLUGIN='"`+plugin+`"' `+lib+"libamdhip64.so.?")
	s.library(lib+"librccl-net.so", `const char *ncclNetPlugin_v8 = "AWS Libfabric";`, "")
	s.library(lib+"librocsparse.so.1", definesIt, "")
	s.library(lib+"libhipsparse.so.4", hipsparse, lib+"librocsparse.so.1")
	s.run("mkdir %s/bin", name)
	s.run("env OMPI_CC=gcc %s %s -o %s/bin/all_reduce_perf %slibrccl.so.1 %[4]slibhipsparse.so.4 -Wl,-rpath-link,%[4]s",
		m.cc, source("all_reduce_perf.c"), name, lib)
	return []string{"ROCM_PATH=" + s.path(name), "LD_LIBRARY_PATH=" + s.path(lib), "HSA_NO_SCRATCH_RECLAIM=1"}
}

// This follows docs/recipes/move-to-rocm7.md.
func TestRecipeMoveToROCm7(t *testing.T) {
	t.Parallel()
	s := slurmSandbox(t)
	six := s.stack("rocm6", "6.4.1", "librccl-net.so", mpich)
	seven := s.stack("rocm7", "7.1.0", "libnccl-net.so", openMPI)
	// The new hipSPARSE names the system's old rocSPARSE by its whole path.
	s.cc("usr/lib/librocsparse.so.1", "", "-shared")
	s.library("rocm7/lib/libhipsparse.so.4", hipsparse, "@/usr/lib/librocsparse.so.1")
	login := append(s.env, "SLURM_MPI_TYPE=pmi2")
	doctor := func(status, stack string) (text string) {
		s.Helper()
		return s.expect(status, "rankprof doctor --launcher srun %s", stack).stdout
	}
	benchmark := func(stack, name string) {
		s.Helper()
		s.run("rankprof run -o %s -- srun -N2 -n2 %s/bin/all_reduce_perf >%[1]s.log", name, stack)
	}

	s.env = slices.Concat(login, six)
	doctor("0", "rocm6")
	benchmark("rocm6", "base")

	s.env = slices.Concat(login, seven)
	s.contains(s.expect("127", "rocm7/bin/all_reduce_perf").stderr, "undefined symbol: "+spmv)
	s.equal("ldd misses a library", strings.Contains(s.run("ldd rocm7/bin/all_reduce_perf").stdout, "not found"), false)
	s.contains(s.run("nm -D rocm7/lib/librocsparse.so.1").stdout, "T "+spmv)
	s.contains(s.expect("1", "rankprof doctor --launcher srun rocm7 --format junit").stdout,
		`failures="2"`, `type="undefined-symbol"`, `type="launcher-mismatch"`, "rankprof.doctor.rccl-plugin")
	advice := doctor("1", "rocm7")
	follow := func(setting string) {
		s.Helper()
		s.contains(advice, "`export "+setting+"`")
		s.env = append(s.env, setting)
	}

	s.contains(advice, "absolute path", "relink")
	s.library("rocm7/lib/libhipsparse.so.4", hipsparse, "rocm7/lib/librocsparse.so.1")
	follow("SLURM_MPI_TYPE=pmix")
	benchmark("rocm7", "sockets")
	slow := s.compare("1", "base.log sockets.log --fail-above 5%").is(compare.Slower, compare.Regression)
	s.contains(slow.Reason, "bus bandwidth at 1.00 GiB")
	runs := s.compare("0", "base sockets")
	s.equal("the first library", []any{runs.Libraries[0].Name, runs.Libraries[0].State},
		[]any{"librccl-net", compare.Removed})
	s.contains(runs.text, "ROCm: 6.4.1 -> 7.1.0", "MPI: MPICH -> Open MPI")
	s.contains(doctor("0", "rocm7"), string(finding.RCCLPlugin), "0 problems, 1 warning")

	follow("NCCL_NET_PLUGIN=librccl-net.so")
	s.contains(doctor("0", "rocm7"), "0 problems, 0 warnings")
	benchmark("rocm7", "cured")
	s.report("cured").isHealthy(2)
	s.compare("0", "base.log cured.log --fail-above 5%").is(compare.Same)
}
