// Package sample finds out, many times a second, where a rank's threads and child processes are.
//
// Running threads come from perf events, or else from ptrace. Blocked ones are read where they lie, through /proc.
// Python's threads are looked at by the wall clock. docs/stacks.md says what each method can and cannot see.
package sample

import (
	"fmt"
	"os"
	"runtime"
	"runtime/debug"
	"strconv"
	"time"

	"golang.org/x/sys/unix"

	"github.com/rankprof/rankprof/internal/model"
	"github.com/rankprof/rankprof/internal/rundir"
	"github.com/rankprof/rankprof/internal/sample/perf"
	"github.com/rankprof/rankprof/internal/sample/ptrace"
	"github.com/rankprof/rankprof/internal/sample/python"
	"github.com/rankprof/rankprof/internal/sample/remote"
	"github.com/rankprof/rankprof/internal/telemetry"
)

// Rates, in samples a second. The default is no divisor of 100 or 1,000, so that it does not keep step with a program's timers.
const (
	DefaultRate = 99
	MaxRate     = 1000
)

// Sampler samples one rank, in a goroutine of its own. A fault in it loses samples and nothing else.
type Sampler struct {
	period time.Duration
	log    *rundir.SampleLog
	warn   func(string)
	events *perf.Events   // nil where they are forbidden
	tracer *ptrace.Tracer // takes their place
	stop   int            // an eventfd
	done   chan struct{}

	root      int
	processes map[int]*process
	threads   map[int]*thread
	libraries map[fileID]*library
	replaced  []*os.File

	started, tickAt, surveyAt, sweptAt time.Time
	// reportsLost is set if the kernel may not have told of a new process.
	reportsLost bool
	// The clocks at the start and the end of the time that the rings are being drained of.
	drainedAt, drainAt time.Time
	drainAtMonotonic   int64

	pages  remote.Pages
	pcs    []uint64
	places []rundir.Place
	frames []python.Frame
}

// Prepare is called before the rank is started, by the goroutine that will start it. It returns nil if it cannot sample.
// What the user should know at once goes to warn, besides the log.
func Prepare(rate, ranksOnNode int, log *rundir.SampleLog, warn func(string)) *Sampler {
	s := &Sampler{
		period: time.Second / time.Duration(rate), log: log, warn: warn, done: make(chan struct{}),
		processes: map[int]*process{}, threads: map[int]*thread{}, libraries: map[fileID]*library{},
	}
	var err error
	if self, _ := os.Readlink("/proc/self"); runtime.GOARCH != "amd64" || self != strconv.Itoa(os.Getpid()) {
		s.note("stacks are not sampled: that takes x86-64, and a /proc that shows this process")
		return nil
	}
	if s.stop, err = unix.Eventfd(0, unix.EFD_CLOEXEC); err != nil {
		s.note("stacks are not sampled: %v", err)
		return nil
	}
	runtime.LockOSThread()
	if s.events, err = perf.Open(s.period, telemetry.UsableCPUs(), telemetry.Affinity(), ranksOnNode); err != nil {
		log.Begin(model.ByPtrace, int64(s.period))
		s.note("perf events are not available (%v), so running threads are sampled with ptrace, which stops each for a moment", err)
	} else {
		log.Begin(model.ByPerfEvents, int64(s.period))
	}
	return s
}

func (s *Sampler) note(format string, args ...any) {
	if text := fmt.Sprintf(format, args...); s.log.Note(text) {
		s.warn(text)
	}
}

// Start begins to sample the rank's first process, or only cleans up if pid is 0.
func (s *Sampler) Start(pid int) {
	if s == nil {
		return
	}
	go func() {
		defer close(s.done)
		defer s.survive()
		defer s.release()
		debug.SetPanicOnFault(true) // a mapped file may be cut short
		if s.root = pid; pid != 0 {
			s.run()
		}
	}()
}

func (s *Sampler) survive() {
	if fault := recover(); fault != nil {
		s.note("sampling stopped because of a fault in rankprof: %v", fault)
	}
}

func (s *Sampler) release() {
	if s.events != nil {
		s.events.Close()
	}
	if s.tracer != nil {
		s.tracer.Close()
	}
	for _, t := range s.threads {
		t.close()
	}
	for _, l := range s.libraries {
		s.retire(l)
	}
}

// Stop takes the last samples of a rank that has ended.
func (s *Sampler) Stop() {
	const patience = time.Second // a library's file system may hang
	if s == nil {
		return
	}
	_, _ = unix.Write(s.stop, []byte{1, 0, 0, 0, 0, 0, 0, 0})
	select {
	case <-s.done:
		_ = unix.Close(s.stop)
	case <-time.After(patience):
	}
}

func (s *Sampler) run() {
	if s.events == nil {
		runtime.LockOSThread() // for good: when the thread ends, the kernel lets go of whatever it still traces
		s.tracer = ptrace.New(s.root)
	}
	s.started = time.Now()
	s.tickAt, s.drainAt, s.sweptAt, s.surveyAt = s.started, s.started, s.started, s.started.Add(firstPause)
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
	}
	s.drain()
}

// wait returns false once the rank has ended.
func (s *Sampler) wait() bool {
	timeout, watched := time.Until(s.surveyAt), []unix.PollFd{{Fd: int32(s.stop), Events: unix.POLLIN}}
	if s.events != nil {
		// Waking costs more than the work, so a survey waits for the next drain. The first drains come sooner, to find Python.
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
	_, _ = unix.Ppoll(watched, new(unix.NsecToTimespec(max(0, int64(timeout)))), nil) // an early return does no harm
	if !ticking {
		s.tickAt = time.Now().Add(-s.period) // one tick, which sees whether an interpreter has started
	}
	return watched[0].Revents == 0
}

func (s *Sampler) drain() {
	if s.events != nil {
		s.drainedAt, s.drainAt, s.drainAtMonotonic = s.drainAt, time.Now(), monotonicNS()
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
