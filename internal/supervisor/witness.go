package supervisor

import (
	"os"
	"slices"
	"syscall"
	"time"
	"unsafe"

	"golang.org/x/sys/unix"

	"github.com/rankprof/rankprof/internal/telemetry"
)

// A witness is a child that does nothing but hold signals blocked. A process cannot tell
// whether a signal was sent to it alone or to many; if the witness has it too, so has the program.
//
// It is forked without exec, so that it costs a few pages instead of another Go runtime.
// A nil witness is one that could not be started, and has no signal.
type witness struct {
	pid    int
	socket int
}

// sweepTime is how long a sender that signals processes one by one may take to reach the witness.
const sweepTime = 100 * time.Millisecond

type question struct {
	signals uint64
	timeout unix.Timespec
}

// witnessMemory is all that the forked child touches, since it may neither allocate nor grow its stack.
type witnessMemory struct {
	parent, socket uintptr
	others         []int // descriptors, which must close when others close them
	name           [16]byte
	hidden         []byte
	question       question
	answer         [1]byte
}

// startWitness is called by a goroutine that is locked to its thread.
func startWitness() *witness {
	ends, err := unix.Socketpair(unix.AF_UNIX, unix.SOCK_SEQPACKET|unix.SOCK_CLOEXEC, 0)
	if err != nil {
		return nil
	}
	defer closeAll(ends[1])
	memory := &witnessMemory{parent: uintptr(unix.Getpid()), socket: uintptr(ends[1]), hidden: ownArguments()}
	memory.others = slices.DeleteFunc(openDescriptors(), func(fd int) bool { return fd == ends[1] })
	copy(memory.name[:], "signal-witness")
	mask := setMask(allSignals)
	pid, errno := memory.fork()
	setMask(mask)
	if errno != 0 {
		closeAll(ends[0])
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
func (m *witnessMemory) fork() (int, syscall.Errno) {
	pid, errno := rawFork()
	if pid != 0 {
		return pid, errno
	}
	dieWith(m.parent)
	for i := range m.hidden {
		m.hidden[i] = ' '
	}
	_, _ = raw(unix.SYS_PRCTL, unix.PR_SET_NAME, uintptr(unsafe.Pointer(&m.name)), 0, 0)
	for _, fd := range m.others {
		_, _ = raw(unix.SYS_CLOSE, uintptr(fd), 0, 0, 0)
	}
	signals, timeout := unsafe.Pointer(&m.question.signals), unsafe.Pointer(&m.question.timeout)
	for {
		size, _ := raw(unix.SYS_READ, m.socket, uintptr(unsafe.Pointer(&m.question)), unsafe.Sizeof(m.question), 0)
		if size != unsafe.Sizeof(m.question) {
			_, _ = raw(unix.SYS_EXIT_GROUP, 0, 0, 0, 0)
		}
		m.answer[0] = 0
		if _, errno := raw(unix.SYS_RT_SIGTIMEDWAIT, uintptr(signals), 0, uintptr(timeout), sigsetBytes); errno == 0 {
			m.answer[0] = 1
		}
		_, _ = raw(unix.SYS_WRITE, m.socket, uintptr(unsafe.Pointer(&m.answer)), 1, 0)
	}
}

// received takes from the witness one signal of a kind that the supervisor got at the given time, if it has one.
func (w *witness) received(signal syscall.Signal, at time.Time) bool {
	if w == nil {
		return false
	}
	q := question{signals: bit(signal), timeout: unix.NsecToTimespec(max(0, int64(time.Until(at.Add(sweepTime)))))}
	if _, err := unix.Write(w.socket, unsafe.Slice((*byte)(unsafe.Pointer(&q)), unsafe.Sizeof(q))); err != nil {
		return false
	}
	// A witness that was stopped with its group stays so if only the supervisor is continued.
	woken := false
	for !isReady(readable(w.socket), 2*sweepTime) {
		if telemetry.IsStopped(w.pid) {
			woken = unix.Kill(w.pid, unix.SIGCONT) == nil
		}
	}
	var answer [1]byte
	_, _ = unix.Read(w.socket, answer[:]) // a dead witness has received nothing
	return answer[0] == 1 && (!woken || signal != unix.SIGCONT)
}

func (w *witness) dismiss() {
	if w != nil {
		_ = unix.Kill(w.pid, unix.SIGKILL)
		_, _ = unix.Wait4(w.pid, nil, 0, nil)
		closeAll(w.socket)
	}
}
