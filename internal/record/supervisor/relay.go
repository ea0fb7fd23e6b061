package supervisor

import (
	"os"
	"strconv"
	"syscall"
	"time"

	"golang.org/x/sys/unix"

	"github.com/rankprof/rankprof/internal/record/telemetry"
)

const (
	// sweepTime is how long a sender that signals processes one by one may take to get from us to the witness.
	sweepTime = 100 * time.Millisecond
	// sightingLife is how long it may take the other way round. Waiting for that delays nothing.
	sightingLife = 500 * time.Millisecond
)

// Launchers and terminals signal a whole process group or step, while users and Slurm's --signal=B: signal one
// process. The program must get each signal once, so the supervisor passes on only those that its witness did not get.
//
// Each of our signals is paired with a sighting of its kind by the witness. Signals other than real-time ones merge
// while they are pending, so the counts can differ. A sighting therefore also stands for all of ours that can have
// been pending beside it, and one that is left over is forgotten after a while.
type relayState struct {
	witness   *witness
	sightings [lastSignal + 1]sighting
	askedAt   time.Time // when the witness last told all that it had
	// stopSent is set while a stop that we passed on may not yet have been ended.
	stopSent bool
}

type sighting struct {
	latest   arrival
	unpaired int
}

func (p *program) relay(a arrival) {
	signal := a.signal()
	switch witnessed := p.wasWitnessed(a); {
	case !witnessed && p.meansItsParent(a):
		if parent := unix.Getppid(); parent > 0 {
			a.sendTo(parent)
		}
	case witnessed && p.isOutOfReach():
		p.send(a, p.heirOfGroup())
	case !witnessed || signal == unix.SIGCONT && p.mayBeStopped():
		p.send(a, p.pid)
	}
	if signal == unix.SIGCONT {
		p.stopSent = false
	}
}

func (p *program) send(a arrival, target int) {
	a.sendTo(target)
	p.stopSent = p.stopSent || isTerminalStop(a.signal())
}

// meansItsParent reports whether a signal to us alone is the program's own, and so meant for whoever started the job.
// That is left alone if there is any doubt: the program has just signalled its group, or Slurm gave it our id as its
// own.
func (p *program) meansItsParent(a arrival) bool {
	latest := p.sightings[a.signal()].latest
	if latest.sender() == p.pid && a.at.Sub(latest.at) < sightingLife {
		return false
	}
	return a.sender() == p.pid && p.witness.isAlive() && os.Getenv("SLURM_TASK_PID") != strconv.Itoa(unix.Getpid())
}

func (p *program) wasWitnessed(a arrival) bool {
	s := &p.sightings[a.signal()]
	isSeen := func() bool { return s.unpaired > 0 || a.signal() < firstQueued && s.latest.at.After(a.after) }
	for deadline := a.at.Add(sweepTime); !isSeen() && p.witness.isAlive() && time.Now().Before(deadline); {
		if seen, ok := p.witness.next(time.Until(deadline)); ok {
			p.noteSighting(seen)
		}
	}
	if !isSeen() && p.askedAt.Before(a.at) {
		p.witness.catchUp(p.noteSighting)
		p.askedAt = time.Now()
	}
	witnessed := isSeen()
	s.unpaired = max(0, s.unpaired-1)
	return witnessed
}

func (p *program) noteSighting(a arrival) {
	if !a.isOwn() {
		p.sightings[a.signal()].latest = a
		p.sightings[a.signal()].unpaired++
	}
}

// reviewSightings is given a time at which no signal of ours was waiting. It reports whether any is still awaited.
func (p *program) reviewSightings(idleAt time.Time) (awaits bool) {
	for a, ok := p.witness.next(0); ok; a, ok = p.witness.next(0) {
		p.noteSighting(a)
	}
	for i := range p.sightings {
		s := &p.sightings[i]
		if idleAt.Sub(s.latest.at) > sightingLife {
			s.unpaired = 0
		}
		awaits = awaits || s.unpaired > 0
	}
	return awaits
}

// heirOfGroup returns the target for a signal to our group, which the program has left. Had the program been that
// group's leader, as we are, making a group of its own would have changed nothing, and its children would be in it.
func (p *program) heirOfGroup() int {
	if p.leadsGroup() && syscall.Getpgrp() == unix.Getpid() {
		return -p.pid
	}
	return p.pid
}

func (p *program) leadsGroup() bool {
	group, err := syscall.Getpgid(p.pid)
	return err == nil && group == p.pid
}

// isOutOfReach reports whether the program has left the process group that was signalled.
// Slurm signals every process of a step, whatever its group.
func (p *program) isOutOfReach() bool {
	group, err := syscall.Getpgid(p.pid)
	return err == nil && group != syscall.Getpgrp() && p.launcher != "srun"
}

// mayBeStopped guards against a SIGCONT that the program got before it was stopped.
func (p *program) mayBeStopped() bool { return p.stopSent || telemetry.IsStopped(p.pid) }
