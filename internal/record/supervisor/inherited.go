package supervisor

import (
	"bytes"
	"os"
	"slices"
	"strconv"
	"syscall"

	"golang.org/x/sys/unix"

	"github.com/rankprof/rankprof/internal/base/procfs"
	"github.com/rankprof/rankprof/internal/record/telemetry"
)

// inheritance is what this process started with, and the program must start with.
type inheritance struct {
	ignored, blocked uint64 // signals
	closedStreams    []int
}

// startState is what the Go runtime overwrites before any Go code of ours runs: it installs signal handlers,
// unblocks signals, and opens /dev/null in place of a standard stream that is closed.
type startState struct {
	ignored, blocked uint64
	closedStreams    uint64 // bit n for descriptor n
}

// inherit is called before this process changes anything.
func inherit() inheritance {
	start := stateAtStart()
	in := inheritance{ignored: start.ignored, blocked: start.blocked}
	for stream := range 3 {
		if start.closedStreams&(1<<stream) != 0 {
			in.closedStreams = append(in.closedStreams, stream)
		}
	}
	// Go has raised the limit on open files, and puts it back before any exec, even one that fails.
	_ = syscall.Exec("", nil, nil)
	return in
}

func openDescriptors() []int { return telemetry.Descriptors("self") }

// inheritedDescriptors leaves out the standard streams. What has come through an exec is not closed on exec,
// and all that rankprof opens is.
func inheritedDescriptors() []int {
	return slices.DeleteFunc(openDescriptors(), func(fd int) bool {
		flags, err := unix.FcntlInt(uintptr(fd), unix.F_GETFD, 0)
		return fd <= unix.Stderr || err != nil || flags&unix.FD_CLOEXEC != 0
	})
}

// asksToStop reports whether a signal is one by which jobs are told to end, and this job listens for it.
func (in inheritance) asksToStop(signal syscall.Signal) bool {
	stops := bit(unix.SIGTERM) | bit(unix.SIGINT) | bit(unix.SIGHUP) | bit(unix.SIGQUIT)
	return bit(signal)&stops&^in.ignored != 0
}

// mustStayOpen reports whether closing a descriptor would do harm. At the end of the launcher's socket, the launcher
// kills all ranks before they have written their last calls. A POSIX lock belongs to the process that took it before
// its exec, which is this one, and would be gone.
func mustStayOpen(fd int) bool {
	name := strconv.Itoa(fd)
	return name == os.Getenv("PMI_FD") || name == os.Getenv("PMI_CONTROL_FD") ||
		bytes.Contains(procfs.ReadFile("/proc/self/fdinfo/"+name), []byte(" POSIX "))
}

// releaseDescriptors leaves the job's descriptors to the program, so that their other ends see when it closes them.
func releaseDescriptors() {
	replaceWithNull(unix.Stdin)
	replaceWithNull(unix.Stdout)
	for _, fd := range inheritedDescriptors() {
		if !mustStayOpen(fd) {
			closeAll(fd)
		}
	}
}
