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

func TestMemoryLimitIsTheTightest(t *testing.T) {
	for want, files := range map[int64]map[string]string{
		8 << 20: {"proc/self/cgroup": "0::/\n"},
		5000: {
			"proc/self/cgroup": "0::/job/step\n", "sys/fs/cgroup/job/memory.max": "5000\n",
			"sys/fs/cgroup/job/step/memory.max": "max\n",
		},
		7000: {
			"proc/self/cgroup": "5:cpu,cpuacct:/\n4:memory:/job\n0::/\n",
			"sys/fs/cgroup/memory/job/memory.limit_in_bytes": "7000\n",
			"sys/fs/cgroup/memory/memory.limit_in_bytes":     "9223372036854771712\n",
		},
	} {
		root := t.TempDir()
		files["proc/meminfo"] = "MemTotal:       8192 kB\n"
		write(t, root, files)
		if memoryLimit(root) != want {
			t.Errorf("got %d, want %d", memoryLimit(root), want)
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
