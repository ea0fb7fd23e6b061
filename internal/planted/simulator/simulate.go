package simulator

import (
	"fmt"
	"iter"
	"slices"

	"github.com/rankprof/rankprof/internal/trace"
)

// Each thread is a coroutine with its own clock, which runs until it needs a request that is not complete. A request's
// end follows from the times at which it and its partners were posted, so the order in which threads run changes
// nothing. The exception is a receive from any sender. It is matched only when no thread can run: every message still
// to come then follows from that match, and so is later. Transfers go on while a rank computes.

// callNS is what a call takes that has nothing to wait for.
const callNS = 400

// Outcome is a program's course.
type Outcome struct {
	// WallNS runs from the first rank's start to the last one's end.
	WallNS int64
	// LifeNS is each rank's time, and MPINS and FileNS are its main thread's in MPI and in I/O.
	LifeNS, MPINS, FileNS []int64

	program *Program
	threads [][]*thread // by rank, the main one first
}

type simulation struct {
	*Outcome
	ready    []*thread
	channels map[channelKey]*channel
	meetings map[meetingKey]*meeting
	// fromAny are the receives that any sender can match, while they are open.
	fromAny []*request
	stops   []func()
}

type thread struct {
	*simulation
	rank     int
	now      int64
	pieces   []piece
	pending  []*request
	entered  map[int]int64 // collectives, by communicator
	finished request
	resume   func() (struct{}, bool)
	suspend  func(struct{}) bool
}

// A piece is an Op as it went.
type piece struct {
	trace.Interval
	op       *Op
	sequence int64
	// posted are the requests that it began, and completed those that it ended.
	posted, completed []*request
}

// A request is one rank's side of a message or of a collective.
type request struct {
	op            *Op
	rank          int
	postedNS      int64
	doneNS        int64
	isDone        bool
	isReceive     bool
	peer          int // as a rank of the communicator
	task          int // what a message says
	sequence      int64
	waitingThread *thread
}

// Simulate carries out a program. It fails if that hangs.
func Simulate(program *Program) (*Outcome, error) {
	size := len(program.Ranks)
	s := &simulation{
		Outcome: &Outcome{
			LifeNS: make([]int64, size), MPINS: make([]int64, size), FileNS: make([]int64, size),
			program: program, threads: make([][]*thread, size),
		},
		channels: map[channelKey]*channel{}, meetings: map[meetingKey]*meeting{},
	}
	for rank, ops := range program.Ranks {
		s.start(rank, program.StartNS[rank], ops)
	}
	for len(s.ready) > 0 || s.matchEarliestFromAny() {
		if last := len(s.ready) - 1; last >= 0 {
			next := s.ready[last]
			s.ready = s.ready[:last]
			next.resume()
		}
	}
	err := s.sumUp()
	for _, stop := range s.stops {
		stop()
	}
	return s.Outcome, err
}

func (s *simulation) sumUp() error {
	firstNS := slices.Min(s.program.StartNS)
	for rank, threads := range s.threads {
		main := threads[0]
		if !main.finished.isDone {
			return fmt.Errorf("rank %d hangs after %d operations", rank, len(main.pieces))
		}
		s.WallNS = max(s.WallNS, main.now-firstNS)
		s.LifeNS[rank] = main.now - s.program.StartNS[rank]
		for _, p := range main.pieces {
			if class := calls[p.op.Kind].class; class.IsMPI() {
				s.MPINS[rank] += p.DurationNS()
			} else if class == trace.ClassFile {
				s.FileNS[rank] += p.DurationNS()
			}
		}
	}
	return nil
}

func (s *simulation) start(rank int, nowNS int64, ops []Op) {
	t := &thread{simulation: s, rank: rank, now: nowNS, entered: map[int]int64{}, pieces: make([]piece, 0, len(ops))}
	resume, stop := iter.Pull(func(suspend func(struct{}) bool) {
		t.suspend = suspend
		t.doAll(ops)
		s.complete(&t.finished, t.now)
	})
	t.resume = resume
	s.stops = append(s.stops, stop)
	s.threads[rank] = append(s.threads[rank], t)
	s.ready = append(s.ready, t)
}

func (s *simulation) complete(r *request, atNS int64) {
	r.doneNS = atNS
	r.isDone = true
	if r.waitingThread != nil {
		s.ready = append(s.ready, r.waitingThread)
	}
}

func (t *thread) await(requests []*request) {
	for _, r := range requests {
		if !r.isDone {
			r.waitingThread = t
			t.suspend(struct{}{})
		}
		t.now = max(t.now, r.doneNS)
	}
}

func (t *thread) doAll(ops []Op) {
	for i := range ops {
		switch op := &ops[i]; op.Kind {
		case Deal:
			t.deal(op)
		case Ask:
			t.ask(op)
		case Listen:
			receive := *op
			receive.Kind = Recv
			t.start(t.rank, t.now, []Op{receive})
		default:
			t.do(op, 0)
		}
	}
}

// do carries out an Op that is one piece. A message that it sends names a task.
func (t *thread) do(op *Op, task int) piece {
	p := piece{Interval: trace.Interval{StartNS: t.now}, op: op, sequence: trace.None}
	switch op.Kind {
	case Compute:
		t.now += t.onCore(op.NS)
	case Region:
		t.now += t.onCore(slices.Max(op.ThreadNS))
	case Sleep, Write, Read:
		t.now += op.NS
	case Join:
		t.await([]*request{&t.threads[t.rank][1].finished})
	case Send, Isend:
		p.posted = t.send(op, task)
	case Recv, Irecv:
		p.posted = t.receive(op, op.Peer)
	case Sendrecv:
		p.posted = append(t.receive(op, op.From), t.send(op, task)...)
	case Waitall:
		p.completed = t.pending
		t.pending = nil
	default:
		p.posted = []*request{t.enter(op)}
		p.sequence = p.posted[0].sequence
	}
	if op.Kind == Isend || op.Kind == Irecv || op.Kind == Iallreduce {
		t.pending = append(t.pending, p.posted...)
	} else if p.posted != nil {
		p.completed = p.posted
	}
	t.await(p.completed)
	t.now = max(t.now, p.StartNS+callNS)
	p.EndNS = t.now
	t.pieces = append(t.pieces, p)
	// The program takes a moment to get to its next statement.
	t.now += callNS / 2
	return p
}

// onCore is how long some computing takes on a core that may be shared.
func (t *thread) onCore(ns int64) int64 { return int64(float64(ns) / (1 - t.program.Taken[t.rank])) }

// The tags of a request for a task, and of its answer.
const askTag, answerTag = 70, 71

func (op *Op) message(kind Kind, peer, tag int) *Op {
	return &Op{Kind: kind, Function: op.Function, Caller: op.Caller, Comm: op.Comm, Bytes: op.Bytes, Peer: peer, Tag: tag}
}

func (t *thread) deal(op *Op) {
	receive := op.message(Recv, Anyone, askTag)
	prepare := &Op{Kind: Compute, Function: op.Function, Caller: op.Caller, NS: op.NS}
	for i := range op.TaskCount + len(t.program.Comms[op.Comm]) - 1 {
		worker := t.do(receive, 0).completed[0].peer
		task := Nobody
		if i < op.TaskCount {
			task = op.FirstTask + i
			t.do(prepare, 0)
		}
		t.do(op.message(Send, worker, answerTag), task)
	}
}

func (t *thread) ask(op *Op) {
	send := op.message(Send, 0, askTag)
	receive := op.message(Recv, 0, answerTag)
	for {
		t.do(send, 0)
		answer := t.do(receive, 0).completed[0]
		if !answer.isDone || answer.task == Nobody {
			return
		}
		t.do(&t.program.Tasks[answer.task], 0)
	}
}
