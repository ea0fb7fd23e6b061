package supervisor

import (
	"bytes"
	"errors"
	"fmt"
	"os"
	"strings"
	"syscall"
	"time"

	"golang.org/x/sys/unix"

	"github.com/rankprof/rankprof/internal/record/telemetry"
)

// recorderName is the recorder's first argument, by which it knows what it is.
const recorderName = "rankprof-recorder"

// environmentAtStart lets the recorder read its arguments as this process did, which may have changed variables.
var environmentAtStart = os.Environ()

var errSilent = errors.New("the recorder did not answer in time, as when the run folder's file system hangs")

// recorder is the supervisor's side of that process. Its stdin, stdout and stderr are our three pipes, and it has
// none of the job's descriptors, so that it holds up nobody if it hangs. A nil recorder is one that is gone.
type recorder struct {
	pid                           int
	reports, requests, complaints int
	out                           encoder
	in                            decoder
	// lastWords is the start of its stderr, where only the Go runtime writes.
	lastWords []byte
	toldOf    uint64 // signals
	buffer    [16 << 10]byte
}

func startRecorder(inherited inheritance, hello greeting) (*recorder, error) {
	var reports, requests, complaints [2]int
	for _, ends := range []*[2]int{&reports, &requests, &complaints} {
		if err := unix.Pipe2(ends[:], unix.O_CLOEXEC); err != nil {
			return nil, fmt.Errorf("cannot start the recorder: %w", err)
		}
	}
	r := &recorder{reports: reports[1], requests: requests[0], complaints: complaints[0]}
	for _, fd := range []int{r.reports, r.requests, r.complaints} {
		_ = unix.SetNonblock(fd, true) // cannot fail
	}
	hello.describeStderr()
	r.tell(report{Kind: greeted, Greeting: hello})

	// This is the very file that runs, even if another has taken its name.
	plan := inherited.plan(ownExecutable(), append([]string{recorderName}, os.Args[1:]...), environmentAtStart)
	plan.streams = [3]int{reports[0], requests[1], complaints[1]}
	plan.closed = inheritedDescriptors()
	plan.ignored = 0
	plan.blocked = 0
	plan.ownGroup = true
	var err error
	r.pid, err = plan.forkExec(nil)
	closeAll(plan.streams[:]...)
	if err != nil {
		closeAll(r.reports, r.requests, r.complaints)
		return nil, fmt.Errorf("cannot start the recorder: %w", err)
	}
	return r, nil
}

func ownExecutable() string {
	const link = "/proc/self/exe"
	if unix.Access(link, unix.X_OK) != nil {
		return os.Args[0]
	}
	return link
}

func (r *recorder) processID() int {
	if r == nil {
		return -1
	}
	return r.pid
}

func (r *recorder) watched() (requests, complaints unix.PollFd) {
	if r == nil {
		return readable(none), readable(none)
	}
	return readable(r.requests), readable(r.complaints)
}

// tell never waits. Reports are few and small, so they fit the pipe even if nobody reads it.
func (r *recorder) tell(news report) {
	if r == nil || news.Kind == interrupted && r.toldOf&bit(news.Signal) != 0 {
		return
	}
	if news.Kind == interrupted {
		r.toldOf |= bit(news.Signal)
	}
	_, _ = unix.Write(r.reports, r.out.encode(news))
}

func (r *recorder) takeRequests() (requests []request, isAlive bool) {
	isAlive = r.readAll(r.requests, &r.in.received, 1<<30)
	r.readAll(r.complaints, &r.lastWords, len(r.buffer))
	for len(r.in.received) > 0 {
		var next request
		if !r.in.decode(&next) {
			break
		}
		requests = append(requests, next)
	}
	return requests, isAlive
}

// readAll empties a pipe, keeps up to about limit bytes, and reports whether more may come.
func (r *recorder) readAll(fd int, kept *[]byte, limit int) bool {
	for {
		n, err := unix.Read(fd, r.buffer[:])
		if n <= 0 {
			return err != nil
		}
		if len(*kept) < limit {
			*kept = append(*kept, r.buffer[:n]...)
		}
	}
}

// causeOfDeath puts a traceback, or else the status, into one line.
func (r *recorder) causeOfDeath() error {
	status := r.reap()
	switch {
	case bytes.Contains(r.lastWords, []byte("create new OS thread")), bytes.Contains(r.lastWords,
		[]byte("pthread_create")):
		return errors.New("the recorder could not start a thread (see `ulimit -u`)")
	case bytes.Contains(r.lastWords, []byte("out of memory")), bytes.Contains(r.lastWords, []byte("cannot allocate")):
		return errors.New("the recorder ran out of memory")
	case len(r.lastWords) > 0:
		line, _, _ := strings.Cut(strings.TrimSpace(string(r.lastWords)), "\n")
		return fmt.Errorf("the recorder failed (%.200s)", line)
	case status.Signaled():
		return errors.New("the recorder was killed by " + SignalName(status.Signal()))
	}
	return fmt.Errorf("the recorder exited with status %d", status.ExitStatus())
}

// reap gives up on a process that a file system does not let go.
func (r *recorder) reap() (status syscall.WaitStatus) {
	pause := 100 * time.Microsecond
	for deadline := time.Now().Add(time.Second); r.pid > 0 && time.Now().Before(deadline); pause += pause / 4 {
		if pid, _ := syscall.Wait4(r.pid, &status, syscall.WNOHANG, nil); pid != 0 {
			r.pid = 0
		} else {
			_ = unix.Nanosleep(new(unix.NsecToTimespec(int64(pause))), nil)
		}
	}
	return status
}

func (r *recorder) dismiss() {
	if r == nil {
		return
	}
	if r.pid > 0 {
		_ = unix.Kill(r.pid, unix.SIGKILL)
	}
	r.reap()
	closeAll(r.reports, r.requests, r.complaints)
}

// wakeUsIfItDies has the kernel send SIGCONT when the recorder's end of a pipe closes; see F_SETSIG in fcntl(2).
func (r *recorder) wakeUsIfItDies(on bool) {
	if r == nil {
		return
	}
	flags := unix.O_NONBLOCK
	if on {
		flags |= unix.O_ASYNC
	}
	_, _ = unix.FcntlInt(uintptr(r.complaints), unix.F_SETOWN, unix.Getpid())
	_, _ = unix.FcntlInt(uintptr(r.complaints), unix.F_SETSIG, int(unix.SIGCONT))
	_, _ = unix.FcntlInt(uintptr(r.complaints), unix.F_SETFL, flags)
}

// hold opens a file for as long as the supervisor lives, and returns a path by which the program can open it too.
func hold(path string) report {
	fd, err := unix.Open(path, unix.O_PATH|unix.O_CLOEXEC, 0)
	if err != nil {
		return report{Kind: held, Problem: err.Error()}
	}
	// A daemon can outlive us with the path in its environment. A rare descriptor number keeps
	// that path from naming a file of whoever gets our process id next.
	const rareDescriptor = 253
	if moved, err := unix.FcntlInt(uintptr(fd), unix.F_DUPFD_CLOEXEC, rareDescriptor); err == nil {
		closeAll(fd)
		fd = moved
	}
	return report{Kind: held, Path: telemetry.DescriptorPath(fd)}
}

func hasChildren() bool {
	var info unix.Siginfo
	return unix.Waitid(unix.P_ALL, 0, &info, unix.WEXITED|unix.WNOHANG|unix.WNOWAIT, nil) == nil
}
