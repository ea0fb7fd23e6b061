package rundir

import (
	"github.com/rankprof/rankprof/internal/rundir/eventcode"
	"github.com/rankprof/rankprof/internal/trace"
)

// An index says where in a log the blocks are that are read on demand.
//
// A quiet rank writes millions of small blocks, so neighbours share an entry, with whatever lies between them. An
// entry thus stands for some KiB at least, and the index takes about a hundredth of the log's size at most. No entry
// reaches across damage.
type index struct {
	events             []eventSpan
	samples, telemetry spans
	hasUsage           bool

	barrier int64  // no entry may grow across this offset
	anchor  Anchor // the latest
	startNS int64  // when the rank started, by the anchor with which the last entry of events began
}

const (
	// nearBytes take less time to read than a system call does.
	nearBytes      = 4 << 10
	eventSpanBytes = 16 << 10
	// stepNS is how far the host's clock may be corrected within one entry.
	stepNS = 500_000
)

// A span is a part of a file that holds whole blocks.
type span struct{ start, end int64 }

type spans []span

func (s spans) with(b block, barrier int64) spans {
	if last := len(s) - 1; last >= 0 && s[last].start >= barrier && b.offset-s[last].end <= nearBytes {
		s[last].end = b.end()
		return s
	}
	return append(s, span{b.offset, b.end()})
}

// An eventSpan has some blocks of events.
type eventSpan struct {
	span
	origin      origin // in force at its start; the zero value before the first state
	first, last stamp  // when its calls end
	calls       int64
	threads     uint64 // the threadBit of each
}

// A stamp is a time that can be converted only once the rate of the ticks is known.
type stamp struct {
	ticks  uint64
	origin origin
}

func threadBit(thread int) uint64 { return 1 << (thread % 64) }

func (s *eventSpan) ends(c clock) trace.Interval {
	margin := int64(roundingNS)
	if s.first.origin != s.origin || s.last.origin != s.origin {
		margin = 2 * stepNS
	}
	return trace.Interval{
		StartNS: c.from(s.first.origin).unixNS(s.first.ticks) - margin,
		EndNS:   c.from(s.last.origin).unixNS(s.last.ticks) + margin,
	}
}

func (x *index) add(b block) {
	switch b.kind {
	case stateBlock, anchorBlock:
		anchor := readAnchor(&numbers{rest: b.payload})
		if step := anchor.startNS() - x.startNS; step > stepNS || step < -stepNS {
			x.barrier = b.offset
			x.startNS = anchor.startNS()
		}
		x.anchor = anchor
	case samplesBlock:
		x.samples = x.samples.with(b, x.barrier)
	case usageBlock, machineBlock, nodeBlock:
		x.telemetry = x.telemetry.with(b, x.barrier)
		x.hasUsage = x.hasUsage || b.kind == usageBlock
	default:
	}
}

func (a Anchor) startNS() int64 { return int64(a.UnixNS - a.ElapsedNS) }

func (x *index) addEvents(b block, batch eventcode.Batch) {
	first := stamp{batch.FirstEnd, x.anchor.origin()}
	last := stamp{batch.LastEnd, x.anchor.origin()}
	count := len(x.events)
	if count == 0 || x.events[count-1].start < x.barrier || b.end()-x.events[count-1].start > eventSpanBytes {
		x.events = append(x.events, eventSpan{span: span{start: b.offset}, origin: first.origin, first: first, last: last})
		x.startNS = x.anchor.startNS()
	}
	s := &x.events[len(x.events)-1]
	s.end = b.end()
	s.threads |= threadBit(batch.Thread)
	if batch.Count > 0 && (s.calls == 0 || first.ticks < s.first.ticks) {
		s.first = first
	}
	if batch.Count > 0 && (s.calls == 0 || last.ticks > s.last.ticks) {
		s.last = last
	}
	s.calls += int64(batch.Count)
}
