package procfs

import (
	"bytes"
	"path/filepath"
	"slices"
	"strings"
)

// GroupFiles lists where a setting of this process's control group and of those above it may be, nearest first.
// Version 1 of the interface has a tree for each controller, and its own names; see cgroups(7).
func GroupFiles(root, controller, file, fileInVersion1 string) (paths []string) {
	for line := range strings.Lines(string(ReadFile(root + "/proc/self/cgroup"))) {
		fields := strings.SplitN(strings.TrimSpace(line), ":", 3)
		if len(fields) < 3 || fields[1] != "" && !slices.Contains(strings.Split(fields[1], ","), controller) {
			continue
		}
		name := file
		if fields[1] != "" {
			name = fileInVersion1
		}
		for group := filepath.Join("/", fields[2]); ; group = filepath.Dir(group) {
			paths = append(paths, filepath.Join(root, "/sys/fs/cgroup", fields[1], group, name))
			if group == "/" {
				break
			}
		}
	}
	return paths
}

// MemoryLimit returns the tightest limit on this process's memory, which is at most the node's. It is 0 if unknown.
func MemoryLimit() int64 { return memoryLimit("") }

func memoryLimit(root string) int64 {
	limit := ValueAfter(ReadFile(root+"/proc/meminfo"), "MemTotal:") << 10
	for _, path := range GroupFiles(root, "memory", "memory.max", "memory.limit_in_bytes") {
		if own, isSet := ReadNumber(path); isSet {
			limit = min(limit, own)
		}
	}
	return limit
}

// A MemoryPool is memory that this process shares with others: the node's, or a control group's.
type MemoryPool struct {
	// Free includes cached files, which the kernel gives up before it kills.
	Size, Free int64
	IsNode     bool
}

// MemoryPools lists the node's memory, and that of each control group around this process that has less.
func MemoryPools() []MemoryPool { return memoryPools("") }

func memoryPools(root string) (pools []MemoryPool) {
	info := ReadFile(root + "/proc/meminfo")
	node := MemoryPool{Size: ValueAfter(info, "MemTotal:") << 10, IsNode: true}
	node.Free = ValueAfter(info, "MemAvailable:") << 10
	if bytes.Contains(info, []byte("MemAvailable:")) {
		pools = append(pools, node)
	}
	for _, path := range GroupFiles(root, "memory", "memory.max", "memory.limit_in_bytes") {
		size, isSet := ReadNumber(path)
		if !isSet || size >= node.Size {
			continue
		}
		group, name := filepath.Split(path)
		usage := "memory.current"
		prefix := "\n"
		if name != "memory.max" {
			usage = "memory.usage_in_bytes"
			prefix = "\ntotal_"
		}
		used, _ := ReadNumber(group + usage)
		stat := ReadFile(group + "memory.stat")
		cached := ValueAfter(stat, prefix+"active_file ") + ValueAfter(stat, prefix+"inactive_file ") +
			ValueAfter(stat, prefix+"slab_reclaimable ")
		pools = append(pools, MemoryPool{Size: size, Free: size - max(0, used-cached)})
	}
	return pools
}
