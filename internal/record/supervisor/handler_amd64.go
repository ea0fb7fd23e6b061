package supervisor

import (
	"syscall"

	"golang.org/x/sys/unix"

	"github.com/rankprof/rankprof/internal/record/telemetry"
)

// The handler is in assembly, because os/signal tells neither a signal's sender nor its value, merges real-time
// signals, takes two more threads, and keeps SIGURG, SIGPROF and SIGRTMIN for the runtime.

//nolint:unused // the handler reads them
var (
	signalDescriptor int64
	runtimeHandler   uintptr
	onlyThread       int64 // any other blocks all signals once it has handled one; 0 for none
)

// handlers returns the addresses of the functions in handler_amd64.s.
func handlers() (signal, fault, restorer uintptr)

// divertSignals has a signalInfo written to a descriptor for each signal of a set. The runtime keeps our own faults.
func divertSignals(fd int, signals uint64) {
	const withInfo, withRestorer, onOwnStack, restart = 0x4, 0x04000000, 0x08000000, 0x10000000
	faults := bit(unix.SIGSEGV) | bit(unix.SIGBUS) | bit(unix.SIGFPE) | bit(unix.SIGILL) | bit(unix.SIGTRAP) | bit(
		unix.SIGSYS)
	onSignal, onFault, restorer := handlers()
	signalDescriptor = int64(fd)
	runtimeHandler = swapAction(unix.SIGSEGV, nil).handler
	for signal := syscall.Signal(1); signal <= lastSignal; signal++ {
		action := signalAction{onSignal, withInfo | withRestorer | onOwnStack | restart, restorer, allSignals}
		if faults&bit(signal) != 0 {
			action.handler = onFault
		}
		if signals&bit(signal) != 0 {
			swapAction(signal, &action)
		}
	}
}

// takeSignalsAlone has the calling thread get all diverted signals, so that it sees each in order and at once.
func takeSignalsAlone() {
	onlyThread = int64(unix.Gettid())
	for _, thread := range telemetry.Threads(unix.Getpid()) {
		_ = unix.Tgkill(unix.Getpid(), thread, unix.SIGURG) // it may have ended
	}
}
