package recorder

import (
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"
	"syscall"
	"time"

	"github.com/rankprof/rankprof/internal/base/redact"
	"github.com/rankprof/rankprof/internal/model"
	"github.com/rankprof/rankprof/internal/record/profiler"
	"github.com/rankprof/rankprof/internal/record/supervisor"
	"github.com/rankprof/rankprof/internal/rundir"
)

// Profiler is the GPU profiler that a rank is to run under.
type Profiler struct {
	Tool     profiler.Tool
	Request  profiler.Request
	Counters []string
	// GPU describes the device, for tools whose files do not. It is the zero value if that is unknown.
	GPU model.Agent
	// Fault says why the tool cannot be had, and is only recorded.
	Fault error
	// MayReplay lets the tool run the program again. No rank of a launcher may be.
	MayReplay bool
}

const (
	// startPatience covers hundreds of ranks starting Python from one network file system.
	startPatience = 3 * time.Minute
	// stopPatience is how long a profiler may convert its files once the job has failed or been told to end.
	stopPatience = 20 * time.Second
)

// A session is one rank's profiler from start to end. Whatever goes wrong in it, the program runs.
type session struct {
	Profiler
	command supervisor.Command // without the profiler
	folder  string
	warn    func(string)

	record   model.Profiling
	files    sessionFiles
	alias    *os.File // keeps a plain name for the folder alive
	in       profiler.Invocation
	frontEnv []string
	front    *frontEnd // nil once it has ended
}

// start returns the command with the profiler's settings, or as it was.
func (s *session) start() supervisor.Command {
	s.record = model.Profiling{
		Tool: s.Tool.Label(), Path: s.Tool.Path, Counters: s.Counters, GPU: s.GPU.Arch, Properties: s.GPU.Properties,
	}
	s.command.Repeats = s.command.Repeats || s.MayReplay
	if s.Fault != nil {
		s.recordProblem(s.Fault.Error())
		return s.command
	}
	command, err := s.load()
	if err != nil {
		s.abandon()
		s.fail("%s did not start: %v", s.Tool.Label(), err)
		return s.command
	}
	s.record.Kernel = s.in.Kernel
	return command
}

func (s *session) load() (supervisor.Command, error) {
	if err := s.prepareFolder(); err != nil {
		return s.command, err
	}
	if s.in.Command == nil {
		return s.commandWith(nil)
	}
	log, err := os.OpenFile(filepath.Join(s.folder, rundir.ProfilerLog), os.O_WRONLY|os.O_CREATE|os.O_APPEND, 0o666)
	if err != nil {
		return s.command, err
	}
	defer func() { _ = log.Close() }()
	var shown []string
	if s.in.KeepsArguments {
		shown = append([]string{"--"}, redact.Command(s.command.Args)...)
	}
	s.frontEnv = s.Tool.Environ(s.in, s.command.Env)
	if s.front, err = startFrontEnd(s.in.Command, shown, s.frontEnv, log); err != nil {
		return s.command, err
	}
	supervisor.Expect(startPatience + supervisor.Patience)
	defer supervisor.Expect(0)
	select {
	case arrived := <-s.front.standBys:
		if arrived.pid == s.front.pid { // the tool has replaced itself, and has nothing left to do
			s.front.release(0)
			<-s.front.exited
			s.forget()
		}
		return s.commandWith(profiler.Passed(s.frontEnv, arrived.env))
	case status := <-s.front.exited:
		s.forget()
		return s.command, errors.New(s.describe(status))
	case <-time.After(startPatience):
		return s.command, fmt.Errorf("it did not reach the program in %v", startPatience)
	}
}

func (s *session) commandWith(passed []string) (supervisor.Command, error) {
	command := s.command
	command.Env = profiler.Load(command.Env, slices.Concat(s.in.Settings, passed))
	// A preloaded library that lacks one of its own would keep the program from starting.
	return command, profiler.CheckPreloads(command.Args[0], s.command.Env, command.Env)
}

func (s *session) forget() {
	s.front.close()
	s.front = nil
}

func (s *session) abandon() {
	if s.front != nil {
		s.front.kill()
		s.forget()
	}
}

func (s *session) describe(status syscall.WaitStatus) string {
	text := fmt.Sprintf("it exited with status %d", status.ExitStatus())
	if status.Signaled() {
		text = "it was killed by " + supervisor.SignalName(status.Signal())
	}
	if log, err := os.Open(filepath.Join(s.folder, rundir.ProfilerLog)); err == nil {
		defer func() { _ = log.Close() }()
		_, _ = log.Seek(-16<<10, io.SeekEnd) // a shorter log is read whole
		if tail, _ := io.ReadAll(log); profiler.LastWords(string(tail)) != "" {
			text += ", saying: " + profiler.LastWords(string(tail))
		}
	}
	return text
}

func (s *session) fail(format string, args ...any) {
	if s.record.Problem == "" {
		s.recordProblem(fmt.Sprintf(format, args...))
		s.warn(s.record.Problem)
	}
}

func (s *session) recordProblem(text string) {
	s.record.Problem = text
	if os.MkdirAll(s.folder, 0o777) == nil {
		// the rank's log says the same
		_ = os.WriteFile(filepath.Join(s.folder, rundir.ProfilerFailure), []byte(text+"\n"), 0o666)
	}
}
