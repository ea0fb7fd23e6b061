package supervisor

import (
	"os"
	"slices"
	"syscall"
	"time"
	"unsafe"

	"golang.org/x/sys/unix"

	"github.com/rankprof/rankprof/internal/record/telemetry"
)

// A witness is a child that does nothing but tell of the signals that it gets. A process cannot tell
// whether a signal was sent to it alone or to many; if the witness has it too, so has the program.
//
// It is forked without exec, so that it costs a few pages instead of another Go runtime.
// A nil witness is one that could not be started, and has no signal.
type witness struct {
	pid    int
	socket int // none once it is dead
}

// witnessMemory is all that the forked child touches, since it may neither allocate nor grow its stack.
type witnessMemory struct {
	parent, socket uintptr
	others         []int // descriptors, which must close when others close them
	name           [16]byte
	hidden         []byte
	signals        uint64
	watched        [2]unix.PollFd
	noTime         unix.Timespec
	info           wholeSignalInfo
}

// startWitness is called by a goroutine that is locked to its thread.
func startWitness() *witness {
	ends, err := unix.Socketpair(unix.AF_UNIX, unix.SOCK_SEQPACKET|unix.SOCK_CLOEXEC, 0)
	if err != nil {
		return nil
	}
	defer closeAll(ends[1])
	memory := &witnessMemory{
		parent: uintptr(unix.Getpid()), socket: uintptr(ends[1]), hidden: ownArguments(), signals: allSignals,
	}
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
	first := unsafe.StringData(os.Args[0])
	size := 0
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
	m.testify()
	return 0, 0
}

// testify sends a signalInfo for each signal as it comes. To a question it answers with an empty one, after all that
// it has had so far.
//
//go:nosplit
//go:norace
func (m *witnessMemory) testify() {
	signals := unsafe.Pointer(&m.signals)
	info := unsafe.Pointer(&m.info)
	pending, _ := raw(unix.SYS_SIGNALFD4, ^uintptr(0), uintptr(signals), sigsetBytes, 0)
	m.watched[0] = unix.PollFd{Fd: int32(m.socket), Events: unix.POLLIN}
	m.watched[1] = unix.PollFd{Fd: int32(pending), Events: unix.POLLIN}
	for {
		_, _ = raw(unix.SYS_PPOLL, uintptr(unsafe.Pointer(&m.watched)), uintptr(len(m.watched)), 0, 0)
		for {
			if _, errno := raw(unix.SYS_RT_SIGTIMEDWAIT, uintptr(signals), uintptr(info), uintptr(unsafe.Pointer(&m.noTime)),
				sigsetBytes); errno != 0 {
				break
			}
			_, _ = raw(unix.SYS_WRITE, m.socket, uintptr(info), unsafe.Sizeof(m.info.signalInfo), 0)
		}
		if m.watched[0].Revents == 0 {
			continue
		}
		if size, _ := raw(unix.SYS_READ, m.socket, uintptr(info), 1, 0); size != 1 {
			_, _ = raw(unix.SYS_EXIT_GROUP, 0, 0, 0, 0)
		}
		m.info.number = 0
		_, _ = raw(unix.SYS_WRITE, m.socket, uintptr(info), unsafe.Sizeof(m.info.signalInfo), 0)
	}
}

func (w *witness) isAlive() bool { return w != nil && w.socket != none }

func (w *witness) watched() unix.PollFd {
	if w == nil {
		return readable(none)
	}
	return readable(w.socket)
}

// next waits for the next thing that the witness tells.
func (w *witness) next(timeout time.Duration) (a arrival, ok bool) {
	if !w.isAlive() || !isReady(w.watched(), timeout) {
		return a, false
	}
	if size, _ := unix.Read(w.socket, unsafe.Slice((*byte)(unsafe.Pointer(&a.info)), unsafe.Sizeof(a.info))); size <= 0 {
		closeAll(w.socket)
		w.socket = none
		return a, false
	}
	a.at = time.Now()
	return a, true
}

// catchUp hands over all that the witness has had so far, however long a busy machine keeps it from running.
func (w *witness) catchUp(note func(arrival)) {
	if !w.isAlive() {
		return
	}
	_, _ = unix.Write(w.socket, []byte{0}) // if it is dead, the read will tell
	for w.isAlive() {
		a, ok := w.next(2 * sweepTime)
		switch {
		case ok && a.signal() == 0:
			return
		case ok:
			note(a)
		case telemetry.IsStopped(w.pid): // it was stopped with its group, and only the supervisor was continued
			_ = unix.Kill(w.pid, unix.SIGCONT)
		}
	}
}

func (w *witness) is(pid int) bool { return w != nil && w.pid == pid }

func (w *witness) dismiss() {
	if w != nil {
		_ = unix.Kill(w.pid, unix.SIGKILL)
		_, _ = unix.Wait4(w.pid, nil, 0, nil)
		closeAll(w.socket)
	}
}
