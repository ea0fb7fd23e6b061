package supervise

import (
	"os"
	"slices"
	"sync"
	"syscall"
	"time"
	"unsafe"

	"golang.org/x/sys/unix"
)

// A witness is a second child that does nothing but hold signals blocked. A process cannot tell
// whether a signal was sent to it alone or to many; if the witness has it too, so has the program.
//
// It is forked without exec, so that it costs a few pages instead of a second Go runtime.
type witness struct {
	pid       int
	socket    int
	dismissed sync.Once
}

// sweepTime is how long a sender that signals processes one by one may take to reach the witness.
const sweepTime = 100 * time.Millisecond

type question struct {
	signals uint64
	timeout unix.Timespec
}

// witnessMemory is all that the forked child touches, since it may neither allocate nor grow its stack.
type witnessMemory struct {
	own, other uintptr    // the ends of the socket
	pipe       [2]uintptr // the ends of the program's stdin, which must close when others close them
	name       [16]byte
	hidden     []byte
	question   question
	noWait     unix.Timespec
	answer     [1]byte
}

// startWitness returns nil if it cannot fork; every signal is then forwarded.
// The calling goroutine must be locked to its thread.
func startWitness(pipe [2]uintptr) *witness {
	ends, err := unix.Socketpair(unix.AF_UNIX, unix.SOCK_SEQPACKET|unix.SOCK_CLOEXEC, 0)
	if err != nil {
		return nil
	}
	memory := &witnessMemory{own: uintptr(ends[1]), other: uintptr(ends[0]), pipe: pipe, hidden: ownArguments()}
	copy(memory.name[:], "signal-witness")
	old := setMask(^uint64(0))
	pid := forkWitness(memory)
	setMask(old)
	_ = unix.Close(ends[1])
	if pid <= 0 {
		_ = unix.Close(ends[0])
		return nil
	}
	return &witness{pid: pid, socket: ends[0]}
}

// ownArguments returns the part of the command line before the program. The witness blanks it,
// so that `pkill -f` picks the witness exactly when it picks the program.
func ownArguments() []byte {
	dashes := slices.Index(os.Args, "--")
	if dashes <= 0 {
		return nil
	}
	first, size := unsafe.StringData(os.Args[0]), 0
	for _, arg := range os.Args[:dashes] {
		size += len(arg) + 1
	}
	if unsafe.Add(unsafe.Pointer(first), size) != unsafe.Pointer(unsafe.StringData(os.Args[dashes])) {
		return nil
	}
	return unsafe.Slice(first, size-1)
}

//go:nosplit
//go:norace
func forkWitness(m *witnessMemory) int {
	pid, _, errno := syscall.RawSyscall6(unix.SYS_CLONE, uintptr(unix.SIGCHLD), 0, 0, 0, 0, 0)
	if errno != 0 {
		return -1
	}
	if pid != 0 {
		return int(pid)
	}
	for i := range m.hidden {
		m.hidden[i] = ' '
	}
	_, _, _ = syscall.RawSyscall6(unix.SYS_PRCTL, unix.PR_SET_NAME, uintptr(unsafe.Pointer(&m.name)), 0, 0, 0, 0)
	_, _, _ = syscall.RawSyscall6(unix.SYS_PRCTL, unix.PR_SET_PDEATHSIG, uintptr(unix.SIGKILL), 0, 0, 0, 0)
	_, _, _ = syscall.RawSyscall6(unix.SYS_CLOSE, m.other, 0, 0, 0, 0, 0)
	_, _, _ = syscall.RawSyscall6(unix.SYS_CLOSE, m.pipe[0], 0, 0, 0, 0, 0)
	_, _, _ = syscall.RawSyscall6(unix.SYS_CLOSE, m.pipe[1], 0, 0, 0, 0, 0)
	for {
		size, _, _ := syscall.RawSyscall6(unix.SYS_READ, m.own, uintptr(unsafe.Pointer(&m.question)), unsafe.Sizeof(m.question), 0, 0, 0)
		if size != unsafe.Sizeof(m.question) {
			_, _, _ = syscall.RawSyscall6(unix.SYS_EXIT_GROUP, 0, 0, 0, 0, 0, 0)
		}
		m.answer[0] = 0
		// Real-time signals queue up, so it takes all that are pending.
		for timeout := &m.question.timeout; ; timeout = &m.noWait {
			_, _, errno = syscall.RawSyscall6(unix.SYS_RT_SIGTIMEDWAIT, uintptr(unsafe.Pointer(&m.question.signals)), 0,
				uintptr(unsafe.Pointer(timeout)), sigsetBytes, 0, 0)
			if errno != 0 {
				break
			}
			m.answer[0] = 1
		}
		_, _, _ = syscall.RawSyscall6(unix.SYS_WRITE, m.own, uintptr(unsafe.Pointer(&m.answer)), 1, 0, 0, 0)
	}
}

// received reports whether the witness got a signal that the supervisor got at the given time.
func (w *witness) received(s syscall.Signal, at time.Time) bool {
	if w == nil {
		return false
	}
	q := question{signals: bit(s), timeout: unix.NsecToTimespec(max(0, time.Until(at.Add(sweepTime)).Nanoseconds()))}
	if unix.Sendto(w.socket, unsafe.Slice((*byte)(unsafe.Pointer(&q)), unsafe.Sizeof(q)), unix.MSG_NOSIGNAL, nil) != nil {
		return false
	}
	// A witness that was stopped with its group stays so if only the supervisor is continued.
	woken := false
	for !w.hasAnswered() {
		woken = unix.Kill(w.pid, unix.SIGCONT) == nil
	}
	answer := []byte{0}
	_, _ = unix.Read(w.socket, answer) // a dead witness has received nothing
	return answer[0] == 1 && (!woken || s != unix.SIGCONT)
}

func (w *witness) hasAnswered() bool {
	const patienceMS = 1000
	for {
		if ready, err := unix.Poll([]unix.PollFd{{Fd: int32(w.socket), Events: unix.POLLIN}}, patienceMS); err != unix.EINTR {
			return ready != 0
		}
	}
}

func (w *witness) dismiss() {
	if w != nil {
		w.dismissed.Do(func() {
			_ = unix.Kill(w.pid, unix.SIGKILL)
			_, _ = unix.Wait4(w.pid, nil, 0, nil)
		})
	}
}
