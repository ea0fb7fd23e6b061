//go:build !amd64

package supervisor

import (
	"os"
	"os/signal"
	"syscall"
	"unsafe"

	"golang.org/x/sys/unix"
)

// divertSignals has a signalInfo written to a descriptor for each signal of a set, as far as os/signal allows.
// That does not tell the sender, so the signals that this process may have raised itself are taken for its own.
func divertSignals(fd int, signals uint64) {
	own := bit(unix.SIGCHLD) | bit(unix.SIGURG) | bit(unix.SIGPIPE) | bit(unix.SIGXFSZ)
	stops := bit(unix.SIGTSTP) | bit(unix.SIGTTIN) | bit(unix.SIGTTOU)
	caught := make(chan os.Signal, 256)
	for s := syscall.Signal(1); s <= lastSignal; s++ {
		if signals&^stops&bit(s) != 0 {
			signal.Notify(caught, s)
		}
	}
	go func() {
		for s := range caught {
			info := signalInfo{number: int32(s.(syscall.Signal))}
			if own&bit(s.(syscall.Signal)) != 0 {
				info.pid = int32(os.Getpid())
			}
			_, _ = unix.Write(fd, unsafe.Slice((*byte)(unsafe.Pointer(&info)), unsafe.Sizeof(info)))
		}
	}()
}

// takeSignalsAlone cannot be had from os/signal.
func takeSignalsAlone() {}
