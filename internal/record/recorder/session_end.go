package recorder

import (
	"errors"
	"syscall"
	"time"

	"github.com/rankprof/rankprof/internal/record/profiler"
	"github.com/rankprof/rankprof/internal/record/supervisor"
)

// finish lets the profiler end. The result differs from the program's first ending only after a replay.
func (s *session) finish(ending supervisor.Ending) supervisor.Ending {
	var deadline time.Time
	if s.front != nil {
		s.front.release(s.statusForTool(ending))
	}
	for tick := time.Tick(time.Second); s.front != nil; {
		select {
		case arrived := <-s.front.standBys:
			ending = s.replay(arrived, ending)
		case status := <-s.front.exited:
			s.forget()
			if status != 0 && s.record.Problem == "" && (!s.MayReplay || !ending.Failed()) {
				s.fail("%s failed after the program had ended: %s", s.Tool.Label(), s.describe(status))
			}
		case now := <-tick:
			s.showProgress()
			if _, interrupted := supervisor.Interrupted(); deadline.IsZero() && (interrupted || ending.Failed()) {
				deadline = now.Add(stopPatience)
			} else if !deadline.IsZero() && now.After(deadline) {
				s.abandon()
				s.fail("%s was stopped before it had converted its files, since the job was ending", s.Tool.Label())
			}
		}
	}
	s.tidy()
	return ending
}

// showProgress keeps the job waiting for a conversion that takes long, but only while the folder answers.
func (s *session) showProgress() {
	var system syscall.Statfs_t
	_ = syscall.Statfs(s.folder, &system) // this asks the server, where a file's status may come from a cache
	supervisor.Expect(0)
}

// statusForTool hides a failure, after which a tool might not convert its files, unless it would go on to a replay.
func (s *session) statusForTool(ending supervisor.Ending) byte {
	if s.MayReplay && ending.Failed() {
		return 1
	}
	return 0
}

func (s *session) replay(arrived standBy, last supervisor.Ending) supervisor.Ending {
	command, err := s.commandWith(profiler.Passed(s.frontEnv, arrived.env))
	interruption, interrupted := supervisor.Interrupted()
	if err == nil && last.InputProblem != "" {
		err = errors.New(last.InputProblem)
	}
	switch {
	case !s.MayReplay:
		s.fail("%s asked to run the program again, which would break the job; only its first pass is recorded",
			s.Tool.Label())
	case last.Failed():
	case interrupted:
		last = interruption
	case err != nil:
		s.fail("%s could not finish its passes: %v", s.Tool.Label(), err)
	default:
		ending := supervisor.Start(command).Wait()
		s.front.release(s.statusForTool(ending))
		if ending.Failed() {
			s.fail("the program failed when %s ran it again, so passes are missing", s.Tool.Label())
		}
		return ending
	}
	s.front.release(1)
	return last
}
