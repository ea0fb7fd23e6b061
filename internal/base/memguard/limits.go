package memguard

import (
	"fmt"
	"math"
	"os"

	"golang.org/x/sys/unix"

	"github.com/rankprof/rankprof/internal/base/procfs"
	"github.com/rankprof/rankprof/internal/base/words"
)

// A limit is one bound on the process's memory, and the bytes that it leaves just now.
type limit struct {
	name string
	free int64
}

func systemLimits() (limits []limit) {
	for _, pool := range procfs.MemoryPools() {
		name := fmt.Sprintf("the %s of its job or container (control group)", words.Bytes(pool.Size))
		if pool.IsNode {
			name = fmt.Sprintf("what is free of this node's %s", words.Bytes(pool.Size))
		}
		limits = append(limits, limit{name: name, free: pool.Free})
	}
	// The fields of /proc/self/statm, in pages; see proc_pid_statm(5).
	const size, data = 0, 5
	for _, r := range []struct {
		resource, field int
		option          string
	}{{unix.RLIMIT_AS, size, "-v"}, {unix.RLIMIT_DATA, data, "-d"}} {
		var bound unix.Rlimit
		if unix.Getrlimit(r.resource, &bound) != nil || bound.Cur >= math.MaxInt64 {
			continue
		}
		var pages [data + 1]int64
		_, _ = fmt.Sscan(string(procfs.ReadFile("/proc/self/statm")),
			&pages[0], &pages[1], &pages[2], &pages[3], &pages[4], &pages[5])
		limits = append(limits, limit{
			name: fmt.Sprintf("the %s that `ulimit %s` allows", words.Bytes(int64(bound.Cur)), r.option),
			free: int64(bound.Cur) - pages[r.field]*int64(os.Getpagesize()),
		})
	}
	return limits
}
