package supervise

import (
	"fmt"
	"os/signal"
	"runtime"
	"syscall"
	"unsafe"

	"golang.org/x/sys/unix"
)

const (
	lastSignal  = 64
	sigsetBytes = 8
	sigIgnore   = 1 // SIG_IGN
)

func signalName(s syscall.Signal) string {
	if name := unix.SignalName(s); name != "" {
		return name
	}
	return fmt.Sprintf("SIG%d", int(s))
}

// setMask sets the calling thread's blocked signals, and returns the old set.
func setMask(mask uint64) (old uint64) {
	_, _, _ = unix.RawSyscall6(unix.SYS_RT_SIGPROCMASK, unix.SIG_SETMASK,
		uintptr(unsafe.Pointer(&mask)), uintptr(unsafe.Pointer(&old)), sigsetBytes, 0, 0)
	return old
}

// withInheritedSignals undoes, for a process that start makes, what the Go runtime did to the ignored
// and blocked signals. The calling goroutine must be locked to its thread.
func withInheritedSignals(start func() error) error {
	for s := syscall.Signal(1); s <= lastSignal; s++ {
		// With SIGCHLD ignored, the child's status would be lost.
		if s != syscall.SIGCHLD && inherited().ignored&bit(s) != 0 {
			signal.Ignore(s)
		}
	}
	defer setMask(setMask(inherited().blocked))
	return start()
}

// dieOf goes around the Go runtime, which would print a traceback for some signals and ignore others.
func dieOf(s syscall.Signal) {
	runtime.LockOSThread()
	// A core file of the supervisor could replace the program's.
	_ = unix.Prctl(unix.PR_SET_DUMPABLE, 0, 0, 0, 0)
	var defaultAction [4]uint64
	_, _, _ = unix.RawSyscall6(unix.SYS_RT_SIGACTION, uintptr(s), uintptr(unsafe.Pointer(&defaultAction)), 0, sigsetBytes, 0, 0)
	setMask(0)
	_ = unix.Tgkill(unix.Getpid(), unix.Gettid(), s)
}
