package test

import (
	"fmt"
	"path/filepath"
	"strings"
	"testing"

	"github.com/rankprof/rankprof/internal/base/need"
	"github.com/rankprof/rankprof/internal/finding"
)

func TestProfilerBuiltForAnotherROCm(t *testing.T) {
	t.Parallel()
	s := doctorSandbox(t)
	s.rocm("old", "6.0.2", "librocm_smi64.so.6")
	s.rocm("site", "6.4.0-47", "librocm_smi64.so.7", "libhsa-runtime64.so.1")
	s.library("tool/lib/libomnitrace.so", "int OnLoad(void) { return 1; }", "old/lib/librocm_smi64.so.6")
	s.cc("bin/omnitrace-avail", emptyMain, "tool/lib/libomnitrace.so -Wl,-rpath,@/tool/lib")
	s.cc("app", emptyMain, "site/lib/libhsa-runtime64.so.1")
	s.doctor("LD_LIBRARY_PATH=@/old/lib", "bin/omnitrace-avail").findsNothing()
	s.run("rm -r old")

	const site = "LD_LIBRARY_PATH=@/site/lib"
	says := []string{
		"built for ROCm 6.0", "librocm_smi64.so.6", "ROCm 6.4", "librocm_smi64.so.7", "rocprofiler-systems",
		"`rankprof install systems --rocm 6.4`",
	}
	for _, arguments := range []string{"bin/omnitrace-avail", "tool", ""} {
		s.doctor(site, arguments).findsOnly(finding.MissingLibrary, says...)
	}
	s.doctor("", "--rocm site tool").findsOnly(finding.MissingLibrary, says...)
	s.doctor(site, "app").findsNothing()
	s.doctor(site+" HSA_TOOLS_LIB=@/tool/lib/libomnitrace.so", "app").findsOnly(finding.MissingLibrary,
		append(says, "HSA_TOOLS_LIB")...)
	s.doctor(site+" HSA_TOOLS_LIB=libabsent.so", "app").findsOnly(finding.MissingLibrary, "libabsent.so")
	s.doctor(site+" HSA_TOOLS_LIB=librocm_smi64.so.7", "app").finds(finding.Warning, "tool-ignored", "OnLoad")
}

const (
	spmv       = "rocsparse_destroy_spmv_descr"
	definesIt  = "int " + spmv + "(void) { return 0; }"
	hipsparse  = "int hipsparseSpMV(void) { return " + spmv + "(); }"
	callsIt    = "int main(void) { return hipsparseSpMV(); }"
	goodSparse = "good/librocsparse.so.1"
)

func TestCausesOfAnUndefinedSymbol(t *testing.T) {
	t.Parallel()
	for name, c := range map[string]struct {
		prepare  func(s *sandbox)
		linking  string
		settings string
		says     []string
	}{
		"by path": {
			linking: goodSparse, settings: "LD_LIBRARY_PATH=@/old:@/good",
			says: []string{"another copy", "@/old/librocsparse.so.1", "LD_LIBRARY_PATH", "@/" + goodSparse + " has it"},
		},
		"by RPATH": {
			linking: goodSparse + " -Wl,--disable-new-dtags,-rpath,@/old", settings: "LD_LIBRARY_PATH=@/good",
			says: []string{"another copy", "RPATH of libhipsparse.so.4", "@/" + goodSparse + " has it"},
		},
		"by preload": {
			linking: goodSparse, settings: "LD_LIBRARY_PATH=@/good LD_PRELOAD=@/old/librocsparse.so.1",
			says: []string{"another copy", "preloaded", "@/" + goodSparse + " has it"},
		},
		"absolute": {
			prepare: func(s *sandbox) { s.cc("old/librocsparse.so.1", "", "-shared") },
			linking: "@/old/librocsparse.so.1", settings: "LD_LIBRARY_PATH=@/good",
			says: []string{"DT_NEEDED entry is the absolute path", "@/" + goodSparse + " has it"},
		},
		"not linked": {
			settings: "LD_LIBRARY_PATH=@/good", says: []string{"DT_NEEDED entry is missing", "@/" + goodSparse + " has it"},
		},
		"hidden": {
			prepare: func(s *sandbox) { s.library("old/librocsparse.so.1", definesIt, "-fvisibility=hidden") },
			linking: goodSparse, settings: "LD_LIBRARY_PATH=@/old:@/good",
			says: []string{"not in the dynamic symbol table", "@/" + goodSparse + " has it"},
		},
		"other version": {
			prepare: func(s *sandbox) {
				s.write("new.map", "V2 { rocsparse_*; };")
				s.write("old.map", "V1 { rocsparse_*; }; V2 { other; };")
				s.library(goodSparse, definesIt, "-Wl,--version-script,new.map")
				s.library("old/librocsparse.so.1", definesIt, "-Wl,--version-script,old.map")
			},
			linking: goodSparse, settings: "LD_LIBRARY_PATH=@/old:@/good",
			says: []string{"version differs", spmv + "@V2", spmv + "@V1", "@/" + goodSparse + " has it"},
		},
	} {
		t.Run(name, func(t *testing.T) {
			s := doctorSandbox(t)
			s.library(goodSparse, definesIt, "")
			s.library("old/librocsparse.so.1", "", "")
			if c.prepare != nil {
				c.prepare(s)
			}
			s.library("lib/libhipsparse.so.4", hipsparse, c.linking)
			s.cc("app", callsIt, "lib/libhipsparse.so.4 -Wl,-rpath,@/lib")
			settings := strings.ReplaceAll(c.settings, "@", s.dir)
			s.contains(s.expect("127", "env %s ./app", settings).stderr, "undefined symbol: "+spmv)
			s.doctor(c.settings, "lib").findsOnly(finding.UndefinedSymbol, c.says...)
			f := s.doctor(c.settings, "app").findsOnly(finding.UndefinedSymbol, append(c.says, "libhipsparse.so.4", spmv)...)
			s.run("env %s %s ./app", settings, firstCommand(f))
		})
	}
}

func TestWheelThatLoadsItsCopyFirst(t *testing.T) {
	t.Parallel()
	need.Commands(t, "/usr/bin/python3")
	s := doctorSandbox(t)
	s.run("/usr/bin/python3 -m venv --without-pip venv")
	sites, _ := filepath.Glob(s.path("venv/lib/*/site-packages"))
	site, _ := filepath.Rel(s.dir, sites[0])
	// The modules fail to initialise, which is after the loading that matters.
	const tolerant = "try:\n    from . import %s\nexcept SystemError:\n    pass\n"
	s.library(site+"/torch/lib/librocsparse.so.1", "", "")
	s.cc(site+"/torch/_C.so", "void *PyInit__C(void) { return 0; }",
		"-shared "+site+"/torch/lib/librocsparse.so.1 -Wl,-rpath,'$ORIGIN/lib'")
	s.write(site+"/torch/__init__.py", fmt.Sprintf(tolerant, "_C"))
	s.write(site+"/torch/version.py", "__version__ = '2.5.1+rocm6.2'\nhip: Optional[str] = '6.2.41133-dd7f95766'\n")
	s.library(goodSparse, definesIt, "")
	s.library("good/libhipsparse.so.4", hipsparse, goodSparse+" -Wl,-rpath,@/good")
	s.cc(site+"/cupy/sparse.so", "void *PyInit_sparse(void) { return 0; }",
		"-shared good/libhipsparse.so.4 -Wl,-rpath,@/good")
	s.write(site+"/cupy/__init__.py", fmt.Sprintf(tolerant, "sparse"))

	s.contains(s.expect("1", "venv/bin/python -c 'import torch, cupy'").stderr, "undefined symbol: "+spmv)
	s.doctor("", "--python venv/bin/python --import torch,cupy").findsOnly(finding.UndefinedSymbol,
		"loaded first, by the Python package torch", "torch/lib/librocsparse.so.1", "@/"+goodSparse+" has it")
	s.run("venv/bin/python -c 'import cupy, torch'")
	s.doctor("", "--python venv/bin/python --import cupy,torch").findsNothing()
	s.write("venv/bin/wrapped", "#!/bin/sh\nexec python \"$@\"\n")
	s.doctor("", "--python venv/bin/wrapped --import torch,cupy").findsOnly(finding.UndefinedSymbol,
		"by the Python package torch")
	s.doctor("", "--python venv --import absent").findsOnly("missing-module")

	s.write(site+"/torch/version.py",
		"__version__ = '2.12.0+cu130'\ncuda: Optional[str] = '13.0'\nhip: Optional[str] = None\n")
	s.rocm("rocm", "7.2.0", "libamdhip64.so.7")
	s.doctor("", "--python venv/bin/python --rocm rocm").findsOnly(finding.CUDABuild, "2.12.0+cu130", "whl/rocm7.2")
	s.doctor("", "--gpu gfx90a venv").findsOnly(finding.CUDABuild)
	s.doctor("", "--python venv/bin/python").findsNoError()
}

func TestTwoROCmsInOneProcess(t *testing.T) {
	t.Parallel()
	s := doctorSandbox(t)
	s.rocm("six", "6.4.0", "libamdhip64.so.6", "libhsa-runtime64.so.1")
	s.rocm("seven", "7.0.2", "libamdhip64.so.7", "librocblas.so.5")
	const both = "LD_LIBRARY_PATH=@/six/lib:@/seven/lib"
	s.cc("twice", emptyMain, "six/lib/libamdhip64.so.6 seven/lib/libamdhip64.so.7")
	s.cc("mixed", emptyMain, "six/lib/libhsa-runtime64.so.1 seven/lib/librocblas.so.5")
	s.cc("one", emptyMain, "seven/lib/libamdhip64.so.7 seven/lib/librocblas.so.5")
	s.doctor(both, "twice mixed").findsOnly(finding.MixedROCm, "6.4.0", "7.0.2")
	s.doctor(both, "mixed").findsOnly(finding.MixedROCm, "libhsa-runtime64.so.1", "librocblas.so.5")
	s.doctor(both, "one").findsNothing()
}

func TestOldLibstdcxx(t *testing.T) {
	t.Parallel()
	s := doctorSandbox(t)
	s.write("old.map", "GLIBCXX_3.4 { *; }; GLIBCXX_3.4.9 { nothing; }; GLIBCXX_3.4.19 { none; };")
	s.library("conda/lib/libstdc++.so.6", "int f;", "-Wl,--version-script,old.map")
	s.cc("app", "int main(int n) { if (n > 9) _ZSt28__throw_bad_array_new_lengthv(); return 0; }", "-l:libstdc++.so.6")
	s.contains(s.expect("1", "env LD_LIBRARY_PATH=conda/lib ./app").stderr, "GLIBCXX_3.4.29")
	f := s.doctor("LD_LIBRARY_PATH=conda/lib", "app").findsOnly(finding.UndefinedSymbol, "libstdc++ is too old",
		"GLIBCXX_3.4.29", "ends at GLIBCXX_3.4.19")
	s.run("env LD_LIBRARY_PATH=conda/lib %s ./app", firstCommand(f))
}

func TestOldGlibc(t *testing.T) {
	t.Parallel()
	s := doctorSandbox(t)
	lib := filepath.Dir(need.Tool(t, "glibc217/x86_64-conda-linux-gnu/sysroot/lib64/ld-2.17.so"))
	s.cc("app", emptyMain, "-Wl,--dynamic-linker,"+lib+"/ld-2.17.so,-rpath,"+lib)
	s.contains(s.expect("1", "./app").stderr, "GLIBC_2.34")
	s.doctor("", "app").findsOnly(finding.UndefinedSymbol, "glibc is too old", "GLIBC_2.34", "ends at GLIBC_2.17")
	s.cc("homeless", emptyMain, "-Wl,--dynamic-linker,/absent/ld.so")
	s.doctor("", "homeless").finds(finding.Error, finding.MissingLibrary, "/absent/ld.so")
}

func TestMPIAgainstItsLauncher(t *testing.T) {
	t.Parallel()
	s := doctorSandbox(t)
	ompiProgram := s.mpiProgram(openMPI, "steps.c")
	mpichProgram := s.mpiProgram(mpich, "steps.c")
	s.run("mkdir bin")
	s.run("ln -s /usr/bin/mpirun.openmpi bin/mpirun")
	s.doctor("", ompiProgram).findsNothing()
	s.doctor("", mpichProgram).finds(finding.Warning, finding.LauncherMismatch, "uses MPICH", "Open MPI's")
	s.doctor("", "--launcher /usr/bin/mpirun.mpich "+mpichProgram).findsNothing()
	s.doctor("", "--launcher /usr/bin/mpirun.mpich "+ompiProgram).findsOnly(finding.LauncherMismatch)
	s.doctor("", "--launcher 'srun -n2 --mpi=pmix_v4' "+ompiProgram).findsNothing()
	s.doctor("SLURM_MPI_TYPE=pmi2", ompiProgram).findsOnly(finding.LauncherMismatch, "srun --mpi=pmix")
	s.write("slurm.conf", "#MpiDefault=pmi2\nMpiDefault=pmix\n")
	s.doctor("SLURM_CONF=@/slurm.conf", "--launcher srun "+mpichProgram).findsOnly(finding.LauncherMismatch,
		"srun --mpi=pmi2", "slurm.conf")
}

func TestCrayGPUTransportLibrary(t *testing.T) {
	t.Parallel()
	s := doctorSandbox(t)
	s.rocm("six", "6.4.0", "libamdhip64.so.6")
	s.rocm("seven", "7.0.2", "libamdhip64.so.7")
	s.library("cray/libmpi_gnu_123.so.12", "", "")
	s.library("cray/libmpi_gtl_hsa.so.0", "", "six/lib/libamdhip64.so.6")
	s.cc("without", emptyMain, "cray/libmpi_gnu_123.so.12 -Wl,-rpath,@/cray")
	s.cc("with", emptyMain, "cray/libmpi_gnu_123.so.12 cray/libmpi_gtl_hsa.so.0 -Wl,-rpath,@/cray")
	const aware = "MPICH_GPU_SUPPORT_ENABLED=1 "
	s.doctor("", "without").findsNothing()
	s.doctor(aware, "without").findsOnly(finding.CrayGTL, "-lmpi_gtl_hsa")
	s.doctor(aware+"LD_LIBRARY_PATH=@/six/lib", "with").findsNothing()
	s.doctor(aware+"LD_LIBRARY_PATH=@/seven/lib", "with").findsOnly(finding.MissingLibrary, "built for ROCm 6",
		"ROCm 7.0", "transport library")
	s.doctor("SLURM_MPI_TYPE=pmix", "without").findsOnly(finding.LauncherMismatch, "--mpi=cray_shasta")
}
