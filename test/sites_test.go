package test

import (
	"fmt"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"

	"github.com/rankprof/rankprof/internal/base/need"
	"github.com/rankprof/rankprof/internal/base/scalar"
	"github.com/rankprof/rankprof/internal/report"
)

func describeSite(site report.SiteTotal) string {
	place := scalar.OrZero(site.Function)
	if site.Line != nil {
		place += fmt.Sprintf(" %s:%d", filepath.Base(*site.File), *site.Line)
	}
	return fmt.Sprintf("%d from %s", site.Calls, place)
}

// sitesAre checks all sites of a call, each given as "2 from main app.c:40".
func (r reported) sitesAre(call string, want ...string) reported {
	r.sandbox.Helper()
	var got []string
	for _, site := range r.Sites {
		if site.Call == call {
			got = append(got, describeSite(site))
		}
	}
	r.sandbox.equal("sites of "+call, slices.Sorted(slices.Values(got)), slices.Sorted(slices.Values(want)))
	return r
}

// sitesIn returns a function that spells the sites at the marked lines of a file.
func (s *sandbox) sitesIn(file string) func(calls int, function, mark string) string {
	return func(calls int, function, mark string) string {
		return fmt.Sprintf("%d from %s %s", calls, function, s.placeOf(file, mark))
	}
}

func (r reported) hasSitesOfC() reported {
	r.sandbox.Helper()
	at := r.sandbox.sitesIn("sites.c")
	return r.sitesAre("MPI_Allreduce", at(6, "main", "loop"), at(2, "main", "once")).
		sitesAre("MPI_Bcast", at(2, "inlined", "inlined")).sitesAre("MPI_Barrier", at(2, "last", "last"))
}

func TestSitesInC(t *testing.T) {
	t.Parallel()
	for _, flags := range []string{"-O0", "-O2", "-O2 -fno-plt -no-pie", "-O2 -fuse-ld=mold -Wl,--build-id=none"} {
		t.Run(flags, func(t *testing.T) {
			s := newSandbox(t)
			s.run("rankprof run -o R -- %s -n 2 %s", mpich.run, s.mpiProgram(mpich, "sites.c", "-g", flags))
			r := s.report("R").hasSitesOfC().everyRankCalls("MPI_Allreduce", 4)
			var waitNS int64
			for _, site := range r.Sites {
				waitNS += *site.WaitNS
				if site.Call == "MPI_Barrier" && (*site.WaitNS < 100e6 || *site.WaitNS > site.TotalNS) {
					r.fatalf("rank 0 waited 0.3 s in the barrier, and not %d ns", *site.WaitNS)
				}
			}
			s.equal("waiting at all sites", waitNS, *r.Ranks[0].WaitNS+*r.Ranks[1].WaitNS)
		})
	}
}

func TestSitesBehindTheCPlusPlusBinding(t *testing.T) {
	t.Parallel()
	withEachMPI(t, func(s *sandbox, m mpi) {
		s.needMPI(m)
		for _, level := range []string{"-O0", "-O2"} {
			program := s.compile("mpicxx."+m.name, "sites.c", "-g", "-w", level)
			s.run("rankprof run -o R%s -- %s -n 2 %s", level, m.run, program)
			s.report("R"+level).hasSitesOfC().sitesAre("MPI_Reduce", s.sitesIn("sites.c")(2, "main", "binding"))
		}
	})
}

func TestSitesInFortran(t *testing.T) {
	t.Parallel()
	for _, binding := range []string{"USE_HEADER", "USE_MODULE", "USE_F08"} {
		t.Run(binding, func(t *testing.T) {
			withEachMPI(t, func(s *sandbox, m mpi) {
				s.needMPI(m)
				s.run("rankprof run -o R -- %s -n 2 %s", m.run, s.compile(m.fc, "bindings.F90", "-D"+binding, "-w", "-g"))
				at := s.sitesIn("bindings.F90")
				r := s.report("R").sitesAre("MPI_Allreduce", at(10, "bindings", "sum"))
				for _, site := range r.Sites {
					s.equal("the caller of "+site.Call, site.Function, "bindings")
				}
			})
		})
	}
}

func TestSitesBehindHDF5(t *testing.T) {
	t.Parallel()
	s := newSandbox(t)
	s.needMPI(openMPI)
	need.Commands(t, "h5pcc.openmpi")
	s.run("h5pcc.openmpi -shlib -g -O2 %s -o app", source("sites_hdf5.c"))
	s.run("rankprof run -o R -- %s -n 2 ./app", openMPI.run)
	at := s.sitesIn("sites_hdf5.c")
	s.report("R").sitesAre("MPI_File_open", at(2, "main", "create")).sitesAre("MPI_File_close", at(2, "main", "close"))
}

func TestSitesOfKernelLaunches(t *testing.T) {
	t.Parallel()
	need.Commands(t, "hipcc")
	for _, level := range []string{"-O0", "-O2"} {
		t.Run(level, func(t *testing.T) {
			s := newSandbox(t)
			s.run("hipcc --offload-arch=gfx90a -g %s %s -o app", level, source("sites.hip"))
			s.run("rankprof run -o R -- ./app")
			at := s.sitesIn("sites.hip")
			s.report("R").sitesAre("hipLaunchKernel", at(1, "main", "first"), at(1, "main", "second")).
				sitesAre("hipMalloc", at(1, "main", "allocation"))
		})
	}
}

func TestSitesInMpi4py(t *testing.T) {
	t.Parallel()
	s := newSandbox(t)
	s.needMPI(openMPI)
	need.That(t, s.try("/usr/bin/python3 -c 'import mpi4py'").status == "0", "Debian's python3-mpi4py")
	s.run("rankprof run -o R -- %s -n 2 /usr/bin/python3 %s", openMPI.run, source("sites.py"))
	at := s.sitesIn("sites.py")
	s.report("R").sitesAre("MPI_Barrier", at(6, "step", "first"), at(6, "step", "second")).
		sitesAre("MPI_Bcast", at(2, "helper", "thread")).sitesAre("MPI_Init_thread", at(2, "<module>", "import"))
}

func TestSitesInEachPython(t *testing.T) {
	t.Parallel()
	for _, home := range []string{
		"python3.8", "python3.9", "python3.10", "python3.11", "torch", "python3.13", "python3.14", "python3.14t",
	} {
		t.Run(home, func(t *testing.T) {
			s := newSandbox(t, "PYTHONPATH=.")
			python := need.Tool(t, home+"/bin/python3")
			if strings.HasSuffix(home, "t") {
				python += " -X gil=0"
			}
			library := s.compile("gcc", "sites_extension.c", "-DLIBRARY", "-shared", "-fPIC")
			headers, err := filepath.Glob(filepath.Dir(need.Tool(t, home+"/bin")) + "/include/python3*")
			s.check(err)
			s.run("gcc -shared -fPIC -I%s %s %s -o extension.so", headers[0], source("sites_extension.c"), library)
			s.run("rankprof run -o R -- %s %s", python, source("sites_extension.py"))
			at := s.sitesIn("sites_extension.py")
			s.report("R").sitesAre("MPI_Barrier", at(2, "helper", "thread")).sitesAre("hipDeviceSynchronize",
				at(100, "计算", "first"), at(100, "计算", "second"), at(100, "__init__", "package"),
				"1 from <module> first.py:1", "1 from <module> second.py:1")
			s.run("rankprof run -o daemon -- %s %s daemon", python, source("sites_extension.py"))
		})
	}
}

// The loader puts each of these libraries where the one before was.
func TestSitesInLibrariesThatAreClosed(t *testing.T) {
	t.Parallel()
	s := newSandbox(t)
	for _, name := range []string{"one", "two"} {
		s.write(name+".c", fmt.Sprintf("int hipDeviceSynchronize(void);\nint %s(void) { return hipDeviceSynchronize(); }\n",
			name))
		s.run("gcc -shared -fPIC -g %s.c %s -o %[1]s.so", name, s.standIn())
	}
	s.write("app.c", `#include <dlfcn.h>
		#include <unistd.h>
		#include <wait.h>
		static void visit(const char *path, const char *name) {
			void *library = dlopen(path, RTLD_LAZY);
			chdir("/");
			((int (*)(void))dlsym(library, name))();
			dlclose(library);
		}
		int main(int argc, char **argv) {
			for (int i = 0; i < 5000; i++) {
				chdir(argv[1]);
				visit(i % 2 ? "./one.so" : "./two.so", i % 2 ? "one" : "two");
			}
			chdir(argv[1]);
			if (fork() == 0)
				visit("./one.so", "one");
			wait(NULL);
		}`)
	s.run("gcc -w app.c -Wl,--no-as-needed %s -o app", s.standIn())
	s.run("rankprof run -o R -- ./app %s", s.dir)
	s.report("R").sitesAre("hipDeviceSynchronize", "2501 from one one.c:2", "2500 from two two.c:2")
}

func TestSitesBeyondTheTableAreCountedWithoutOne(t *testing.T) {
	t.Parallel()
	s := newSandbox(t)
	s.write("app.c", "int hipDeviceSynchronize(void);\nint main(void) {\n"+
		strings.Repeat("hipDeviceSynchronize();\n", 20000)+"}\n")
	s.run("gcc -g app.c %s -o app", s.standIn())
	s.run("rankprof run -o R -- ./app")
	r := s.report("R").isHealthy(1).everyRankCalls("hipDeviceSynchronize", 20000)
	without := slices.IndexFunc(r.Sites, func(site report.SiteTotal) bool { return site.Function == nil })
	s.equal("sites", len(r.Sites), 4096+1)
	s.equal("calls without one", r.Sites[max(0, without)].Calls, 20000-4096)
}

func TestSitesOutlastTheProgram(t *testing.T) {
	t.Parallel()
	s := newSandbox(t)
	s.write("app.c", `#include <unistd.h>
		int hipDeviceSynchronize(void);
		void solve(void) { hipDeviceSynchronize(); }
		int main(int argc, char **argv) { solve(); if (argc > 1) pause(); }`)
	s.run("gcc -g app.c %s -o app", s.standIn())
	s.run("rankprof run --sample-rate 0 -o ended -- ./app")
	s.run("rankprof summarize ended -o summaries")
	job := s.start("rankprof run --sample-rate 0 -o killed -- ./app pause")
	s.waitUntil("the log has the symbol", func() bool { return s.try("grep -q solve killed/rank-0.rpl").status == "0" })
	s.run("cp -r killed copy")
	s.check(job.Process.Signal(syscall.SIGTERM))
	job.finish()
	s.run("rm app")
	s.report("ended").sitesAre("hipDeviceSynchronize", "1 from solve app.c:3")
	s.report("summaries").sitesAre("hipDeviceSynchronize", "1 from solve app.c:3")
	s.report("copy").sitesAre("hipDeviceSynchronize", "1 from solve")
}
