package recorder

import (
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"os"
	"os/signal"
	"runtime"
	"slices"
	"strings"
	"syscall"

	"github.com/rankprof/rankprof/internal/record/profiler"
	"github.com/rankprof/rankprof/internal/record/supervisor"
)

// A frontEnd is a profiler's command, such as rocprofv3 or rocprof.
//
// All that these do for a program is to set variables, start it, and convert its files afterwards. But on the way they
// evaluate its arguments, close its descriptors, merge its output, lose its status and take its signals. So a front end
// is given a stand-by to start instead, which hands over its environment and waits. The program stays the supervisor's
// own child.
type frontEnd struct {
	pid      int
	pipes    []*os.File
	answers  *os.File
	standBys chan standBy
	exited   chan syscall.WaitStatus
}

type standBy struct {
	pid int
	env []string
}

// jobSignals are for the program. Slurm sends them to every process of a step, whatever its group.
var jobSignals = []os.Signal{
	syscall.SIGHUP, syscall.SIGINT, syscall.SIGQUIT, syscall.SIGTERM, syscall.SIGUSR1, syscall.SIGUSR2, syscall.SIGXCPU,
}

// startFrontEnd runs a tool's line with a stand-by at its end. shown follows that, for the sake of ps and the tool's
// own log.
func startFrontEnd(line, shown, env []string, log *os.File) (*frontEnd, error) {
	reports, reportsEnd, errReports := os.Pipe()
	answersEnd, answers, errAnswers := os.Pipe()
	nothing, errNothing := os.Open(os.DevNull)
	f := &frontEnd{
		pipes: []*os.File{reports, reportsEnd, answersEnd, answers, nothing}, answers: answers,
		standBys: make(chan standBy, 1), exited: make(chan syscall.WaitStatus, 1),
	}
	if err := errors.Join(errReports, errAnswers, errNothing); err != nil {
		return nil, err
	}
	self, _ := os.Executable()
	if self == "" || !profiler.IsPlainPath(self) {
		self = fmt.Sprintf("/proc/%d/exe", os.Getpid())
	}
	// Python closes inherited descriptors, so the stand-by opens ours by name.
	line = slices.Concat(line, []string{
		self, "run", "--stand-by", fmt.Sprintf("%d-%d-%d", os.Getpid(), reportsEnd.Fd(), answersEnd.Fd()),
	}, shown)
	attributes := &syscall.ProcAttr{
		Env: env, Files: []uintptr{nothing.Fd(), log.Fd(), log.Fd()},
		Sys: &syscall.SysProcAttr{Setpgid: true, Pdeathsig: syscall.SIGKILL},
	}
	// The kernel kills the tool when the thread that made it ends, so that thread must last.
	runtime.LockOSThread()
	var err error
	supervisor.WithBlocked(jobSignals, func() {
		err = supervisor.Command{Args: line, Path: line[0]}.TryEach(func(path string, args []string) (err error) {
			f.pid, err = syscall.ForkExec(path, args, attributes)
			return err
		})
	})
	if err != nil {
		f.close()
		return nil, err
	}
	go f.listen(reports)
	go func() {
		var status syscall.WaitStatus
		for {
			if _, err := syscall.Wait4(f.pid, &status, 0, nil); !errors.Is(err, syscall.EINTR) {
				break
			}
		}
		f.exited <- status
	}()
	return f, nil
}

type reportHeader struct{ PID, Size uint32 }

func (f *frontEnd) listen(reports io.Reader) {
	for {
		var header reportHeader
		if binary.Read(reports, binary.NativeEndian, &header) != nil {
			return
		}
		text, err := io.ReadAll(io.LimitReader(reports, int64(header.Size)))
		if err != nil {
			return
		}
		f.standBys <- standBy{int(header.PID), strings.FieldsFunc(string(text), func(r rune) bool { return r == 0 })}
	}
}

// release ends the stand-by with a status.
func (f *frontEnd) release(status byte) { _, _ = f.answers.Write([]byte{status}) }

// kill is for a front end that has not been waited for, so that its group's id is still its own.
func (f *frontEnd) kill() {
	if len(f.exited) == 0 {
		_ = syscall.Kill(-f.pid, syscall.SIGKILL)
	}
}

func (f *frontEnd) close() {
	for _, pipe := range f.pipes {
		_ = pipe.Close()
	}
}

// StandBy is the process that a front end starts in the program's place. It does not return.
func StandBy(address string) {
	signal.Ignore(jobSignals...)
	status, err := standByFor(address)
	if err != nil {
		supervisor.Warn("error: cannot reach the rank's recorder: %v", err)
		status = 1
	}
	os.Exit(int(status))
}

func standByFor(address string) (byte, error) {
	var pid, reportsEnd, answersEnd int
	if _, err := fmt.Sscanf(address, "%d-%d-%d", &pid, &reportsEnd, &answersEnd); err != nil {
		return 0, err
	}
	open := func(descriptor, mode int) (*os.File, error) {
		path := fmt.Sprintf("/proc/%d/fd/%d", pid, descriptor)
		if info, err := os.Stat(path); err == nil && info.Mode()&os.ModeNamedPipe == 0 {
			return nil, errors.New(path + " is no pipe")
		}
		return os.OpenFile(path, mode|syscall.O_NONBLOCK, 0)
	}
	answers, errAnswers := open(answersEnd, os.O_RDONLY)
	reports, errReports := open(reportsEnd, os.O_WRONLY)
	if err := errors.Join(errAnswers, errReports); err != nil {
		return 0, err
	}
	// In a dynamically linked rankprof, the tool's libraries may have changed the variables since.
	env, err := os.ReadFile("/proc/self/environ")
	if err != nil {
		return 0, err
	}
	report, _ := binary.Append(nil, binary.NativeEndian, reportHeader{uint32(os.Getpid()), uint32(len(env))})
	if _, err := reports.Write(append(report, env...)); err != nil {
		return 0, err
	}
	status := []byte{0}
	_, err = answers.Read(status)
	return status[0], err
}
