package telemetry

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"golang.org/x/sys/unix"

	"github.com/rankprof/rankprof/internal/trace"
)

func TestRivalsAreThoseOnTheRanksCPUsThatRankprofDidNotStart(t *testing.T) {
	root := t.TempDir()
	write := func(path, format string, args ...any) {
		_ = os.MkdirAll(filepath.Dir(root+path), 0o700)
		if err := os.WriteFile(root+path, fmt.Appendf(nil, format, args...), 0o600); err != nil {
			t.Fatal(err)
		}
	}
	process := func(pid, parent int, name, state string, cpu int) {
		write(fmt.Sprintf("/proc/%d/stat", pid), "%d (%s) %s %d%s 900%s %d 0\n", pid, name, state, parent,
			strings.Repeat(" 0", 9), strings.Repeat(" 0", 24), cpu)
	}
	const free = 1 << 23 // beyond every real id
	process(os.Getppid(), 0, "rankprof", "S", 0)
	process(free, 0, "rankprof", "S", 0)
	process(free+1, free, "another rank", "R", 0)
	process(free+2, 0, "a (hog)", "R", 0)
	process(free+3, 0, "elsewhere", "R", 1)
	process(free+4, 0, "asleep", "S", 0)
	write("/proc/stat", "cpu0 100 0 0 0 0 0 0 0\ncpu1 0 0 0 0 0 0 0 0\n")
	write("/proc/self/cgroup", "0::/job\n")
	write("/sys/fs/cgroup/job/cpu.stat", "usage_usec 1\nthrottled_usec 1000\n")
	rivals := WatchRivals(root)
	if got := rivals.Look(trace.UsagePoint{RunQueueNS: 1e6, CPUs: []int{0}}, false); got != nil {
		t.Errorf("a rank that hardly queued has %+v", got)
	}
	point := trace.UsagePoint{RunQueueNS: 60e9, CPUs: []int{0}}
	rivals.Look(point, false)
	write("/proc/stat", "cpu0 250 20 30 70 0 0 0 0\ncpu1 500 0 0 0 0 0 0 0\n")
	write("/sys/fs/cgroup/job/cpu.stat", "usage_usec 1\nthrottled_usec 4000\n")
	if got := rivals.Look(point, true); got.BusyNS != 2e9 || got.ThrottledNS != 3e6 ||
		!slices.Equal(got.Names, []string{"a (hog)"}) {
		t.Errorf("got %+v", got)
	}
}

func TestTheCPUClockOfAProcessIsItsOwn(t *testing.T) {
	var before, after unix.Timespec
	_ = unix.ClockGettime(unix.CLOCK_PROCESS_CPUTIME_ID, &before)
	got, ok := cpuClock(os.Getpid())
	_ = unix.ClockGettime(unix.CLOCK_PROCESS_CPUTIME_ID, &after)
	if !ok || got < time.Duration(before.Nano()) || got > time.Duration(after.Nano()) {
		t.Errorf("got %v, %v between %v and %v", got, ok, before, after)
	}
}
