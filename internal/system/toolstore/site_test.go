package toolstore

import (
	"os"
	"testing"
	"testing/fstest"

	"github.com/rankprof/rankprof/internal/system/loader"
)

func TestTheSitesROCmIsTheOneThatTheEnvironmentSelects(t *testing.T) {
	files := fstest.MapFS{}
	for _, prefix := range []string{"set", "libraries", "commands", "opt/rocm", "usr", "p/.rankprof/tools/t"} {
		files[prefix+"/.info/version"] = &fstest.MapFile{Data: []byte("6.4.0")}
		files[prefix+"/bin/hipcc"] = &fstest.MapFile{Mode: 0o755}
	}
	root := t.TempDir()
	if err := os.CopyFS(root, files); err != nil {
		t.Fatal(err)
	}
	for want, env := range map[string]map[string]string{
		"/set":       {"ROCM_PATH": "/set", "LD_LIBRARY_PATH": "/libraries/lib"},
		"/libraries": {"ROCM_PATH": "/gone", "LD_LIBRARY_PATH": "/p/.rankprof/tools/t/lib:/libraries/lib/"},
		"/commands":  {"PATH": "/commands/bin:/usr/bin"},
		"/opt/rocm":  {"PATH": "/usr/bin", "LD_LIBRARY_PATH": "/usr/lib"},
	} {
		getenv := func(name string) string { return env[name] }
		if got := SiteROCm(loader.NewSystem(root, getenv), getenv); got.Root != want {
			t.Errorf("with %v: got %q, want %s", env, got.Root, want)
		}
	}
}
