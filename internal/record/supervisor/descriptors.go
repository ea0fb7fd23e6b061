package supervisor

import (
	"os"
	"strings"
	"time"

	"golang.org/x/sys/unix"
)

// none is a descriptor that poll passes over.
const none = -1

func readable(fd int) unix.PollFd { return unix.PollFd{Fd: int32(fd), Events: unix.POLLIN} }
func writable(fd int) unix.PollFd { return unix.PollFd{Fd: int32(fd), Events: unix.POLLOUT} }

// isReady also holds after an error or a hang-up, which the next call then meets.
func isReady(watched unix.PollFd, patience time.Duration) bool {
	for deadline := time.Now().Add(patience); ; {
		ready, err := unix.Poll([]unix.PollFd{watched}, int(max(0, time.Until(deadline).Milliseconds())))
		if err != unix.EINTR {
			return ready > 0
		}
	}
}

func closeAll(descriptors ...int) {
	for _, fd := range descriptors {
		_ = unix.Close(fd)
	}
}

// replaceWithNull lets go of a standard stream, and keeps its number from being given to another file.
func replaceWithNull(fd int) {
	null, err := unix.Open(os.DevNull, unix.O_RDWR|unix.O_CLOEXEC, 0)
	if err == nil {
		_ = unix.Dup3(null, fd, 0)
		closeAll(null)
	}
}

// stderr writes our messages. If its reader has stopped reading they are dropped, since the job would not have waited.
type stderr struct{ isClogged bool }

func (e *stderr) write(text string) {
	const patience = 5 * time.Second
	const pipeBuffer = 4096 // so much fits a pipe that is ready, and is not mixed with other ranks' lines
	// In the background of a terminal that is set to `tostop`, a write would otherwise stop the whole job.
	defer setMask(setMask(bit(unix.SIGTTOU)))
	for text != "" {
		wait := patience
		if e.isClogged {
			wait = 0
		}
		e.isClogged = !isReady(writable(unix.Stderr), wait)
		if e.isClogged {
			return
		}
		part := text[:min(len(text), pipeBuffer)]
		if lines := strings.LastIndexByte(part, '\n') + 1; lines > 0 {
			part = part[:lines]
		}
		n, err := unix.Write(unix.Stderr, []byte(part))
		if err != nil && err != unix.EINTR && err != unix.EAGAIN {
			return
		}
		text = text[max(n, 0):]
	}
}

func (g *greeting) describeStderr() {
	_, err := unix.IoctlGetTermios(unix.Stderr, unix.TCGETS)
	g.StderrIsTerminal = err == nil
	g.StderrPipe = pipeAt("/proc/self/fd/2")
	g.StderrIsStdout = g.StderrPipe == pipeAt("/proc/self/fd/1")
}

// pipeAt returns the kernel's name for the pipe or the socket behind a link in /proc, or else "".
func pipeAt(link string) string {
	name, _ := os.Readlink(link)
	if strings.HasPrefix(name, "pipe:") || strings.HasPrefix(name, "socket:") {
		return name
	}
	return ""
}
