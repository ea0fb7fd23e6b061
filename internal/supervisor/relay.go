package supervisor

import (
	"os"
	"strconv"
	"syscall"
	"time"

	"golang.org/x/sys/unix"

	"github.com/rankprof/rankprof/internal/telemetry"
)

// Launchers and terminals signal a whole process group or step, while users and Slurm's --signal=B: signal one
// process. The program must get each signal once, so the supervisor passes on only those that its witness did not get.
type relayState struct {
	witness *witness
	// witnessedAt is when the witness last had each signal. That covers all of the kind that came before, which merge.
	witnessedAt [firstQueued]time.Time
	// stopSent is set while a stop that we passed on may not yet have been ended.
	stopSent bool
}

func (p *program) relay(a arrival) {
	signal := a.signal()
	switch witnessed := p.wasWitnessed(a); {
	case !witnessed && p.meansItsParent(a):
		if parent := unix.Getppid(); parent > 0 {
			a.sendTo(parent)
		}
	case witnessed && !p.isOutOfReach() && (signal != unix.SIGCONT || !p.mayBeStopped()):
	default:
		a.sendTo(p.pid)
		p.stopSent = p.stopSent || signal == unix.SIGTSTP || signal == unix.SIGTTIN || signal == unix.SIGTTOU
	}
	if signal == unix.SIGCONT {
		p.stopSent = false
	}
}

// meansItsParent reports whether a signal to us alone is the program's own, and so meant for whoever started the job.
// Slurm gives a task our id as its own.
func (p *program) meansItsParent(a arrival) bool {
	return a.sender() == p.pid && p.witness != nil && os.Getenv("SLURM_TASK_PID") != strconv.Itoa(unix.Getpid())
}

func (p *program) wasWitnessed(a arrival) bool {
	received := p.witness.received(a.signal(), a.at)
	if a.signal() >= firstQueued {
		return received
	}
	if received {
		p.witnessedAt[a.signal()] = time.Now()
	}
	return !p.witnessedAt[a.signal()].Before(a.at)
}

// isOutOfReach reports whether the program has left the process group that was signalled.
// Slurm signals every process of a step, whatever its group.
func (p *program) isOutOfReach() bool {
	group, err := syscall.Getpgid(p.pid)
	return err == nil && group != syscall.Getpgrp() && p.launcher != "srun"
}

// mayBeStopped guards against a SIGCONT that the program got before it was stopped.
func (p *program) mayBeStopped() bool { return p.stopSent || telemetry.IsStopped(p.pid) }
