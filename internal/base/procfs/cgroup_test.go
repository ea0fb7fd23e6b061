package procfs

import (
	"os"
	"slices"
	"testing"
	"testing/fstest"
)

func TestCachedFilesCountAsFreeMemory(t *testing.T) {
	const v1, v2 = "sys/fs/cgroup/memory/job/memory.", "sys/fs/cgroup/job/memory."
	for version, files := range map[int]map[string]string{
		1: {
			"proc/self/cgroup":    "4:memory:/job/step\n",
			v1 + "limit_in_bytes": "5000\n", v1 + "usage_in_bytes": "4900\n",
			v1 + "stat": "cache 1\nactive_file 7\ntotal_inactive_file 1000\ntotal_active_file 200\n",

			"sys/fs/cgroup/memory/memory.limit_in_bytes": "9223372036854771712\n",
		},
		2: {
			"proc/self/cgroup": "0::/job/step\n", v2 + "max": "5000\n", v2 + "current": "4900\n",
			v2 + "stat": "anon 3000\nfile 1900\nshmem 700\ninactive_file 1000\nactive_file 200\n",

			"sys/fs/cgroup/job/step/memory.max": "max\n",
		},
	} {
		root := t.TempDir()
		files["proc/meminfo"] = "MemTotal:  8192 kB\nMemFree:  1 kB\nMemAvailable:  4096 kB\n"
		write(t, root, files)
		want := []MemoryPool{{Size: 8 << 20, Free: 4 << 20, IsNode: true}, {Size: 5000, Free: 1300}}
		if got := memoryPools(root); !slices.Equal(got, want) {
			t.Errorf("version %d: got %v, want %v", version, got, want)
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

func write(t *testing.T, root string, files map[string]string) {
	tree := fstest.MapFS{}
	for path, text := range files {
		tree[path] = &fstest.MapFile{Data: []byte(text)}
	}
	if err := os.CopyFS(root, tree); err != nil {
		t.Fatal(err)
	}
}
