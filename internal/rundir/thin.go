package rundir

import (
	"cmp"
	"errors"
	"io"
	"maps"
	"math/bits"
	"slices"

	"github.com/rankprof/rankprof/internal/rundir/eventcode"
	"github.com/rankprof/rankprof/internal/trace"
)

// A thinner writes a small edition of a log that still tells of the whole run.
//
// It reads the log once as any reader does, and notes how the events' bytes are spread over time. Totals, names and
// facts are kept whole. Each other kind of block has a part of the size, and is thinned out only if it exceeds that.
// The events get all that is left. Blocks that are written later can be appended to the edition as they are.
type thinner struct {
	source io.ReaderAt
	size   int64 // of the source
	limit  int64 // of the edition
	now    Anchor
	totals int // about how many change between two states

	log     *Log
	clock   clock
	plan    windowPlan
	unspent int64 // bytes of events since the last mark
	states  stateThinner
	symbols []byte
	// bytes and blocks are counted by kind.
	bytes, blocks [256]int64

	packer eventcode.Packer
	events *eventcode.Reader

	// droppedLibraries is set if the edition lacks them. A part of the list would look like another list.
	droppedLibraries bool
}

// Which part of an edition's size each kind may take, and how much at most, since it is made in memory.
const (
	historyPart, historyBytes     = 8, 1 << 20
	samplesPart, samplesBytes     = 4, 2 << 20
	telemetryPart, telemetryBytes = 16, 512 << 10
	symbolsPart, symbolsBytes     = 16, 1 << 20
	librariesPart                 = 5
	commsPart                     = 8
)

var errTooSmall = errors.New("too small")

// An output is a file that can be written anew.
type output interface {
	io.WriterAt
	Truncate(size int64) error
}

// write returns the edition's size. The file never grows beyond the limit.
func (t *thinner) write(file output) (int64, error) {
	// Without an anchor not even the first state has fitted, and the ticks have no rate yet.
	if t.limit < leastWindowBytes || t.now.ElapsedTicks == 0 {
		return 0, errTooSmall
	}
	t.events = eventcode.NewReader()
	defer t.events.Release()
	if err := t.survey(); err != nil {
		return 0, err
	}
	head, err := t.head()
	if err != nil {
		return 0, err
	}
	const margin = 1 << 10 // for the ledger, and the heads of blocks that are cut
	rest := len(head) + len(t.states.blocks) + len(t.log.appendStanding(nil, nil)) + t.keptComms()*commBytes + margin
	// The bytes of a window are an estimate, and so this may take a second try.
	for bytes := (t.limit - int64(rest)) * 15 / 16; bytes > 0; bytes = bytes * 3 / 4 {
		out := &boundedWriter{file: file, limit: t.limit}
		out.add(head)
		err := t.writeTimeline(out, bytes)
		if err = cmp.Or(err, out.flush()); !errors.Is(err, errTooSmall) {
			return out.size, err
		}
		if err := file.Truncate(0); err != nil {
			return 0, err
		}
	}
	return 0, errTooSmall
}

func (t *thinner) survey() error {
	t.log = newLog("")
	t.clock = clockOf(t.now)
	t.plan.markBytes = max(16, t.limit>>12)
	t.plan.life = trace.Interval{StartNS: t.now.startNS(), EndNS: int64(t.now.UnixNS)}
	t.states = newStateThinner(t.now.ElapsedNS, min(t.limit/historyPart, historyBytes), t.totals)
	err := scanBlocks(t.source, span{0, t.size}, func(b block) {
		t.log.absorbNext(b)
		t.bytes[b.kind] += b.end() - b.offset
		t.blocks[b.kind]++
		switch b.kind {
		case eventsBlock:
			t.mark(b)
		case stateBlock:
			t.states.add(b)
		case symbolsBlock:
			if int64(len(t.symbols)+len(b.payload)) < min(t.limit/symbolsPart, symbolsBytes) {
				t.symbols = appendBlock(t.symbols, b.kind, b.payload)
			}
		default:
		}
	})
	t.log.ledger.closeHoles(t.clock)
	slices.Sort(t.plan.marks)
	t.plan.kept = t.log.ledger.skipped.Complement()
	t.plan.periodNS = t.log.ledger.periodNS
	if err == nil && t.log.Header == nil {
		return errors.New("its header is damaged")
	}
	return err
}

// mark takes a batch's calls to be evenly spread, unless the batch is a noticeable part of the edition.
func (t *thinner) mark(b block) {
	batch, ok := readBatch(b)
	if !ok {
		return
	}
	clock := t.clock.from(t.log.index.anchor.origin())
	spend := func(bytes int64, ticks uint64) {
		for t.unspent += bytes; t.unspent >= t.plan.markBytes; t.unspent -= t.plan.markBytes {
			t.plan.marks = append(t.plan.marks, clock.unixNS(ticks))
		}
	}
	bytes := b.end() - b.offset
	var spent, steps int64
	step := func(of int64, ticks uint64) {
		steps++
		spend(bytes*steps/of-spent, ticks)
		spent = bytes * steps / of
	}
	if bytes > t.limit>>8 && batch.Count > 0 {
		t.events.Each(batch, func(e *eventcode.Event) bool {
			if e.Flags&eventcode.IsPart == 0 {
				step(int64(batch.Count), e.Start+e.Duration)
			}
			return true
		})
		return
	}
	pieces := bytes/t.plan.markBytes + 1
	for piece := range uint64(pieces) {
		step(pieces, batch.FirstEnd+(batch.LastEnd-batch.FirstEnd)/uint64(pieces)*(piece+1))
	}
}

// head has all that need not stand in order of time with the events.
func (t *thinner) head() ([]byte, error) {
	header := *t.log.Header
	header.Edition++
	head := t.log.appendAllNames(appendJSON(nil, headerBlock, header))
	libraries := appendLibraries(nil, t.log.libraries)
	t.droppedLibraries = int64(len(libraries)) > t.limit/librariesPart
	if !t.droppedLibraries {
		head = append(head, libraries...)
	}
	telemetry, telemetryErr := t.thinTelemetry(min(t.limit/telemetryPart, telemetryBytes))
	samples, samplesErr := t.thinSamples(min(t.limit/samplesPart, samplesBytes))
	return slices.Concat(head, t.symbols, telemetry, samples), cmp.Or(telemetryErr, samplesErr)
}

// commBytes is what a communicator and the progress on it usually take.
const commBytes = 24

func (t *thinner) keptComms() int { return min(len(t.log.comms), int(t.limit/commsPart/commBytes)) }

// chooseComms keeps the first, which mostly last, the latest, and those that the windows use most.
func (t *thinner) chooseComms(uses map[trace.CommIndex]int) []trace.CommIndex {
	all := slices.Sorted(maps.Keys(t.log.comms))
	count := t.keptComms()
	first := count / 8
	slices.Reverse(all[first:])
	slices.SortStableFunc(all[first+count/4:], func(a, b trace.CommIndex) int { return uses[b] - uses[a] })
	slices.Sort(all[:count])
	return all[:count]
}

// cutMarginNS is kept on both sides of a window, since the times of events move a little as the clock is measured.
const cutMarginNS = 5000

func (t *thinner) writeTimeline(out *boundedWriter, bytes int64) error {
	ledger := t.log.ledger
	ledger.threads = slices.Clone(ledger.threads)
	windows, periodNS := t.plan.choose(bytes)
	c := &timelineCopy{thinner: t, out: out, kept: map[int]int64{}, uses: map[trace.CommIndex]int{}}
	var wide []trace.Interval
	for _, window := range windows {
		wide = append(wide, trace.Interval{StartNS: window.StartNS - cutMarginNS, EndNS: window.EndNS + cutMarginNS})
	}
	c.windows = trace.Union(wide)
	if err := c.run(); err != nil {
		return err
	}
	out.add(t.log.appendStanding(nil, t.chooseComms(c.uses)))
	for i := range ledger.threads {
		thread := &ledger.threads[i]
		thread.behind += thread.stored - c.kept[thread.thread]
		ledger.thinned += thread.stored - c.kept[thread.thread]
	}
	ledger.skipped = windows.Complement()
	ledger.periodNS = periodNS
	var gaps []gap
	for _, lost := range slices.Concat(ledger.gaps, ledger.damaged) {
		lost.EndNS = min(lost.EndNS, t.plan.life.EndNS+1)
		if len(windows.Intersect(trace.Intervals{lost.Interval})) > 0 {
			gaps = append(gaps, lost)
		}
	}
	out.add(ledger.appendBlock(nil, coarsen(gaps, int(min(t.limit>>9+1, maxGaps)))))
	return nil
}

// A timelineCopy writes the events of some windows, with the kept states between them as they were.
type timelineCopy struct {
	*thinner
	out     *boundedWriter
	windows trace.Intervals
	kept    map[int]int64 // calls, by thread
	uses    map[trace.CommIndex]int

	nextState int
	origin    origin // that a reader would have here
	piece     []byte
}

func (c *timelineCopy) run() error {
	source := &timeline{clock: c.clock}
	for i := range c.log.index.events {
		s := &c.log.index.events[i]
		if len(c.windows.Intersect(trace.Intervals{s.ends(c.clock)})) == 0 || c.out.err != nil {
			continue
		}
		if err := source.eachBatch(c.source, s, c.copyBatch); err != nil {
			return err
		}
	}
	c.writeStatesBefore(c.size)
	return nil
}

func (c *timelineCopy) writeStatesBefore(offset int64) {
	for ; c.nextState < len(c.states.kept) && c.states.kept[c.nextState].offset < offset; c.nextState++ {
		state := c.states.kept[c.nextState]
		c.out.add(c.states.blocks[state.start:state.end])
		c.origin = state.origin
	}
}

func (c *timelineCopy) copyBatch(b block, batch timedBatch) {
	ends := batch.clock.endsOf(batch.Batch)
	for window := range c.windows.Within(ends) {
		payload := b.payload
		if window != ends {
			from := batch.clock.ticksAt(window.StartNS)
			c.piece = c.packer.Cut(c.piece[:0], batch.Batch, from, batch.clock.ticksAt(window.EndNS)+1)
			payload = c.piece
		}
		piece, ok := eventcode.ReadPacked(payload)
		if !ok {
			continue // it has no call in the window
		}
		c.writeStatesBefore(b.offset)
		c.writeAnchor(batch.clock.origin)
		c.out.addBlock(eventsBlock, payload)
		c.kept[piece.Thread] += int64(piece.Count)
		if c.keptComms() < len(c.log.comms) {
			c.events.Each(piece, func(e *eventcode.Event) bool {
				c.uses[trace.CommIndex(e.Comm)]++
				return true
			})
		}
	}
}

// writeAnchor leaves out one that the previous predicts. The rate will yet change, so it must also be near.
func (c *timelineCopy) writeAnchor(wanted origin) {
	const toleranceNS, nearNS = 500, 2e9
	errorNS := c.clock.from(c.origin).unixNS(wanted.ticks) - int64(wanted.ns)
	if c.origin.ns != 0 && wanted.ns-c.origin.ns < nearNS && max(errorNS, -errorNS) < toleranceNS {
		return
	}
	elapsed := wanted.ticks - (c.now.Ticks - c.now.ElapsedTicks)
	c.out.addBlock(anchorBlock, appendNumbers(nil, wanted.ticks, wanted.ns, elapsed, uint64(c.clock.span(int64(elapsed)))))
	c.origin = wanted
}

// A stateThinner keeps the first state in each bucket of elapsed time, with all that has changed since the previous
// one. The buckets' width is a power of two, so a later edition's states are among this one's.
type stateThinner struct {
	widthLog int
	bytes    int64
	changed  map[totalKey]Total
	kept     []keptState
	blocks   []byte
	keptNS   uint64
}

type keptState struct {
	offset     int64 // in the source
	start, end int   // in the blocks
	origin     origin
}

func newStateThinner(elapsedNS uint64, bytes int64, totals int) stateThinner {
	const most, stateBytes, totalBytes = 1024, 50, 12
	count := min(max(bytes/int64(stateBytes+totals*totalBytes), 1), most)
	return stateThinner{widthLog: bits.Len64(elapsedNS / uint64(count)), bytes: bytes, changed: map[totalKey]Total{}}
}

func (s *stateThinner) add(b block) {
	state, ok := readState(b.payload)
	if !ok {
		return
	}
	for _, total := range state.Totals {
		s.changed[total.key()] = total
	}
	// A state with very many totals has several blocks.
	isSame := len(s.kept) > 0 && state.ElapsedNS == s.keptNS
	isNext := len(s.kept) == 0 || state.ElapsedNS>>s.widthLog > s.keptNS>>s.widthLog
	if !isSame && (!isNext || int64(len(s.blocks)) > s.bytes) {
		return
	}
	state.Totals = slices.SortedFunc(maps.Values(s.changed), compareTotals)
	clear(s.changed)
	start := len(s.blocks)
	s.blocks = appendState(s.blocks, state)
	s.kept = append(s.kept, keptState{b.offset, start, len(s.blocks), state.origin()})
	s.keptNS = state.ElapsedNS
}

// A boundedWriter remembers its first error, which is errTooSmall if the limit would be passed.
type boundedWriter struct {
	file        io.WriterAt
	size, limit int64
	pending     []byte
	err         error
}

func (w *boundedWriter) add(blocks []byte) {
	w.pending = append(w.pending, blocks...)
	w.flushIfLarge()
}

func (w *boundedWriter) addBlock(kind blockKind, payload []byte) {
	w.pending = appendBlock(w.pending, kind, payload)
	w.flushIfLarge()
}

func (w *boundedWriter) flushIfLarge() {
	if len(w.pending) > writeAtOnce {
		_ = w.flush() // the last one returns it again
	}
}

func (w *boundedWriter) flush() error {
	if w.err == nil && w.size+int64(len(w.pending)) > w.limit {
		w.err = errTooSmall
	}
	if w.err == nil {
		_, w.err = w.file.WriteAt(w.pending, w.size)
		w.size += int64(len(w.pending))
	}
	w.pending = w.pending[:0]
	return w.err
}
