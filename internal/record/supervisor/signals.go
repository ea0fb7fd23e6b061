package supervisor

import (
	"fmt"
	"os"
	"syscall"
	"time"
	"unsafe"

	"golang.org/x/sys/unix"
)

// Sets of signals have bit n-1 for signal n.
const (
	lastSignal   = 64
	sigsetBytes  = 8
	allSignals   = ^uint64(0)
	ignoreSignal = 1 // SIG_IGN
	// firstQueued is the first real-time signal. Those queue up, while others of one kind merge.
	firstQueued = 32
)

func bit(signal syscall.Signal) uint64 { return 1 << (signal - 1) }

// SignalName spells a signal as run folders do.
func SignalName(signal syscall.Signal) string {
	if name := unix.SignalName(signal); name != "" {
		return name
	}
	return fmt.Sprintf("SIG%d", int(signal))
}

// setMask sets the calling thread's blocked signals, and returns the old set.
func setMask(mask uint64) (old uint64) {
	_, _, _ = unix.RawSyscall6(unix.SYS_RT_SIGPROCMASK, unix.SIG_SETMASK,
		uintptr(unsafe.Pointer(&mask)), uintptr(unsafe.Pointer(&old)), sigsetBytes, 0, 0)
	return old
}

// WithBlocked runs a step, such as starting a process, with some signals blocked.
// The calling goroutine must be locked to its thread.
func WithBlocked(signals []os.Signal, step func()) {
	var mask uint64
	for _, signal := range signals {
		mask |= bit(signal.(syscall.Signal))
	}
	defer setMask(setMask(mask))
	step()
}

// signalAction is the kernel's struct sigaction. Its zero value is the default action.
type signalAction struct {
	handler, flags, restorer uintptr
	mask                     uint64
}

// swapAction only reads the action if next is nil.
func swapAction(signal syscall.Signal, next *signalAction) (old signalAction) {
	_, _, _ = unix.RawSyscall6(unix.SYS_RT_SIGACTION, uintptr(signal),
		uintptr(unsafe.Pointer(next)), uintptr(unsafe.Pointer(&old)), sigsetBytes, 0, 0)
	return old
}

// suffer lets a signal do to this process what it does by default. It returns when a stopped process is continued.
func suffer(signal syscall.Signal) {
	action := swapAction(signal, &signalAction{})
	mask := setMask(^bit(signal))
	_ = unix.Tgkill(unix.Getpid(), unix.Gettid(), signal)
	setMask(mask)
	swapAction(signal, &action)
}

// signalInfo is the start of siginfo_t.
type signalInfo struct {
	number, _, code, _ int32
	pid, uid           int32
	value              uint64
}

type wholeSignalInfo struct {
	signalInfo
	_ [96]byte
}

// The values of signalInfo.code that matter here; see sigaction(2). The kernel's own are above 0.
const (
	sentByKernel = 0x80
	sentByKill   = 0
	sentByQueue  = -1
	sentByTgkill = -6
)

// An arrival is a signal that came between two times.
type arrival struct {
	info      signalInfo
	after, at time.Time
}

func (a arrival) signal() syscall.Signal { return syscall.Signal(a.info.number) }

// sender is 0 if that is the kernel, or a process outside our namespace.
func (a arrival) sender() int {
	if a.info.code == sentByKill || a.info.code == sentByQueue || a.info.code == sentByTgkill {
		return int(a.info.pid)
	}
	return 0
}

// isOwn reports whether the signal concerns the supervisor: its children, its own writes, or the Go runtime.
func (a arrival) isOwn() bool {
	return a.sender() == unix.Getpid() || a.info.code > sentByKill && a.signal() == unix.SIGCHLD ||
		a.info.code > sentByKill && a.info.code < sentByKernel && a.signal() == unix.SIGCONT // the recorder has died
}

// sendTo keeps the value and the sender of a signal from sigqueue.
func (a arrival) sendTo(pid int) {
	if a.info.code == sentByQueue {
		whole := wholeSignalInfo{signalInfo: a.info}
		_, _, errno := unix.RawSyscall(unix.SYS_RT_SIGQUEUEINFO, uintptr(pid), uintptr(a.signal()),
			uintptr(unsafe.Pointer(&whole)))
		if errno == 0 {
			return
		}
	}
	_ = unix.Kill(pid, a.signal())
}

// A signalPipe gets a signalInfo for each signal that this process catches.
type signalPipe struct {
	fd       int
	infos    [512]signalInfo
	arrivals []arrival
	takenAt  time.Time
}

func catchSignals() (*signalPipe, error) {
	var ends [2]int
	if err := unix.Pipe2(ends[:], unix.O_CLOEXEC|unix.O_NONBLOCK); err != nil {
		return nil, fmt.Errorf("cannot catch signals: %w", err)
	}
	divertSignals(ends[1], allSignals)
	takeSignalsAlone()
	// Those that came blocked are for the program to block.
	setMask(0)
	return &signalPipe{fd: ends[0]}, nil
}

// take returns the signals that have come, which are valid until the next call.
// The handler blocks real-time signals after each one, so that a flood waits in the kernel instead of filling the pipe.
func (p *signalPipe) take() []arrival {
	const size = int(unsafe.Sizeof(signalInfo{}))
	const enough = 4096
	after := p.takenAt
	p.takenAt = time.Now()
	p.arrivals = p.arrivals[:0]
	for len(p.arrivals) < enough {
		setMask(0)
		n, _ := unix.Read(p.fd, unsafe.Slice((*byte)(unsafe.Pointer(&p.infos)), len(p.infos)*size))
		if n <= 0 {
			break
		}
		for _, info := range p.infos[:n/size] {
			p.arrivals = append(p.arrivals, arrival{info, after, time.Now()})
		}
	}
	return p.arrivals
}
