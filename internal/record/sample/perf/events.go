// Package perf has the kernel copy the registers and the stack of running threads; see perf_event_open(2).
package perf

import (
	"errors"
	"fmt"
	"os"
	"strings"
	"time"
	"unsafe"

	"golang.org/x/sys/unix"
)

// Events sample all that a thread starts from then on, beginning at its exec.
//
// Inherited events need a ring for each CPU. Rings are locked memory, so only the CPUs on which
// the rank may run get one, and they are smaller where those are many.
type Events struct {
	period     time.Duration
	ringBytes  int
	stackBytes int
	rings      []*ring
	found      []found
	scratch    []byte
}

const (
	allRingsBytes = 4 << 20
	// largestRing is what perf_event_mlock_kb grants a user for each CPU by default.
	largestRing  = 512 << 10
	smallestRing = 64 << 10
	// sampleOverhead is more than a sample's bytes besides the stack.
	sampleOverhead = 512
)

// Open makes the events on the thread that will start the program.
// cpus are all that it might come to use, and allowed those that it may use now.
func Open(parent int, period time.Duration, cpus, allowed []int, ranksOnNode int) (*Events, error) {
	e := &Events{period: period, ringBytes: largestRing}
	for budget := budget(ranksOnNode); e.ringBytes > smallestRing && uint64(e.ringBytes*len(allowed)) > budget; {
		e.ringBytes /= 2
	}
	e.stackBytes = min(32<<10, e.ringBytes/4) - sampleOverhead
	attributes := unix.PerfEventAttr{
		Type: unix.PERF_TYPE_SOFTWARE, Config: unix.PERF_COUNT_SW_CPU_CLOCK,
		Size:   uint32(unsafe.Sizeof(unix.PerfEventAttr{})),
		Sample: uint64(period), Wakeup: 1, Clockid: unix.CLOCK_MONOTONIC,
		Sample_type: unix.PERF_SAMPLE_TID | unix.PERF_SAMPLE_TIME | unix.PERF_SAMPLE_REGS_USER |
			unix.PERF_SAMPLE_STACK_USER,
		Sample_regs_user: registerMask, Sample_stack_user: uint32(e.stackBytes),
		Bits: unix.PerfBitDisabled | unix.PerfBitInherit | unix.PerfBitEnableOnExec | unix.PerfBitExcludeKernel |
			unix.PerfBitExcludeHv |
			unix.PerfBitMmap | unix.PerfBitMmap2 | unix.PerfBitComm | unix.PerfBitCommExec | unix.PerfBitTask |
			unix.PerfBitSampleIDAll | unix.PerfBitUseClockID,
	}
	for _, cpu := range cpus {
		fd, err := unix.PerfEventOpen(&attributes, parent, cpu, -1, unix.PERF_FLAG_FD_CLOEXEC)
		if errors.Is(err, unix.ENODEV) && len(e.rings) > 0 {
			continue // the CPU is offline
		} else if err != nil {
			e.Close()
			return nil, refusal(err)
		}
		e.rings = append(e.rings, &ring{cpu: cpu, fd: fd})
	}
	if _, err := e.Cover(allowed); err != nil {
		e.Close()
		return nil, err
	}
	return e, nil
}

// budget leaves half of `ulimit -l` to the job, since io_uring and zero-copy sends are charged to the same count of the
// user's.
func budget(ranksOnNode int) uint64 {
	var limit unix.Rlimit
	_ = unix.Getrlimit(unix.RLIMIT_MEMLOCK, &limit) // cannot fail
	return min(allRingsBytes, limit.Cur/2/uint64(max(1, ranksOnNode)))
}

func refusal(err error) error {
	setting, _ := os.ReadFile("/proc/sys/kernel/perf_event_paranoid")
	if level := strings.TrimSpace(string(setting)); errors.Is(err, unix.EACCES) && level > "2" {
		return fmt.Errorf("kernel.perf_event_paranoid is %s, and must be 2 or less", level)
	}
	return fmt.Errorf("perf_event_open: %w", err)
}

// Cover gives a ring to those of the CPUs that lack one. Without one, a CPU's samples vanish.
func (e *Events) Cover(cpus []int) (added bool, err error) {
	var wanted unix.CPUSet
	for _, cpu := range cpus {
		wanted.Set(cpu)
	}
	for _, r := range e.rings {
		for r.mapped == nil && wanted.IsSet(r.cpu) {
			switch err := r.mapBytes(e.ringBytes); {
			case err == nil:
				added = true
			case e.ringBytes == smallestRing:
				return added, fmt.Errorf("no locked memory is left for their buffers, see `ulimit -l`: %w", err)
			default:
				e.ringBytes /= 2
			}
		}
	}
	return added, nil
}

// Patience is how long the rings can be left alone: the time in which a busy CPU fills half of one.
func (e *Events) Patience() time.Duration {
	return e.period * time.Duration(e.ringBytes/(e.stackBytes+sampleOverhead)) / 2
}

// Descriptor becomes readable at each sample of a CPU. It is -1 for an unknown CPU.
func (e *Events) Descriptor(cpu int) int {
	for _, r := range e.rings {
		if r.cpu == cpu {
			return r.fd
		}
	}
	return -1
}

// Close ends the sampling.
func (e *Events) Close() {
	for _, r := range e.rings {
		// A process that was forked without exec still holds the descriptor.
		_ = unix.IoctlSetInt(r.fd, unix.PERF_EVENT_IOC_DISABLE, 0)
		if r.mapped != nil {
			_ = unix.Munmap(r.mapped)
		}
		_ = unix.Close(r.fd)
	}
	e.rings = nil
}
