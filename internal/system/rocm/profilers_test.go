package rocm

import (
	"strings"
	"testing"
)

func TestEveryNameLeadsToItsGeneration(t *testing.T) {
	for text, want := range map[string]string{
		"/opt/rocm/lib/libomnitrace-dl.so":                  "Omnitrace",
		"Omnitrace has been renamed to rocprofiler-systems": "Omnitrace",
		"ROCPROFSYS_USE_PID":                                "rocprofiler-systems",
		"rocprof-compute profile":                           "rocprofiler-compute",
		"librocprofiler-sdk.so.1":                           "rocprofv3",
	} {
		if got := ProfilerIn(text); got == nil || got.Title != want {
			t.Errorf("%s: got %+v, want %s", text, got, want)
		}
	}
	if got := ProfilerIn("librocprofiler64.so.1 of rocprof"); got != nil {
		t.Errorf("a tool that cannot be installed is taken for %s", got.Title)
	}
	for name, want := range map[string]string{"omniperf": Compute, "rocprof-sys": Systems, "rocprof": Rocprof} {
		if got := ProfilerNamed(name); got == nil || got.Tool != want {
			t.Errorf("%s: got %+v, want %s", name, got, want)
		}
	}
}

func TestAFormerProfilerIsReplacedOnlyWhereItHasASuccessor(t *testing.T) {
	for site, want := range map[string]string{
		"6.2.4": "Get the build for ROCm 6.2: `rankprof install systems --rocm 6.2.4`",
		"6.3.0": "successor is rocprofiler-systems: `rankprof install systems --rocm 6.3`",
		"":      "From ROCm 6.3 on",
	} {
		if got := ProfilerNamed("omnitrace").Replacement(ParseVersion(site)); !strings.Contains(got, want) {
			t.Errorf("on %q: got %s", site, got)
		}
	}
}
