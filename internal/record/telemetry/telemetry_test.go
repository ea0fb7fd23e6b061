package telemetry

import (
	"os"
	"path/filepath"
	"slices"
	"testing"
)

func write(t *testing.T, root string, files map[string]string) {
	t.Helper()
	for name, text := range files {
		path := filepath.Join(root, name)
		_ = os.MkdirAll(filepath.Dir(path), 0o777)
		if err := os.WriteFile(path, []byte(text), 0o600); err != nil {
			t.Fatal(err)
		}
	}
}

func TestIdleCPUsAreThoseOfTheInterval(t *testing.T) {
	root := t.TempDir()
	write(t, root, map[string]string{
		"proc/stat": "cpu  0 0 0 0 0 0 0 0 0 0\ncpu0 0 0 0 9000 0 0 0 0 0 0\ncpu7 9000 0 0 0 0 0 0 0 0 0\n",
	})
	node := OpenNode(root)
	write(t, root, map[string]string{
		"proc/stat": "cpu  0 0 0 99 0 0 0 0 0 0\ncpu0 50 0 0 9050 0 0 0 0 0 0\ncpu7 9005 0 0 90 5 0 0 0 0 0\nintr 5\n",
	})
	if cpus, _ := node.Look(); !slices.Equal(cpus.Idle, []int{7}) {
		t.Errorf("got %v, want CPU 7", cpus.Idle)
	}
}
