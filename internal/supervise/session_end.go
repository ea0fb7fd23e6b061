package supervise

import (
	"errors"
	"time"

	"github.com/rankprof/rankprof/internal/profiler"
)

// finish lets the profiler end. The result differs from the program's first ending only after a replay.
func (s *session) finish(ending Ending) Ending {
	var deadline time.Time
	if s.front != nil {
		s.front.release(s.statusForTool(ending))
	}
	for tick := time.Tick(100 * time.Millisecond); s.front != nil; {
		select {
		case arrived := <-s.front.standBys:
			ending = s.replay(arrived, ending)
		case status := <-s.front.exited:
			if s.forget(); status != 0 && s.record.Problem == "" && (!s.MayReplay || !ending.Failed()) {
				s.fail("%s failed after the program had ended: %s", s.Tool.Label(), s.describe(status))
			}
		case now := <-tick:
			if _, interrupted := Interrupted(); deadline.IsZero() && (interrupted || ending.Failed()) {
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

// statusForTool hides a failure, after which a tool might not convert its files, unless it would go on to a replay.
func (s *session) statusForTool(ending Ending) byte {
	if s.MayReplay && ending.Failed() {
		return 1
	}
	return 0
}

func (s *session) replay(arrived standBy, last Ending) Ending {
	command, err := s.commandWith(profiler.Passed(s.frontEnv, arrived.env))
	interruption, interrupted := Interrupted()
	switch err = errors.Join(err, command.Input.Err()); {
	case !s.MayReplay:
		s.fail("%s asked to run the program again, which would break the job; only its first pass is recorded", s.Tool.Label())
	case last.Failed():
	case interrupted:
		last.Dismiss()
		last = interruption
	case err != nil:
		s.fail("%s could not finish its passes: %v", s.Tool.Label(), err)
	default:
		last.Dismiss()
		child, ending := Start(command)
		if child != nil {
			ending = child.Wait()
		}
		if s.front.release(s.statusForTool(ending)); ending.Failed() {
			s.fail("the program failed when %s ran it again, so passes are missing", s.Tool.Label())
		}
		return ending
	}
	s.front.release(1)
	return last
}
