package supervise

import (
	"os"
	"os/signal"
	"slices"
	"sync"
	"sync/atomic"
	"syscall"
	"time"

	"github.com/rankprof/rankprof/internal/model"
)

// A relay passes on the signals that were sent to the supervisor alone. Launchers and terminals
// signal the whole process group or step, and the child must not get those twice.
type relay struct {
	caught   chan os.Signal
	launcher string
	witness  *witness

	mutex sync.Mutex
	pid   int     // 0 once the child has ended
	stop  arrival // the latest signal that asks a job to end
}

var (
	// Job control stops the supervisor along with the child; the rest belong to the kernel, Go or libc.
	leftAlone = []syscall.Signal{
		syscall.SIGKILL, syscall.SIGSTOP, syscall.SIGTSTP, syscall.SIGTTIN, syscall.SIGTTOU,
		syscall.SIGCHLD, syscall.SIGURG, syscall.SIGPROF, 32, 33,
	}
	// The supervisor's own writes can raise these.
	ownFaults   = []syscall.Signal{syscall.SIGPIPE, syscall.SIGXFSZ}
	stopSignals = []syscall.Signal{syscall.SIGTERM, syscall.SIGINT, syscall.SIGHUP, syscall.SIGQUIT}
)

func catchSignals(launcher string) *relay {
	r := &relay{caught: make(chan os.Signal, 256), launcher: launcher}
	r.listen()
	return r
}

func (r *relay) listen() {
	var signals []os.Signal
	for s := syscall.Signal(1); s <= lastSignal; s++ {
		if !slices.Contains(leftAlone, s) && (r.pid != 0 || inherited().ignored&bit(s) == 0) {
			signals = append(signals, s)
		}
	}
	signal.Notify(r.caught, signals...)
}

type arrival struct {
	signal syscall.Signal
	at     time.Time
}

func (r *relay) forwardTo(pid int, pipe [2]uintptr) {
	r.pid, r.witness = pid, startWitness(pipe)
	// The child may handle a signal that it inherited as ignored.
	r.listen()
	arrivals := make(chan arrival, cap(r.caught))
	go func() {
		for caught := range r.caught {
			if s := caught.(syscall.Signal); !slices.Contains(ownFaults, s) {
				r.noteStop(s)
				arrivals <- arrival{s, time.Now()}
			}
		}
	}()
	go r.forward(arrivals)
}

func (r *relay) noteStop(s syscall.Signal) {
	r.mutex.Lock()
	defer r.mutex.Unlock()
	if slices.Contains(stopSignals, s) {
		r.stop = arrival{s, time.Now()}
		if inherited().ignored&bit(s) == 0 {
			stopRequest.Store(int32(s))
		}
	}
}

// stopRequest outlasts a child, since a job that was told to end must not go on to its next pass.
var stopRequest atomic.Int32

// Interrupted returns the ending that a signal has asked of this process, if one has.
func Interrupted() (Ending, bool) {
	s := syscall.Signal(stopRequest.Load())
	return Ending{Exit: model.Exit{Signal: signalName(s), Stopped: signalName(s), UnixNS: time.Now().UnixNano()}, signal: s}, s != 0
}

func (r *relay) forward(arrivals <-chan arrival) {
	// Signals of one kind merge while pending, so one answer covers all that came before it.
	witnessed := map[syscall.Signal]time.Time{}
	for a := range arrivals {
		if r.witness.received(a.signal, a.at) {
			witnessed[a.signal] = time.Now()
		}
		r.mutex.Lock()
		if r.pid != 0 && (witnessed[a.signal].Before(a.at) || r.childIsOutOfReach()) {
			_ = syscall.Kill(r.pid, a.signal)
		}
		r.mutex.Unlock()
	}
}

// childIsOutOfReach reports whether the child has left the process group that was signalled.
// Slurm signals every process of a step, whatever its group.
func (r *relay) childIsOutOfReach() bool {
	group, err := syscall.Getpgid(r.pid)
	return err == nil && group != syscall.Getpgrp() && r.launcher != "srun"
}

// stopForwarding leaves signals caught, so that the supervisor can finish writing.
func (r *relay) stopForwarding() {
	r.mutex.Lock()
	defer r.mutex.Unlock()
	r.pid = 0
}

// stopSignal returns the signal from outside that explains the child's end, if any.
func (r *relay) stopSignal() string {
	// A signal to the group can kill the child before our own copy has been delivered.
	time.Sleep(2 * time.Millisecond)
	r.mutex.Lock()
	defer r.mutex.Unlock()
	// Launchers and Slurm follow up with SIGKILL within a minute. A program that outlived that had shrugged it off.
	if time.Since(r.stop.at) > 2*time.Minute {
		return ""
	}
	return signalName(r.stop.signal)
}
