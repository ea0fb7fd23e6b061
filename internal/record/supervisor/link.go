package supervisor

import (
	"errors"
	"os"
	"sync"
	"sync/atomic"
	"syscall"
	"time"

	"golang.org/x/sys/unix"

	"github.com/rankprof/rankprof/internal/record/beat"
	"github.com/rankprof/rankprof/internal/record/telemetry"
)

// link is the recorder's way to its supervisor. One goroutine at a time may ask for what is answered.
var link struct {
	greeting
	requests *os.File // nil in any other process
	writing  sync.Mutex
	out      encoder
	answers  chan report
	will     Will

	interruptions chan struct{}
	stopRequest   atomic.Int32
	// isStoppingItself is set while the supervisor is stopped because the program was.
	isStoppingItself atomic.Bool
	// stopNumber counts the supervisor's stops, from 1.
	stopNumber atomic.Int64
}

// IsRecorder reports whether a supervisor has started this process.
func IsRecorder() bool { return len(os.Args) > 0 && os.Args[0] == recorderName }

// Connect sets the recorder up. It returns a legacy if this one is to finish the work of another.
func Connect() *Legacy {
	// Slurm signals every process of a step. Unlike an ignored signal, a caught one is not handed down to children.
	divertSignals(none, allSignals&^bit(unix.SIGURG))
	_ = os.WriteFile("/proc/self/comm", []byte("rank-recorder"), 0)
	// Where memory runs out, the recording goes before the job does.
	_ = os.WriteFile("/proc/self/oom_score_adj", []byte("1000"), 0)

	link.stopNumber.Store(1)
	link.requests = takeStream(unix.Stdout)
	link.answers = make(chan report, 2)
	link.interruptions = make(chan struct{}, 1)
	go listen(takeStream(unix.Stdin))
	link.greeting = (<-link.answers).Greeting
	return link.Legacy
}

// takeStream keeps a pipe from the recorder's children, and makes it one that takes no thread to wait for.
func takeStream(stream int) *os.File {
	fd, _ := unix.FcntlInt(uintptr(stream), unix.F_DUPFD_CLOEXEC, unix.Stderr+1)
	replaceWithNull(stream)
	_ = unix.SetNonblock(fd, true)
	return os.NewFile(uintptr(fd), "supervisor")
}

func listen(reports *os.File) {
	var in decoder
	buffer := make([]byte, 4096)
	for {
		var news report
		for !in.decode(&news) {
			n, err := reports.Read(buffer)
			if err != nil {
				os.Exit(1) // the supervisor is gone
			}
			in.received = append(in.received, buffer[:n]...)
		}
		switch news.Kind {
		case interrupted:
			link.stopRequest.Store(int32(news.Signal))
			select {
			case link.interruptions <- struct{}{}:
			default:
			}
		case stopping:
			link.isStoppingItself.Store(true)
		case continued:
			link.isStoppingItself.Store(false)
			link.stopNumber.Add(1)
		case greeted, held, started, ended:
			link.answers <- news
		}
	}
}

func send(r request) {
	link.writing.Lock()
	defer link.writing.Unlock()
	if link.requests != nil {
		_, _ = link.requests.Write(link.out.encode(r)) // fails only if the supervisor is gone, and we with it
	}
}

// Say prints text on the job's stderr.
func Say(text string) {
	if link.requests == nil {
		_, _ = os.Stderr.WriteString(text)
		return
	}
	send(request{Kind: saying, Text: text})
}

// Warn prints a line on the job's stderr.
func Warn(format string, args ...any) { Say(warning(format, args...)) }

// StderrIsTerminal speaks of the job's stderr.
func StderrIsTerminal() bool { return link.StderrIsTerminal }

// Expect tells the supervisor that the recorder is at work, and may be silent for so long, or else for Patience.
func Expect(patience time.Duration) { send(request{Kind: expecting, Patience: patience}) }

// Hold returns a path to an open file or folder that stays valid if the recorder dies.
func Hold(fd int) (string, error) {
	send(request{Kind: holding, Text: telemetry.DescriptorPath(fd)})
	answer := <-link.answers
	if answer.Problem != "" {
		return "", errors.New("the supervisor cannot open the recorder's files through /proc: " + answer.Problem)
	}
	return answer.Path, nil
}

// Bequeath changes the recorder's will.
func Bequeath(change func(*Will)) {
	change(&link.will)
	send(request{Kind: bequeathing, Will: link.will})
}

// Interrupted returns the ending that a signal has asked of the job, if one has.
// It outlasts a program, since a job that was told to end must not go on to its next pass.
func Interrupted() (Ending, bool) {
	signal := syscall.Signal(link.stopRequest.Load())
	return killedBy(signal), signal != 0
}

// Interruptions becomes ready when the job is told to stop from now on.
func Interruptions() <-chan struct{} {
	select {
	case <-link.interruptions:
	default:
	}
	return link.interruptions
}

// Child is a program that the supervisor has started. Signals meant for it reach it exactly once.
type Child struct {
	// PID is 0 if it could not be started.
	PID     int
	repeats bool
}

// Start has the supervisor start a command.
func Start(command Command) Child {
	send(request{Kind: starting, Command: command})
	return Child{PID: (<-link.answers).PID, repeats: command.Repeats}
}

// Wait waits for the child to end.
func (c Child) Wait() Ending {
	w := newWatch(c)
	defer w.supervisorState.Close()
	ticker := beat.NewTicker(watchInterval)
	defer ticker.Stop()
	for {
		select {
		case answer := <-link.answers:
			return answer.Ending
		case <-ticker.C:
			if c.PID != 0 {
				w.look()
			}
		}
	}
}

// Become has the supervisor replace itself with a command. It does not return.
func Become(command Command) {
	send(request{Kind: becoming, Command: command})
	os.Exit(0)
}

// Exit has the supervisor end in the given way. It does not return.
func Exit(ending Ending) {
	send(request{Kind: exiting, Ending: ending})
	os.Exit(0)
}
