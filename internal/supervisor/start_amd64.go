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
	// The runtime reserves about 1.2 GiB of addresses, and aborts if it cannot.
	const leastAddressSpace = 1400 << 20
	var limit unix.Rlimit
	_, errno := raw(unix.SYS_GETRLIMIT, unix.RLIMIT_AS, uintptr(unsafe.Pointer(&limit)), 0, 0)
	if errno == 0 && limit.Cur < leastAddressSpace {
		runPlainCommand()
	}
}

// runPlainCommand has env(1) start what follows the dashes of `rankprof run`. It returns for any other line.
//
//go:nosplit
func runPlainCommand() {
	const message = "rankprof: the job runs unrecorded: `ulimit -v` leaves no room for rankprof, which needs 1400 MiB\n"
	const env = "/usr/bin/env\x00"
	const examined = "RANKPROF_EXAMINED=1\x00" // or else an outer run's probe would hand a launcher back to us
	if argumentCount < 2 || !isArgument(1, "run\x00") {
		return
	}
	for i := 2; i+1 < argumentCount && !isArgument(i, "--dry-run\x00"); i++ {
		if isArgument(i, "--\x00") {
			_, _ = raw(unix.SYS_WRITE, 2, addressOf(message), uintptr(len(message)), 0)
			arguments[i-1] = addressOf(env)
			arguments[i] = addressOf(examined)
			line, environment := unsafe.Pointer(&arguments[i-1]), unsafe.Pointer(&arguments[argumentCount+1])
			_, _ = raw(unix.SYS_EXECVE, addressOf(env), uintptr(line), uintptr(environment), 0)
			_, _ = raw(unix.SYS_EXIT_GROUP, 126, 0, 0, 0)
		}
	}
}

//go:nosplit
func addressOf(text string) uintptr { return uintptr(unsafe.Pointer(unsafe.StringData(text))) }

// isArgument takes a text that ends in a zero.
//
//go:nosplit
func isArgument(index int, text string) bool {
	argument := *(**[16]byte)(unsafe.Pointer(&arguments[index]))
	for i := range len(text) {
		if argument[i] != text[i] {
			return false
		}
	}
	return true
}
