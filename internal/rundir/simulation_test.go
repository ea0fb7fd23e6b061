package rundir

import (
	"cmp"
	"math/rand/v2"
	"slices"

	"github.com/rankprof/rankprof/internal/model"
	"github.com/rankprof/rankprof/internal/rundir/eventcode"
	"github.com/rankprof/rankprof/internal/trace"
)

const (
	simAllreduce = iota
	simIrecv
	simWait
	simLaunch
)

var simNames = []Name{
	{ID: simAllreduce, Text: "MPI_Allreduce", Class: trace.ClassSynchronising, HasBytes: true},
	{ID: simIrecv, Text: "MPI_Irecv", Class: trace.ClassPointToPoint},
	{ID: simWait, Text: "MPI_Wait", Class: trace.ClassCompletion},
	{ID: simLaunch, Text: "hipLaunchKernel", Class: trace.ClassHIP},
}

// A simulation plays a rank's recorder, and remembers the truth. A tick is a nanosecond since the start.
// Thread 0 makes MPI calls, and the others HIP calls.
type simulation struct {
	*Writer
	random      *rand.Rand
	startNS     int64
	now         uint64
	threads     []simThread
	totals      map[totalKey]Total
	losses      []string
	truth       []simCall
	isForgetful bool // truth stays empty
	isDropping  bool // thread 0's ring is full
	comm        uint64
}

type simThread struct {
	data      []byte
	base, end uint64
	calls     uint64
	isCrowded bool
	postedNS  int64
}

// A simCall is as much of a record as tells it from all others.
type simCall struct {
	endNS    int64
	track    trace.TrackID
	name     trace.NameID
	postedNS int64 // of the request that it completes
}

func simulate(dir string, rank int, limit int64, threads int, startNS int64) *simulation {
	s := &simulation{
		random: rand.New(rand.NewPCG(1, uint64(rank))), startNS: startNS, threads: make([]simThread, threads),
		totals: map[totalKey]Total{}, comm: 1,
	}
	s.Writer = must(Create(dir, Header{Key: "k", Rank: rank}, limit, func(id trace.NameID) Name { return simNames[id] },
		func(loss string) { s.losses = append(s.losses, loss) }))
	s.Now = func() Anchor { return s.state().Anchor }
	s.AddComm(1, trace.Comm{ID: 1, Size: 2, Rank: rank})
	return s
}

// run makes calls for a while, and flushes.
func (s *simulation) run(ns uint64, calls int) {
	start := s.now
	for i := range uint64(calls) {
		step := ns / uint64(calls)
		s.now = start + (i+1)*step
		s.call(s.random.IntN(len(s.threads)), start+i*step, 1+s.random.Uint64N(step/2))
	}
	s.now = start + ns
	for thread := range s.threads {
		s.drain(thread)
	}
	s.Flush(Facts{Probed: true}, s.state())
}

func (s *simulation) call(thread int, start, duration uint64) {
	t := &s.threads[thread]
	event := eventcode.Event{Name: simLaunch, Start: start, Duration: duration}
	call := simCall{endNS: s.startNS + int64(start+duration), track: trace.TrackID(thread)}
	// Every 50th call completes the receive that was posted 40 calls before.
	switch {
	case thread > 0:
	case t.calls%50 == 0:
		event = eventcode.Event{
			Name: simIrecv, Start: start, Duration: duration, Flags: eventcode.HasComm | eventcode.HasPeer, Comm: s.comm,
		}
		t.postedNS = s.startNS + int64(start)
	case t.calls%50 == 40:
		event.Name = simWait
		call.postedNS = t.postedNS
	default:
		event.Name = simAllreduce
		event.Flags = eventcode.HasBytes | eventcode.HasComm | eventcode.HasSequence
		event.Bytes = 8
		event.Comm = s.comm
		event.Sequence = t.calls
	}
	call.name = trace.NameID(event.Name)
	key := totalKey{thread: thread, name: call.name}
	total := s.totals[key]
	s.totals[key] = Total{
		Thread: thread, Name: call.name, Calls: total.Calls + 1, Ticks: total.Ticks + duration,
		Bytes: total.Bytes + event.Bytes,
	}
	if !s.isForgetful {
		s.truth = append(s.truth, call)
	}
	if s.isDropping && thread == 0 {
		return
	}
	if event.Name == simWait {
		part := eventcode.Event{Flags: eventcode.IsPart, Name: uint64(trace.Received) + 40*eventcode.PartKinds, Start: t.end}
		t.data = eventcode.Append(t.data, t.end, part)
	}
	t.data = eventcode.Append(t.data, t.end, event)
	t.end = start + duration
	t.calls++
	if len(t.data) > 60<<10 {
		s.drain(thread)
	}
}

func (s *simulation) drain(thread int) {
	if t := &s.threads[thread]; len(t.data) > 0 {
		batch, end := eventcode.Measure(thread, t.base, t.data)
		batch.MayHaveHoles = t.isCrowded
		t.isCrowded = false
		s.AddEvents(batch)
		t.base = end
		t.data = t.data[:0]
	}
}

func (s *simulation) state() State {
	state := State{Anchor: Anchor{Ticks: s.now, UnixNS: uint64(s.startNS) + s.now, ElapsedTicks: s.now, ElapsedNS: s.now}}
	for _, total := range s.totals {
		state.Totals = append(state.Totals, total)
	}
	slices.SortFunc(state.Totals, compareTotals)
	return state
}

func (s *simulation) exit() { s.Close(Facts{Probed: true, Exit: &model.Exit{}}, s.state()) }

func (s *simulation) truthIn(window trace.Interval, kinds trace.KindSet) (calls []simCall) {
	for _, call := range s.truth {
		if window.Has(call.endNS) && kinds.Has(simNames[call.name].Class.Kind()) {
			calls = append(calls, call)
		}
	}
	return calls
}

// callsIn scans a source, and puts the calls in the order of the truth.
func callsIn(source trace.Source, window trace.Interval, kinds trace.KindSet) (calls []simCall, err error) {
	query := trace.Query{Kinds: kinds, Window: window, Requests: true}
	err = source.Scan(query, func(r *trace.Record, requests []trace.RequestEvent) {
		call := simCall{endNS: r.EndNS, track: r.Track, name: r.Name}
		for _, request := range requests {
			if request.Kind == trace.Received {
				call.postedNS = request.PostedNS
			}
		}
		calls = append(calls, call)
	})
	slices.SortFunc(calls, func(a, b simCall) int { return cmp.Compare(a.endNS, b.endNS) })
	return calls, err
}
