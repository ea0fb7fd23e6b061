package frames

import (
	"strings"
	"testing"

	"github.com/rankprof/rankprof/internal/trace"
)

func TestOnlyTheRuntimeItselfIsNotTheProgramsOwn(t *testing.T) {
	for isOwn, libraries := range map[bool]string{
		true: "librtm.so libdlaf.so.0 libcfd.so libmath.so libmpifx.so libompss.so libhsapp.so python_solver ld-solver " +
			"libgccjit.so.0 libopen-fem.so app",
		false: "librt.so.1 libdl-2.17.so libc.so.6 libm-2.28.so libgomp-a34b3233.so.1 libiomp5.so libomp.so.5 python3.11 " +
			"python libpython3.12.so.1.0 libmpi.so.40.30.4 libmpich.so.12 libmpi_cray.so.12 libmpi_mpifh.so.40 " +
			"libmpifort_gnu_91.so.12 libopen-pal.so.40 libamdhip64.so.6 libhsa-runtime64.so.1 librccl.so.1 " +
			"librccl-net.so libstdc++.so.6 libgcc_s.so.1 ld-linux-x86-64.so.2 ld-2.17.so [vdso]",
	} {
		for library := range strings.FieldsSeq(libraries) {
			if IsOwn(&trace.Frame{Function: "f", Library: "/opt/lib/" + library}) != isOwn {
				t.Errorf("%s should be the program's own: %t", library, isOwn)
			}
		}
	}
}
