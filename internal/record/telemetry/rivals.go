package telemetry

import (
	"cmp"
	"maps"
	"os"
	"slices"
	"strconv"
	"time"

	"golang.org/x/sys/unix"

	"github.com/rankprof/rankprof/internal/base/lists"
	"github.com/rankprof/rankprof/internal/base/procfs"
	"github.com/rankprof/rankprof/internal/trace"
)

// Rivals finds out what else runs on a rank's CPUs. A rank that never queues for them pays for one reading of a file.
type Rivals struct {
	root          string
	start, lookAt time.Time
	statAtStart   []byte
	// throttled is the control groups' sum at the first look.
	throttled time.Duration
	// used is the CPU time of each process at the latest look, and seen how long each name has been found running.
	used map[int]time.Duration
	seen map[string]time.Duration
}

// WatchRivals is called as the rank starts. root is put before all paths.
func WatchRivals(root string) *Rivals {
	return &Rivals{
		root: root, start: time.Now(), statAtStart: procfs.ReadFile(root + "/proc/stat"), seen: map[string]time.Duration{},
	}
}

// Look is nil unless the rank has queued for a notable time. Since it asks about every process of the node, it looks
// again only when the rank's age has doubled, or at its end.
func (r *Rivals) Look(p trace.UsagePoint, isLast bool) *trace.Rivalry {
	const leastQueued, partOfLife = 100 * time.Millisecond, 25
	now := time.Now()
	age := now.Sub(r.start)
	isFirst := r.lookAt.IsZero()
	if time.Duration(p.RunQueueNS) < max(leastQueued, age/partOfLife) && (isFirst || !isLast) ||
		!isFirst && !isLast && age < 2*r.lookAt.Sub(r.start) {
		return nil
	}
	throttled := throttledTime(r.root)
	if isFirst {
		r.throttled = throttled
		r.lookAt = r.start
	}
	if isFirst || !isLast {
		r.noteProcesses(p.CPUs, now.Sub(r.lookAt))
	}
	r.lookAt = now
	rivalry := &trace.Rivalry{
		SpanNS: int64(age), CPUNS: p.CPUNS, QueuedNS: p.RunQueueNS, CPUs: p.CPUs, Names: r.busiest(),
		ThrottledNS: int64(throttled - r.throttled),
	}
	before := parseCPUTimes(r.statAtStart)
	for cpu, times := range parseCPUTimes(procfs.ReadFile(r.root + "/proc/stat")) {
		if earlier, wasOnline := before[cpu]; wasOnline && slices.Contains(p.CPUs, cpu) {
			rivalry.BusyNS += int64(times.inProcesses-earlier.inProcesses) * int64(clockTick)
		}
	}
	return rivalry
}

// noteProcesses counts those that are running on one of the CPUs, or whose other threads may have been. Most of a
// node's processes sleep, which their clocks tell at a small part of the cost of their files.
func (r *Rivals) noteProcesses(cpus []int, since time.Duration) {
	const threadsField, processorField = 20, 39
	self, _ := os.Readlink(r.root + "/proc/self")
	hasOurIDs := self == strconv.Itoa(os.Getpid())
	all := processTable{r.root, map[int]stat{}}
	isOurs := func(cpu int) bool { return slices.Contains(cpus, cpu) }
	used := map[int]time.Duration{}
	for _, pid := range numbersIn(list(r.root + "/proc")) {
		if clock, ok := cpuClock(pid); ok && hasOurIDs {
			used[pid] = clock
		} else if s, exists := all.stat(pid); exists {
			used[pid] = time.Duration(s.number(userTimeField)+s.number(userTimeField+1)) * clockTick
		}
		earlier, wasThere := r.used[pid]
		if used[pid]-earlier < clockTick {
			continue
		}
		s, exists := all.stat(pid)
		if !exists || len(s.fields) <= processorField-3 {
			continue
		}
		ran := min(used[pid]-earlier, since)
		isRunning := s.fields[0] == "R" && isOurs(int(s.number(processorField)))
		isTeam := wasThere && s.number(threadsField) > 1 && ran > since/10 && slices.ContainsFunc(AffinityOf(pid), isOurs)
		if (isRunning || isTeam) && !all.isProfiled(pid) {
			r.seen[s.name] += ran
		}
	}
	r.used = used
}

// cpuClock reads the CPU time of any process, by the id that clock_getcpuclockid(3) would give.
func cpuClock(pid int) (_ time.Duration, ok bool) {
	const scheduledTime = 2
	var now unix.Timespec
	err := unix.ClockGettime(int32(^pid<<3|scheduledTime), &now)
	return time.Duration(now.Nano()), err == nil
}

// A processTable reads each process when it is first asked for.
type processTable struct {
	root  string
	stats map[int]stat
}

func (t processTable) stat(pid int) (_ stat, exists bool) {
	s, exists := t.stats[pid]
	if !exists {
		if s, exists = parseStat(procfs.ReadFile(t.root + "/proc/" + strconv.Itoa(pid) + "/stat")); exists {
			t.stats[pid] = s
		}
	}
	return s, exists
}

// isProfiled reports whether a process is rankprof or was started by it, as all of the job's ranks are.
func (t processTable) isProfiled(pid int) bool {
	const mostAncestors = 256
	supervisor, _ := t.stat(os.Getppid())
	recorder, _ := t.stat(os.Getpid())
	for range mostAncestors {
		s, exists := t.stat(pid)
		if !exists {
			break
		} else if s.name == supervisor.name || s.name == recorder.name {
			return true
		}
		pid = int(s.number(parentField))
	}
	return false
}

func (r *Rivals) busiest() []string {
	const most, partOfFirst = 3, 4
	names := slices.SortedFunc(maps.Keys(r.seen), func(a, b string) int {
		return cmp.Or(cmp.Compare(r.seen[b], r.seen[a]), cmp.Compare(a, b))
	})
	return lists.Where(lists.First(names, most), func(name string) bool {
		return r.seen[name] > r.seen[names[0]]/partOfFirst
	})
}

// throttledTime is how long the quotas of this process's control groups have kept their threads from running.
func throttledTime(root string) (sum time.Duration) {
	for _, path := range procfs.GroupFiles(root, "cpu", "cpu.stat", "cpu.stat") {
		text := procfs.ReadFile(path)
		sum += time.Duration(procfs.ValueAfter(text, "\nthrottled_usec ")) * time.Microsecond
		sum += time.Duration(procfs.ValueAfter(text, "\nthrottled_time ")) // in version 1
	}
	return sum
}
