package sample

import (
	"runtime"
	"time"

	"golang.org/x/sys/unix"

	"github.com/rankprof/rankprof/internal/record/sample/ptrace"
)

func (s *Sampler) run() {
	if s.stopsThreads {
		runtime.LockOSThread() // for good: when the thread ends, the kernel lets go of whatever it still traces
		s.tracer = ptrace.New()
	}
	s.started = time.Now()
	s.tickAt, s.drainAt, s.sweptAt, s.surveyAt = s.started, s.started, s.started, s.started.Add(firstPause)
	s.namedAt = s.started
	s.threadOf(s.root, s.root)
	for s.wait() {
		s.drain()
		if now := time.Now(); !now.Before(s.surveyAt) {
			s.survey(now)
		}
		for _, p := range s.processes {
			s.findPython(p)
		}
		if ticks := time.Since(s.tickAt) / s.period; ticks > 0 {
			s.tickAt = s.tickAt.Add(ticks * s.period)
			s.tick(int64(ticks))
		}
		s.keepDueNames(time.Now())
	}
	s.drain()
}

// wait returns false once the rank has ended.
func (s *Sampler) wait() bool {
	timeout := time.Until(s.surveyAt)
	watched := []unix.PollFd{{Fd: int32(s.stop), Events: unix.POLLIN}}
	if s.events != nil {
		// Waking costs more than the work, so a survey waits for the next drain. The first drains come sooner, to find
		// Python.
		timeout = min(s.events.Patience(), surveyInterval, max(firstPause, 2*time.Since(s.started)))
	}
	if s.tracer != nil && s.tracer.Serve() {
		timeout = min(timeout, time.Millisecond)
	}
	ticking := s.tracer != nil
	for _, p := range s.processes {
		ticking = ticking || p.python != nil && p.python.started
		for _, t := range p.inPython {
			if s.events != nil && t.awaitsSample {
				watched = append(watched, unix.PollFd{Fd: int32(s.events.Descriptor(t.cpu)), Events: unix.POLLIN})
			}
		}
	}
	if ticking {
		timeout = min(timeout, time.Until(s.tickAt.Add(s.period)))
	}
	// A blocking call keeps the recorder's one processor for up to 20 ms, so the other goroutines go first.
	runtime.Gosched()
	_, _ = unix.Ppoll(watched, new(unix.NsecToTimespec(max(0, int64(timeout)))), nil) // an early return does no harm
	if !ticking {
		s.tickAt = time.Now().Add(-s.period) // one tick, which sees whether an interpreter has started
	}
	return watched[0].Revents == 0
}

func (s *Sampler) drain() {
	if s.events != nil {
		s.drainedAt = s.drainAt
		s.drainAt = time.Now()
		s.drainAtMonotonic = monotonicNS()
		s.events.Drain(receiver{s})
	}
}

func monotonicNS() int64 {
	var now unix.Timespec
	_ = unix.ClockGettime(unix.CLOCK_MONOTONIC, &now) // cannot fail
	return now.Nano()
}

// tick stands for some periods of the wall clock, which is one unless the sampler is late.
func (s *Sampler) tick(periods int64) {
	for _, p := range s.processes {
		if p.python != nil {
			s.samplePython(p, periods)
		}
	}
	if s.tracer != nil {
		s.sampleByStopping(periods)
	}
}
