// Package telemetry reads what Linux says about processes.
package telemetry

import (
	"bytes"
	"fmt"
	"os"
	"strconv"
	"strings"
	"time"

	"golang.org/x/sys/unix"

	"github.com/rankprof/rankprof/internal/launch"
)

// stat is /proc/PID/stat; see proc_pid_stat(5).
type stat struct {
	name   string
	fields []string // from the third on
}

const (
	parentField    = 4
	userTimeField  = 14 // then system time, and both for the children that were waited for
	startTimeField = 22
	clockTick      = 10 * time.Millisecond // USER_HZ is 100 on all of Linux's current platforms
)

func readProc(pid int, name string) []byte {
	text, _ := os.ReadFile(fmt.Sprintf("/proc/%d/%s", pid, name)) // the process may have ended
	return text
}

func parseStat(text []byte) (stat, bool) {
	// The name may hold spaces and parentheses.
	open, end := bytes.IndexByte(text, '('), bytes.LastIndexByte(text, ')')
	if open < 0 || end < open {
		return stat{}, false
	}
	s := stat{name: string(text[open+1 : end]), fields: strings.Fields(string(text[end+1:]))}
	return s, len(s.fields) > startTimeField-3
}

func (s stat) number(field int) int64 {
	n, _ := strconv.ParseInt(s.fields[field-3], 10, 64)
	return n
}

// Ancestors lists this process's forebears, nearest first.
func Ancestors() []launch.Ancestor {
	const enough = 16
	var ancestors []launch.Ancestor
	for pid := os.Getppid(); pid > 0 && len(ancestors) < enough; {
		s, ok := parseStat(readProc(pid, "stat"))
		if !ok {
			break
		}
		ancestor := launch.Ancestor{
			ID: fmt.Sprintf("%d@%d", pid, s.number(startTimeField)), Name: s.name,
			Args: strings.Split(string(readProc(pid, "cmdline")), "\x00"),
		}
		if env := readProc(pid, "environ"); len(env) > 0 {
			ancestor.Env = launch.ParseEnv(strings.Split(string(env), "\x00"))
		}
		ancestors, pid = append(ancestors, ancestor), int(s.number(parentField))
	}
	return ancestors
}

// Usage is what a process and its descendants have used.
type Usage struct {
	CPU       time.Duration
	PeakBytes int64 // of the largest process
}

// TreeUsage samples a running process and its descendants.
func TreeUsage(pid int) Usage {
	s, ok := parseStat(readProc(pid, "stat"))
	if !ok {
		return Usage{}
	}
	usage := Usage{PeakBytes: PeakBytes(pid)}
	for i := range 4 {
		usage.CPU += time.Duration(s.number(userTimeField+i)) * clockTick
	}
	for word := range strings.FieldsSeq(string(readProc(pid, fmt.Sprintf("task/%d/children", pid)))) {
		if child, err := strconv.Atoi(word); err == nil {
			below := TreeUsage(child)
			usage = Usage{usage.CPU + below.CPU, max(usage.PeakBytes, below.PeakBytes)}
		}
	}
	return usage
}

// PeakBytes returns the most resident memory that a process has had, or 0 if it has ended.
func PeakBytes(pid int) int64 {
	_, rest, _ := bytes.Cut(readProc(pid, "status"), []byte("\nVmHWM:"))
	digits, _, _ := bytes.Cut(bytes.TrimSpace(rest), []byte(" "))
	kib, _ := strconv.ParseInt(string(digits), 10, 64)
	return kib << 10
}

// Affinity lists the CPUs on which this process may run.
func Affinity() []int {
	var set unix.CPUSet
	if unix.SchedGetaffinity(0, &set) != nil {
		return nil
	}
	var cpus []int
	for cpu, count := 0, set.Count(); len(cpus) < count; cpu++ {
		if set.IsSet(cpu) {
			cpus = append(cpus, cpu)
		}
	}
	return cpus
}
