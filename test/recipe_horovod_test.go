package test

import (
	"os"
	"strings"
	"testing"

	"github.com/rankprof/rankprof/internal/base/need"
	"github.com/rankprof/rankprof/internal/finding"
)

// horovodIndex offers pip a small source package for each release, in place of PyPI.
func (s *sandbox) horovodIndex(versions ...string) {
	s.Helper()
	s.run("mkdir index")
	for _, version := range versions {
		top := "horovod-" + version
		for _, file := range []string{"setup.py", "CMakeLists.txt"} {
			text, err := os.ReadFile(source("horovod/" + file))
			s.check(err)
			s.write(top+"/"+file, strings.ReplaceAll(string(text), "@VERSION@", version))
		}
		s.write(top+"/mpi_ops.cc", "")
		s.write(top+"/horovod/__init__.py",
			"import ctypes\ndef rocm_built(): return hasattr(ctypes.CDLL(__path__[0] + '/libmpi_lib.so'), "+
				"'horovod_rocm_built')\n")
		s.run("tar czf index/%s.tar.gz %[1]s", top)
	}
	s.env = append(s.env, "PIP_NO_INDEX=1", "PIP_FIND_LINKS="+s.path("index"), "PIP_CONFIG_FILE=/dev/null",
		"PIP_DISABLE_PIP_VERSION_CHECK=1")
}

// This follows docs/recipes/horovod-on-rocm.md, with the real pip, CMake and compiler.
func TestRecipeHorovodOnROCm(t *testing.T) {
	t.Parallel()
	need.Commands(t, "/usr/bin/python3", "cmake", "make", "c++", "mpicxx")
	s := doctorSandbox(t)
	s.horovodIndex("0.24.2", "0.28.1")
	s.rocm("rocm", "5.0.2", "librccl.so.1")
	s.write("rocm/include/rccl.h", "")
	s.write("rocm/hip/cmake/FindHIP.cmake", "macro(hip_add_library)\n  add_library(${ARGV})\nendmacro()\n")
	s.run("/usr/bin/python3 -m venv venv")
	site := strings.TrimSpace(s.run("sh -c 'echo venv/lib/*/site-packages'").stdout)
	s.write(site+"/torch/version.py", "__version__ = '1.12.0+rocm5.0'\nhip = '5.0.13601'\n")
	s.onPath(s.path("venv/bin"))
	s.env = append(s.env, "ROCM_PATH="+s.path("rocm"), "TMPDIR="+s.dir)

	s.expect("1",
		"env HOROVOD_GPU=ROCM HOROVOD_GPU_OPERATIONS=NCCL HOROVOD_ROCM_HOME=$ROCM_PATH pip install --no-build-isolation "+
			"horovod==0.24.2 >pip.log 2>&1")
	cause := s.expect("1", "rankprof explain pip.log").stdout
	s.equal("the first finding", strings.HasPrefix(cause, "error [horovod-build]"), true)
	s.contains(cause, "ready_event_hip.cc", "0.28.1", "`rankprof doctor --build horovod`")

	settings := "PATH=$PATH"
	s.doctor(settings, "--build horovod==0.24.2").finds(finding.Error, finding.HorovodBuild, "will fail",
		"ready_event_hip.cc")
	advice := s.doctor(settings, "--build horovod")
	need.That(t, !strings.Contains(advice.Build.Command, "git+"),
		"a GCC before 13, with which a release of Horovod builds")
	advice.finds(finding.Info, finding.HorovodBuild, "will work")

	s.write("install.sh", advice.Build.Command)
	s.run("sh install.sh >cured.log 2>&1")
	s.contains(s.run("rankprof explain cured.log").stdout, "No failure")
	s.equal("built for ROCm", s.run("python -c 'import horovod; print(horovod.rocm_built())'").stdout, "True\n")
}
