package simulator

import (
	"slices"
	"strings"

	"github.com/rankprof/rankprof/internal/trace"
)

const (
	samplePeriodNS = 10_000_000
	libc           = "/usr/lib64/libc.so.6"
	libm           = "/usr/lib64/libm.so.6"
	libmpi         = "/usr/lib64/libmpi.so.12"
	libgomp        = "/usr/lib64/libgomp.so.1"
)

// strideAt is how many periods a sample stands for. As with the real sampler, they thin out as a rank ages.
func strideAt(ageNS int64) int64 {
	switch {
	case ageNS < 3e9:
		return 1
	case ageNS < 10e9:
		return 4
	case ageNS < 60e9:
		return 8
	default:
		return 24
	}
}

type frameKey struct {
	function, library string
	line              int
}

func (r *recorder) frame(function, library string, line int) *trace.Frame {
	key := frameKey{function, library, line}
	if r.frames[key] == nil {
		r.frames[key] = &trace.Frame{Function: function, Library: library, Line: line, Address: uint64(0x1000 + 16*line)}
		if line > 0 {
			r.frames[key].File = "/home/user/src/app.c"
		}
	}
	return r.frames[key]
}

// resting is what a thread of an OpenMP team does between regions.
const resting Kind = "resting"

// A posture is all that decides a sample's stack.
type posture struct {
	kind             Kind
	function, caller string
	isHelper         bool
	// isAside is set in a library that computing calls, and at the barrier that ends a region.
	isAside bool
}

// stackOf has the frames that an unwinder finds with glibc, MPICH and libgomp.
func (r *recorder) stackOf(at posture) *trace.Stack {
	in := func(library string, functions ...string) (frames []*trace.Frame) {
		for _, function := range functions {
			frames = append(frames, r.frame(function, library, 0))
		}
		return frames
	}
	var inner []*trace.Frame
	switch at.kind {
	case Compute:
		if at.isAside {
			inner = in(libm, "exp")
		}
	case Sleep:
		inner = in(libc, "clock_nanosleep", "nanosleep")
	case Join:
		inner = in(libc, "__futex_abstimed_wait_common", "pthread_join")
	case Read, Write:
		inner = in(libc, string(at.kind))
	case resting:
		return &trace.Stack{
			Frames: append(in(libgomp, "gomp_barrier_wait_end", "gomp_thread_start"), in(libc, "start_thread")...),
		}
	case Region:
		inner = in(libgomp, "gomp_team_barrier_wait_end")
		if !at.isAside {
			inner = []*trace.Frame{r.frame(at.function, executable, 5)}
		}
		if at.isHelper {
			return &trace.Stack{Frames: slices.Concat(inner, in(libgomp, "gomp_thread_start"), in(libc, "start_thread"))}
		}
		inner = append(inner, in(libgomp, "GOMP_parallel")...)
	case Init, Finalize:
		inner = append(in(libc, "poll"), in(libmpi, "PMI_Barrier", string(at.kind))...)
	default:
		inner = in(libmpi, "MPIDI_progress_test", "MPIR_Wait_state", string(at.kind))
	}
	frames := append(inner, r.site(&Op{Function: at.function, Kind: at.kind}))
	if at.isHelper {
		return &trace.Stack{Frames: append(frames, in(libc, "start_thread")...)}
	}
	if at.caller != "" {
		frames = append(frames, r.frame(at.caller, executable, 7))
	}
	if at.function != "main" {
		frames = append(frames, r.frame("main", executable, 3))
	}
	return &trace.Stack{Frames: slices.Concat(frames, in(libc, "__libc_start_main"), in(executable, "_start"))}
}

// A sampler looks at one rank's threads by the wall clock.
type sampler struct {
	*recorder
	stacks  map[posture]*trace.Stack
	samples []trace.Sample
}

func (r *recorder) addStacks() {
	s := &sampler{recorder: r, stacks: map[posture]*trace.Stack{}}
	stacks := &trace.Stacks{Method: trace.ByPerfEvents, PeriodNS: samplePeriodNS}
	pid := 4000 + r.rank.Rank*100
	add := func(t *thread, member int) {
		index := len(stacks.Threads)
		described := trace.SampledThread{PID: pid, TID: pid + index, Name: "app", Ended: t != r.own[0]}
		before := len(s.samples)
		s.follow(t, index, member)
		for _, last := range s.samples[before:] {
			if strings.HasPrefix(last.Stack.Frames[0].Function, "MPI") {
				described.MPISamples += last.Count
			}
			described.Latest = last.Stack
			described.Blocked = last.Blocked
			described.SinceNS = last.UnixNS
		}
		stacks.Threads = append(stacks.Threads, described)
	}
	for _, t := range r.own {
		add(t, 0)
	}
	for member := 1; member < r.program.CoresPerRank; member++ {
		add(r.own[0], member)
	}
	var periods, squares int64
	for _, sample := range s.samples {
		periods += sample.Count
		squares += sample.Count * sample.Count
	}
	if squares > periods {
		stacks.MeanPeriodNS = samplePeriodNS * squares / periods
	}
	stacks.Samples = func(visit func(*trace.Sample)) error {
		for _, sample := range s.samples {
			visit(&sample)
		}
		return nil
	}
	r.rank.Stacks = stacks
}

// follow samples a thread or, with a member above 0, that member of its OpenMP team.
func (s *sampler) follow(t *thread, index, member int) {
	chance := func(keys ...int) float64 { return Chance(s.program.Seed+uint64(s.rank.Rank)<<32, keys...) }
	next := 0
	for look, dueNS := 0, s.life.StartNS; dueNS < s.life.EndNS; look++ {
		stride := strideAt(dueNS - s.life.StartNS)
		startNS := dueNS
		atNS := startNS + int64(chance(index, look)*float64(stride*samplePeriodNS))
		dueNS += stride * samplePeriodNS
		for next < len(t.pieces) && t.pieces[next].EndNS <= atNS {
			next++
		}
		if next == len(t.pieces) {
			return
		}
		p := &t.pieces[next]
		if atNS < t.pieces[0].StartNS {
			continue
		} else if member > 0 && member >= len(p.op.ThreadNS) {
			p = &piece{op: &Op{Kind: resting}}
		}
		at := posture{kind: p.op.Kind, function: p.op.Function, caller: p.op.Caller, isHelper: index > 0}
		switch p.op.Kind {
		case Region:
			done := float64(atNS-p.StartNS) / float64(p.DurationNS())
			at.isAside = done*float64(slices.Max(p.op.ThreadNS)) > float64(p.op.ThreadNS[member])
		case Compute:
			at.isAside = chance(index, look, 1) < 0.2*float64(len(p.op.Function)%4)
		default:
		}
		if s.stacks[at] == nil {
			s.stacks[at] = s.stackOf(at)
		}
		sample := trace.Sample{UnixNS: s.unixNS(startNS), Count: stride, Thread: index, Stack: s.stacks[at]}
		sample.Blocked = chance(index, look, 2) >= coresWanted(p.op)
		sample.Queued = !sample.Blocked && chance(index, look, 3) < s.program.Taken[s.rank.Rank]
		s.samples = append(s.samples, sample)
	}
}
