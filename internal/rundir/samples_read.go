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

func (s *sampled) absorb(kind blockKind, payload []byte) bool {
	if s.decoder == nil {
		s.decoder = newDecoder()
		s.addresses = map[trace.Library][]uint64{}
		s.decoder.onPlace = func(place Place) {
			if place.Home.Function == "" {
				s.addresses[place.Home.Library] = append(s.addresses[place.Home.Library], place.Offset)
			}
		}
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

// Stacks tells names what the rank's samples need. The result is called once names has looked them up,
// and gives nil if the rank was not sampled.
func (l *Log) Stacks(names Names) func() *trace.Stacks {
	d := l.sampled.decoder
	path := l.Path
	if d == nil {
		return func() *trace.Stacks { return nil }
	}
	logged := len(d.threads)
	if l.sampled.latest != nil {
		// What the log says of a thread is out of date.
		for _, t := range d.threads {
			t.latest = nil
		}
		d.nodes = nil
		d.decode(l.sampled.latest)
	}
	var libraries []trace.Library
	for library, addresses := range l.sampled.addresses {
		names.Want(library, addresses)
		libraries = append(libraries, library)
	}
	d.homes = nil
	d.nodes = nil
	d.onPlace = nil
	l.sampled = sampled{}
	return func() *trace.Stacks {
		stacks := &trace.Stacks{
			Method: d.method, PeriodNS: d.periodNS, Lost: d.lost, Notes: slices.Concat(d.notes, names.Notes(libraries)),
		}
		frames := framer{names: names, python: map[Place]*trace.Frame{}}
		for _, t := range d.threads {
			if t.latest != nil {
				t.Latest = frames.stackOf(t.latest)
			}
			stacks.Threads = append(stacks.Threads, t.SampledThread)
		}
		stacks.Looks = func(visit func(*trace.Sample)) error { return readSamples(path, names, logged, 0, visit) }
		stacks.Samples = func(visit func(*trace.Sample)) error { return readSamples(path, names, logged, 1, visit) }
		return stacks
	}
}

func readSamples(path string, names Names, threads int, leastCount int64, visit func(*trace.Sample)) error {
	d := newDecoder()
	frames := framer{names: names, python: map[Place]*trace.Frame{}}
	var sample trace.Sample
	d.onSample = func(t *decodedThread, unixNS, count int64) {
		// A running rank may have got further threads since its log was first read.
		if t.position < threads && count >= leastCount {
			sample = trace.Sample{
				UnixNS: unixNS, Count: count, Thread: t.position, Stack: frames.stackOf(t.latest), Blocked: t.Blocked,
			}
			visit(&sample)
		}
	}
	_, err := scanFile(path, func(kind blockKind, payload []byte) {
		if kind == samplesBlock {
			d.decode(payload)
		}
	})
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
