package supervisor

import (
	"runtime"
	"runtime/debug"
	"syscall"
	"time"

	"golang.org/x/sys/unix"
)

// quietRuntime keeps Go from needing a further thread, which is fatal once the program has taken the last that its
// user may have.
//
// A runtime with one processor and one goroutine turns to another thread for only two reasons. One is the collector,
// which is put off until memory has grown. The other is its monitor thread, which wakes every few milliseconds to take
// the processor from a goroutine that blocks or runs long. The kernel is allowed to let that thread oversleep by an
// hour, so the one spare thread that the runtime has from its start is enough.
func quietRuntime() {
	debug.SetGCPercent(-1)
	debug.SetMemoryLimit(64 << 20)
	runtime.GOMAXPROCS(1)
	inherited, err := unix.PrctlRetInt(unix.PR_GET_TIMERSLACK, 0, 0, 0, 0)
	// Go reaches the other threads by a real-time signal, and would wait for ever if none can be queued.
	if err != nil || !canQueueSignals() {
		return
	}
	_, _, _ = syscall.AllThreadsSyscall(unix.SYS_PRCTL, unix.PR_SET_TIMERSLACK, uintptr(time.Hour), 0) // not with cgo
	_ = unix.Prctl(unix.PR_SET_TIMERSLACK, uintptr(inherited), 0, 0, 0)
}

func canQueueSignals() bool {
	const enough = 256
	var limit unix.Rlimit
	return unix.Getrlimit(unix.RLIMIT_SIGPENDING, &limit) == nil && limit.Cur >= enough
}
