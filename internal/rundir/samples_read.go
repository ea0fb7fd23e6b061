package rundir

import (
	"bytes"
	"slices"

	"github.com/rankprof/rankprof/internal/trace"
)

// Names gives addresses their functions.
type Names interface {
	// Want announces the addresses for which Frames will be asked.
	Want(library trace.Library, addresses []uint64)
	// Frames has at least one frame, the innermost first.
	Frames(library trace.Library, address uint64) []*trace.Frame
	// Notes says which of the libraries have no names, and why.
	Notes(libraries []trace.Library) []string
}

// sampled is what ReadLog keeps of a rank's samples.
type sampled struct {
	decoder   *decoder
	addresses map[trace.Library][]uint64
	latest    []byte // the newest latestBlock
	latestNS  uint64
}

func (s *sampled) want(place Place) {
	if place.Home.Function != "" {
		return
	}
	list := s.addresses[place.Home.Library]
	if len(list) == cap(list) {
		// An address recurs with each chain of callers, and in each generation.
		list = distinct(list)
		list = slices.Grow(list, len(list))
	}
	s.addresses[place.Home.Library] = append(list, place.Offset)
}

func distinct(list []uint64) []uint64 {
	slices.Sort(list)
	return slices.Compact(list)
}

func (s *sampled) absorb(kind blockKind, payload []byte) bool {
	if s.decoder == nil {
		s.decoder = newDecoder()
		s.addresses = map[trace.Library][]uint64{}
		s.decoder.onPlace = s.want
	}
	if kind == samplesBlock {
		return s.decoder.decode(payload)
	}
	n := &numbers{rest: payload}
	if elapsedNS := n.next(); !n.bad && elapsedNS >= s.latestNS {
		s.latest = bytes.Clone(n.rest)
		s.latestNS = elapsedNS
	}
	return !n.bad
}

// applyLatest takes the threads' stacks from the reserve, if it has them. What the log says is then out of date.
func (s *sampled) applyLatest() {
	if s.latest == nil {
		return
	}
	for _, t := range s.decoder.threads {
		t.latest = nil
	}
	s.decoder.nodes = nil
	s.decoder.decode(s.latest)
	s.latest = nil
}

// Stacks tells names what the rank's samples need. The result is called once names has looked them up,
// and gives nil if the rank was not sampled. It does not keep the Log alive.
func (l *Log) Stacks(names Names) func() *trace.Stacks {
	d := l.sampled.decoder
	if d == nil {
		return func() *trace.Stacks { return nil }
	}
	var libraries []trace.Library
	for library, addresses := range l.sampled.addresses {
		names.Want(library, slices.Clone(addresses))
		libraries = append(libraries, library)
	}
	source := &sampleSource{file: l.file, spans: slices.Clone(l.index.samples), names: names, endNS: int64(l.state.UnixNS)}
	stacks := &trace.Stacks{
		Method: d.method, PeriodNS: d.periodNS, Lost: d.lost, Thinning: l.facts.Thinning, Notes: slices.Clone(d.notes),
		Samples: source.read,
	}
	var latest []*node
	for _, t := range d.threads {
		source.threads = append(source.threads, t.index)
		stacks.Threads = append(stacks.Threads, t.SampledThread)
		latest = append(latest, t.latest)
	}
	return func() *trace.Stacks {
		stacks.Notes = append(stacks.Notes, names.Notes(libraries)...)
		frames := framer{names: names, python: map[Place]*trace.Frame{}}
		for i, at := range latest {
			if at != nil {
				at.stack = nil // an earlier look at a running rank had other names
				stacks.Threads[i].Latest = frames.stackOf(at)
			}
		}
		return stacks
	}
}

// A sampleSource reads a rank's samples again.
type sampleSource struct {
	file    *logFile
	spans   spans
	names   Names
	endNS   int64
	threads []uint64 // the log's index of each of Stacks.Threads
}

func (s *sampleSource) read(visit func(*trace.Sample)) error {
	positions := map[uint64]int{}
	for position, index := range s.threads {
		positions[index] = position
	}
	d := newDecoder()
	frames := framer{names: s.names, python: map[Place]*trace.Frame{}}
	var sample trace.Sample
	d.onSample = func(t *decodedThread, unixNS, count int64) {
		// A running rank may have got further threads since its log was first read.
		if position, known := positions[t.index]; known {
			sample = trace.Sample{
				UnixNS: unixNS, Count: count, Thread: position, Stack: frames.stackOf(t.latest), Blocked: t.Blocked,
				Queued: t.queued,
			}
			visit(&sample)
		}
	}
	err := s.file.scanAnyEdition(s.spans, func(b block) {
		if b.kind == samplesBlock {
			d.decode(b.payload) // ReadLog has counted the malformed ones
		}
	})
	for _, t := range d.threads {
		d.wake(t, s.endNS)
	}
	return err
}

type framer struct {
	names  Names
	python map[Place]*trace.Frame
}

func (f framer) stackOf(innermost *node) *trace.Stack {
	if innermost.stack != nil {
		return innermost.stack
	}
	stack := &trace.Stack{Cut: innermost.cut, Frames: make([]*trace.Frame, 0, innermost.depth)}
	for n := innermost; n.Home != nil; n = n.parent {
		if n.Home.Function == "" {
			stack.Frames = append(stack.Frames, f.names.Frames(n.Home.Library, n.Offset)...)
			continue
		}
		if f.python[n.Place] == nil {
			f.python[n.Place] = &trace.Frame{
				Function: n.Home.Function, File: n.Home.Path, Line: int(int32(n.Offset)), Python: true,
			}
		}
		stack.Frames = append(stack.Frames, f.python[n.Place])
	}
	innermost.stack = stack
	return stack
}
