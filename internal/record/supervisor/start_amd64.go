//go:build !cgo

package supervisor

import (
	"unsafe"

	"golang.org/x/sys/unix"
)

// The functions here run before the Go runtime has started, so they neither allocate nor grow their stack.

// These are set by start_amd64.s. The environment follows the arguments and a zero.
var (
	argumentCount int
	arguments     *[1 << 30]uintptr
)

var noted startState

func stateAtStart() startState { return noted }

var _ = beforeRuntime // start_amd64.s calls it

//go:nosplit
func beforeRuntime() {
	for stream := range uintptr(3) {
		if _, errno := raw(unix.SYS_FCNTL, stream, unix.F_GETFD, 0, 0); errno != 0 {
			noted.closedStreams |= 1 << stream
		}
	}
	_, _ = raw(unix.SYS_RT_SIGPROCMASK, 0, 0, uintptr(unsafe.Pointer(&noted.blocked)), sigsetBytes)
	for signal := range uintptr(lastSignal) {
		var action signalAction
		_, _ = raw(unix.SYS_RT_SIGACTION, signal+1, 0, uintptr(unsafe.Pointer(&action)), sigsetBytes)
		if action.handler == ignoreSignal {
			noted.ignored |= 1 << signal
		}
	}
	if limit := tooLowLimit(); limit != "" {
		runPlainCommand(limit)
	}
}
