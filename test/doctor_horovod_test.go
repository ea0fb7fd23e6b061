package test

import (
	"testing"

	"github.com/rankprof/rankprof/internal/finding"
)

func TestHorovodBuild(t *testing.T) {
	t.Parallel()
	const pinned = "horovod.git@3a31d933"
	for name, c := range map[string]struct {
		request, torch, rocm, gcc string
		verdicts                  [2]string // of the request, and of the command
		says                      []string
	}{
		"0.24.2 on ROCm 5.0": {
			"horovod==0.24.2", "1.12.0+rocm5.0", "5.0.2", "9.4.0", [2]string{"will fail", "will work"},
			[]string{"ready_event_hip.cc", "horovod==0.28.1"},
		},
		"0.28.1 on ROCm 5.0": {
			"horovod", "1.12.0+rocm5.0", "5.0.2", "9.4.0", [2]string{"will work", "will work"},
			[]string{"HOROVOD_ROCM_HOME=@/rocm", "HOROVOD_WITH_MPI=1"},
		},
		"torch 2 on 6.4": {
			"horovod", "2.8.0+rocm6.4", "6.4.0", "11.4.0", [2]string{"will fail", "unverified"},
			[]string{"C++17", pinned, "lib/cmake/hip"},
		},
		"GCC 13": {
			"horovod", "2.0.1+rocm5.4.2", "5.4.3", "13.2.0", [2]string{"will fail", "will work"}, []string{"GCC 13", pinned},
		},
		"CUDA torch": {
			"horovod", "2.0.1+cu118", "5.4.3", "9.4.0", [2]string{"will fail", "will fail"},
			[]string{"not a ROCm build", "whl/rocm5.4"},
		},
		"another ROCm": {
			"horovod", "1.13.1+rocm5.2", "5.4.3", "9.4.0", [2]string{"unverified", "unverified"}, []string{"built for ROCm 5.2"},
		},
	} {
		t.Run(name, func(t *testing.T) {
			s := doctorSandbox(t)
			s.rocm("rocm", c.rocm, "librccl.so.1")
			s.write("rocm/include/rccl/rccl.h", "")
			s.write("rocm/lib/cmake/hip/FindHIP.cmake", "")
			hip := "None"
			if c.torch[len(c.torch)-5:] != "cu118" {
				hip = "'" + c.rocm + "'"
			}
			s.write("lib/python3.9/site-packages/torch/version.py", "__version__ = '"+c.torch+"'\nhip = "+hip+"\n")
			s.write("bin/c++", "#!/bin/sh\necho 'c++ (Ubuntu 1.2.3-1) "+c.gcc+"'\n")
			s.write("bin/cmake", "#!/bin/sh\necho cmake version 3.22.1\n")
			s.write("bin/mpicxx", "")
			// This Python shows what pip would be given.
			s.write("bin/python3",
				"#!/bin/sh\necho $HOROVOD_GPU $HOROVOD_GPU_OPERATIONS \"$@\"; "+
					"cd \"$HOROVOD_ROCM_HOME\" && ls include/rccl hip/cmake; true\n")
			d := s.doctor("ROCM_PATH=@/rocm", "--build "+c.request)
			severity := map[string]finding.Severity{
				"will work": finding.Info, "unverified": finding.Warning, "will fail": finding.Error,
			}[c.verdicts[0]]
			d.finds(severity, finding.HorovodBuild, c.says...)
			s.equal("verdicts", [2]string{d.Build.Verdict, d.Build.CommandVerdict}, c.verdicts)
			s.write("install.sh", d.Build.Command)
			output := s.run("env TMPDIR=%s sh install.sh", s.dir).stdout
			s.contains(output, "ROCM NCCL -m pip install", "rccl.h")
			if c.rocm[0] == '6' {
				s.contains(output, "FindHIP.cmake")
			}
		})
	}
}
