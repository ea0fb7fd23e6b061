package telemetry

import (
	"cmp"
	"maps"
	"os"
	"slices"
	"strconv"
	"time"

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

// Look is nil unless the rank has queued for a notable time. Since it reads every process of the node, it looks again
// only when the rank's age has doubled, or at its end.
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

// noteProcesses counts those that are running on one of the CPUs, or whose other threads may have been.
func (r *Rivals) noteProcesses(cpus []int, since time.Duration) {
	const threadsField, processorField = 20, 39
	all := map[int]stat{}
	for _, pid := range numbersIn(list(r.root + "/proc")) {
		if s, ok := parseStat(procfs.ReadFile(r.root + "/proc/" + strconv.Itoa(pid) + "/stat")); ok &&
			len(s.fields) > processorField-3 {
			all[pid] = s
		}
	}
	isOurs := func(cpu int) bool { return slices.Contains(cpus, cpu) }
	used := map[int]time.Duration{}
	for pid, s := range all {
		used[pid] = time.Duration(s.number(userTimeField)+s.number(userTimeField+1)) * clockTick
		earlier, wasThere := r.used[pid]
		ran := min(used[pid]-earlier, since)
		isRunning := s.fields[0] == "R" && isOurs(int(s.number(processorField)))
		isTeam := wasThere && s.number(threadsField) > 1 && ran > since/10 && slices.ContainsFunc(AffinityOf(pid), isOurs)
		if (isRunning || isTeam) && !isProfiled(pid, all) {
			r.seen[s.name] += ran
		}
	}
	r.used = used
}

// isProfiled reports whether a process is rankprof or was started by it, as all of the job's ranks are.
func isProfiled(pid int, all map[int]stat) bool {
	own := all[os.Getppid()].name // the supervisor's
	for range len(all) {
		s, exists := all[pid]
		if !exists {
			break
		} else if s.name == own || s.name == all[os.Getpid()].name {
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
