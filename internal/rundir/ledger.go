package rundir

import (
	"cmp"
	"encoding/binary"
	"slices"

	"github.com/rankprof/rankprof/internal/trace"
)

const (
	// ledgerBlock says which calls are absent from the blocks before it, in place of what a reader would infer.
	ledgerBlock blockKind = 'K'
	// holeBlock has the ticks between which a thread's ring was so full that calls may have been dropped.
	holeBlock blockKind = 'O'
)

// A ledger finds the times in which a timeline lacks calls.
//
// Nothing marks a call that the probe had no room for, or that came after the log had stopped growing. But totals are
// exact, and a state is written after all the events that it counts. So if a thread is further behind its totals than
// ever before, it has lost calls since the previous state. Where the recorder has noted a full ring, that narrows the
// time down.
type ledger struct {
	threads []threadLedger
	gaps    []gap // of lost calls
	// damaged are the times around damaged blocks, which may have held the states that would tell more.
	damaged       []gap
	statesToClose int // until the last of them ends
	balancedNS    int64

	// The rest is of thinning.
	thinned  int64           // calls
	skipped  trace.Intervals // the time between the windows
	periodNS int64           // of the windows
}

type threadLedger struct {
	thread          int
	counted, stored int64
	behind          int64 // the most so far
	kinds           trace.KindSet
	lastEnd         uint64 // of its stored calls
	holes           []hole // since the previous state
}

// A hole is in ticks, until a state tells their rate.
type hole struct{ from, to uint64 }

// A gap is a time in which calls of some kinds may be missing.
type gap struct {
	trace.Interval
	kinds trace.KindSet
}

func (l *ledger) thread(thread int) *threadLedger {
	at, found := slices.BinarySearchFunc(l.threads, thread, func(t threadLedger, thread int) int {
		return cmp.Compare(t.thread, thread)
	})
	if !found {
		l.threads = slices.Insert(l.threads, at, threadLedger{thread: thread})
	}
	return &l.threads[at]
}

func (l *ledger) count(thread int, class trace.Class, calls int64) {
	t := l.thread(thread)
	t.counted += calls
	t.kinds |= trace.KindsOf(class.Kind())
	if class == "" {
		t.kinds = trace.AllKinds
	}
}

// since returns the time from the previous state on.
func (l *ledger) since(endNS int64) trace.Interval {
	startNS := cmp.Or(l.balancedNS, trace.Always.StartNS)
	return trace.Interval{StartNS: min(startNS, endNS), EndNS: max(startNS, endNS)} // the clock may have been set back
}

func (l *ledger) noteDamage() {
	l.damaged = withGap(l.damaged, gap{l.since(trace.Always.EndNS), trace.AllKinds})
	l.statesToClose = 2 // events are drained a moment after the time of their state
}

func (l *ledger) absorbHole(payload []byte) bool {
	n := &numbers{rest: payload}
	t := l.thread(int(uint16(n.next())))
	next := hole{n.next(), n.next()}
	if last := len(t.holes) - 1; last >= 0 && next.from <= t.holes[last].to {
		t.holes[last].to = max(t.holes[last].to, next.to)
	} else {
		t.holes = append(t.holes, next)
	}
	return !n.bad
}

// holeMarginNS allows for the rounding of times, and for their counting from another state.
const holeMarginNS = 20_000

// closeHoles turns them into gaps.
func (l *ledger) closeHoles(c clock) {
	for i := range l.threads {
		t := &l.threads[i]
		for _, h := range t.holes {
			between := trace.Interval{StartNS: c.unixNS(h.from) - holeMarginNS, EndNS: c.unixNS(h.to) + holeMarginNS}
			l.gaps = withGap(l.gaps, gap{between, cmp.Or(t.kinds, trace.AllKinds)})
		}
		t.holes = nil
	}
}

// balance is called after each state.
func (l *ledger) balance(anchor Anchor) {
	unixNS := int64(anchor.UnixNS)
	clock := clockOf(anchor)
	var kinds trace.KindSet
	for i := range l.threads {
		t := &l.threads[i]
		switch {
		case t.counted-t.stored <= t.behind:
			continue
		case len(t.holes) > 0:
			t.holes = append(t.holes, hole{min(t.lastEnd, anchor.Ticks), anchor.Ticks})
		default:
			kinds |= t.kinds
		}
		t.behind = t.counted - t.stored
	}
	l.closeHoles(clock)
	if kinds != 0 {
		l.gaps = withGap(l.gaps, gap{l.since(unixNS + 1), kinds})
	}
	if l.statesToClose == 1 {
		last := &l.damaged[len(l.damaged)-1]
		last.EndNS = max(last.StartNS, unixNS)
	}
	l.statesToClose = max(0, l.statesToClose-1)
	l.balancedNS = unixNS
}

func withGap(gaps []gap, next gap) []gap {
	if last := len(gaps) - 1; last >= 0 && gaps[last].kinds == next.kinds && next.StartNS <= gaps[last].EndNS &&
		gaps[last].StartNS <= next.EndNS {
		gaps[last].Interval = gaps[last].Join(next.Interval)
		return gaps
	}
	return append(gaps, next)
}

// absent counts the calls that are in the totals, and not in the timeline.
func (l *ledger) absent() (calls int64) {
	for _, t := range l.threads {
		calls += t.counted - t.stored
	}
	return max(0, calls)
}

// lostGaps has none if all calls turned up in the end. A call is counted just before it is stored.
func (l *ledger) lostGaps() []gap {
	if l.absent() <= l.thinned {
		return nil
	}
	return slices.Concat(l.gaps, l.damaged)
}

// allGaps leaves the coverage open at its end only if the last calls were kept.
func (l *ledger) allGaps() []gap {
	gaps := l.lostGaps()
	for i := range gaps {
		if gaps[i].EndNS > l.balancedNS {
			gaps[i].EndNS = trace.Always.EndNS
		}
	}
	for _, between := range l.skipped {
		gaps = append(gaps, gap{between, trace.AllKinds})
	}
	return gaps
}

// coarsen joins neighbours until there are no more than most.
func coarsen(gaps []gap, most int) (coarse []gap) {
	slices.SortFunc(gaps, func(a, b gap) int { return cmp.Compare(a.StartNS, b.StartNS) })
	for some := range slices.Chunk(gaps, max(1, (len(gaps)+most-1)/most)) {
		joined := some[0]
		for _, next := range some {
			joined = gap{joined.Join(next.Interval), joined.kinds | next.kinds}
		}
		coarse = append(coarse, joined)
	}
	return coarse
}

// maxGaps keeps a ledger within one block.
const maxGaps = 1 << 15

func (l *ledger) appendBlock(out []byte, gaps []gap) []byte {
	payload := appendNumbers(nil, uint64(l.thinned), uint64(l.periodNS), uint64(len(l.skipped)))
	for _, between := range l.skipped {
		payload = appendInterval(payload, between)
	}
	payload = appendNumbers(payload, uint64(len(gaps)))
	for _, gap := range gaps {
		payload = appendNumbers(appendInterval(payload, gap.Interval), uint64(gap.kinds))
	}
	for _, t := range l.threads {
		payload = appendNumbers(payload, uint64(t.thread), uint64(t.behind))
	}
	return appendBlock(out, ledgerBlock, payload)
}

func appendInterval(out []byte, interval trace.Interval) []byte {
	return appendNumbers(binary.AppendVarint(out, interval.StartNS), uint64(interval.DurationNS()))
}

func (n *numbers) interval() trace.Interval {
	start := n.signed()
	return trace.Interval{StartNS: start, EndNS: start + int64(n.next())}
}

func (l *ledger) absorb(payload []byte) bool {
	n := &numbers{rest: payload}
	l.thinned = int64(n.next())
	l.periodNS = int64(n.next())
	l.skipped = nil
	for count := n.next(); count > 0 && !n.bad; count-- {
		l.skipped = append(l.skipped, n.interval())
	}
	l.gaps = nil
	for count := n.next(); count > 0 && !n.bad; count-- {
		l.gaps = append(l.gaps, gap{n.interval(), trace.KindSet(n.next())})
	}
	for len(n.rest) > 0 {
		l.thread(int(uint16(n.next()))).behind = int64(n.next())
	}
	return !n.bad
}
