package supervisor

import (
	"syscall"

	"golang.org/x/sys/unix"
)

// A terminal is the one at which a shell has made the supervisor a job's leader. A program that makes a process group
// of its own, as timeout does, would have led the job already and kept the terminal. So the supervisor lends it.
// A nil terminal is none.
type terminal struct{ fd int }

// openTerminal finds none for the head of a pipeline, whose other commands may need it.
func openTerminal() *terminal {
	var stdout unix.Stat_t
	if syscall.Getpgrp() != unix.Getpid() || unix.Fstat(unix.Stdout, &stdout) != nil ||
		stdout.Mode&unix.S_IFMT == unix.S_IFIFO {
		return nil
	}
	fd, err := unix.Open("/dev/tty", unix.O_RDONLY|unix.O_NONBLOCK|unix.O_CLOEXEC, 0)
	if err != nil {
		return nil
	}
	return &terminal{fd}
}

func (t *terminal) lendTo(p *program) {
	if t != nil && !p.stopSent && p.leadsGroup() && t.pass(unix.Getpid(), p.pid) {
		_ = unix.Kill(-p.pid, unix.SIGCONT) // whatever has tried to read meanwhile is stopped
	}
}

func (t *terminal) takeBackFrom(p *program) {
	if t != nil {
		t.pass(p.pid, unix.Getpid())
	}
}

// pass changes the foreground process group, if that is still the one expected.
func (t *terminal) pass(from, to int) bool {
	defer setMask(setMask(allSignals)) // or else SIGTTOU would refuse it to a group in the background
	foreground, err := unix.IoctlGetUint32(t.fd, unix.TIOCGPGRP)
	return err == nil && int(foreground) == from && unix.IoctlSetPointerInt(t.fd, unix.TIOCSPGRP, to) == nil
}

func isTerminalStop(signal syscall.Signal) bool {
	return signal == unix.SIGTSTP || signal == unix.SIGTTIN || signal == unix.SIGTTOU
}
