package toolstore

import (
	"path/filepath"
	"slices"
	"testing"

	"github.com/rankprof/rankprof/internal/system/rocm"
)

func TestTheFirstFormatStillOpens(t *testing.T) {
	prefix, _ := filepath.Abs("testdata/format1")
	environment := map[string]string{"HOME": t.TempDir(), PathVariable: "/no/such/prefix:" + prefix}
	getenv := func(name string) string { return environment[name] }
	found, err := Find(rocm.Systems, getenv)
	if err != nil || len(found) != 1 {
		t.Fatalf("found %v, %v", found, err)
	}
	install := found[0]
	root := prefix + "/.rankprof/tools/systems-6.4.0-1"
	if install.ROCm != (rocm.Version{Major: 6, Minor: 4}) || install.Root != root ||
		install.Commands["rocprof-sys-run"] != root+"/bin/rocprof-sys-run" {
		t.Errorf("read %+v", install)
	}
	want := []string{
		"A=b", "LD_LIBRARY_PATH=" + root + "/lib:/mine:/opt/rocm-6.4.0/lib", "rocprofiler_systems_ROOT=" + root,
	}
	if got := install.Environ([]string{"LD_LIBRARY_PATH=/mine", "A=b", "rocprofiler_systems_ROOT=/old"}); !slices.Equal(
		got, want) {
		t.Errorf("environment %q, want %q", got, want)
	}
	if others, _ := Find(rocm.Compute, getenv); len(others) > 0 {
		t.Errorf("found %v for another tool", others)
	}
}
