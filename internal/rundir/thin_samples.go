package rundir

import (
	"cmp"
	"math/bits"
	"math/rand/v2"
	"slices"

	"github.com/rankprof/rankprof/internal/trace"
)

// thinSamples tries ever fewer rows, since what a row takes depends on how much of its stack is new.
func (t *thinner) thinSamples(bytes int64) (out []byte, err error) {
	each := func(visit func(payload []byte)) error {
		return scanSpans(t.source, t.log.index.samples, func(b block) {
			if b.kind == samplesBlock {
				visit(b.payload)
			}
		})
	}
	if t.bytes[samplesBlock] <= bytes {
		err = each(func(payload []byte) { out = appendBlock(out, samplesBlock, payload) })
		return out, err
	}
	const rowBytes = 12
	for rows := bytes/rowBytes + 1; ; {
		s := newSampleThinner(t.log.sampled.decoder, rows, bytes, t.now)
		d := newDecoder()
		d.onSample = s.add
		if err := each(func(payload []byte) { d.decode(payload) }); err != nil {
			return nil, err
		}
		out = s.finish(bytes)
		if int64(len(out)) <= bytes || rows == 1 {
			return out, nil
		}
		rows = max(1, rows*bytes/int64(len(out))*3/4)
	}
}

// A sampleThinner brings a run's samples down to some number of rows, and keeps each function's share of every bucket
// of time. The latest rows stay as they are, since they tell of a hang.
//
// In a bucket, the samples of one thread and stack are summed. If that leaves too many rows, they are laid end to end,
// and those at even steps from a random start are kept, each with the weight of a step. The bucket's sum stays exact,
// and no stack is favoured. Stacks with the same callers lie side by side, so a caller's weight is right to one step.
// Helpers that are blocked share a small part of the rows, since each has as many samples as a thread that works.
type sampleThinner struct {
	*sampleRewriter
	whole         *decoder // has read all samples
	widthLog      int
	rowsPerBucket int64
	toMerge       int64 // rows until the latest
	random        *rand.Rand

	bucket int64
	rows   map[rowKey]*row
	lanes  map[uint64]*lane // by thread
}

type rowKey struct {
	thread, stack uint64
	threadState
}

type row struct {
	rowKey
	at      *node
	periods int64
}

// A lane is a thread's time.
type lane struct {
	thread    *decodedThread
	inBucket  trace.Interval // what its rows cover
	hasRows   bool
	writtenNS int64
}

func newSampleThinner(whole *decoder, rows, bytes int64, now Anchor) *sampleThinner {
	const mostBuckets, leastRowsPerBucket, latestPart = 256, 16, 8
	buckets := min(max(rows/leastRowsPerBucket, 1), mostBuckets)
	widthLog := bits.Len64(now.ElapsedNS / uint64(buckets))
	s := &sampleThinner{
		sampleRewriter: newSampleRewriter(whole), whole: whole, widthLog: widthLog,
		rowsPerBucket: max(1, (rows-rows/latestPart)/int64(now.ElapsedNS>>widthLog+1)),
		toMerge:       whole.rows - rows/latestPart, random: rand.New(rand.NewPCG(now.ElapsedNS, now.UnixNS)),
		rows: map[rowKey]*row{}, lanes: map[uint64]*lane{},
	}
	// Threads keep their order, as far as there is room to name those that may keep no sample.
	for _, t := range whole.threads {
		if int64(len(s.blocks)+len(s.out)) < bytes/8 {
			s.copyOf(t)
			s.closeIfLarge()
		}
	}
	return s
}

// maxRows bounds the memory for a bucket.
const maxRows = 1 << 14

func (s *sampleThinner) add(t *decodedThread, unixNS, count int64) {
	thread := s.whole.byIndex[t.index]
	s.toMerge--
	if s.toMerge == -1 {
		s.endBucket()
	}
	if s.toMerge < 0 {
		s.writeRow(thread, t.latest, t.state(), unixNS, count)
		return
	}
	if bucket := unixNS >> s.widthLog; bucket > s.bucket || len(s.rows) > maxRows {
		s.endBucket()
		s.bucket = max(s.bucket, bucket)
	}
	l := s.lanes[t.index]
	if l == nil {
		l = &lane{thread: thread}
		s.lanes[t.index] = l
	}
	s.addRow(l, row{rowKey{t.index, t.latest.hash, t.state()}, t.latest, count}, unixNS, unixNS+count*s.periodNS)
}

func (s *sampleThinner) addRow(l *lane, next row, startNS, endNS int64) {
	if same := s.rows[next.rowKey]; same != nil {
		same.periods += next.periods
	} else {
		s.rows[next.rowKey] = new(next)
	}
	interval := trace.Interval{StartNS: startNS, EndNS: endNS}
	if l.hasRows {
		interval = interval.Join(l.inBucket)
	}
	l.inBucket = interval
	l.hasRows = true
}

func (s *sampleThinner) writeRow(thread *decodedThread, at *node, state threadState, unixNS, count int64) {
	if l := s.lanes[thread.index]; l != nil {
		unixNS = max(unixNS, l.writtenNS)
		l.writtenNS = unixNS
	}
	s.write(sampleRecord, thread, at, state, unixNS, count)
}

func (s *sampleThinner) endBucket() {
	var working, parked []*row
	for _, r := range s.rows {
		if r.blocked && !s.lanes[r.thread].thread.IsMain() {
			parked = append(parked, r)
		} else {
			working = append(working, r)
		}
	}
	clear(s.rows)
	forParked := min(int64(len(parked)), max(s.rowsPerBucket/4, s.rowsPerBucket-int64(len(working))))
	rows := slices.Concat(s.resample(working, s.rowsPerBucket-forParked), s.resample(parked, forParked))
	// In the order of their stacks, they would look like phases within the bucket.
	s.random.Shuffle(len(rows), func(i, j int) { rows[i], rows[j] = rows[j], rows[i] })
	slices.SortStableFunc(rows, func(a, b *row) int { return cmp.Compare(a.thread, b.thread) })
	for len(rows) > 0 {
		end := 1
		for end < len(rows) && rows[end].thread == rows[0].thread {
			end++
		}
		s.layOut(rows[:end])
		rows = rows[end:]
	}
	for _, l := range s.lanes {
		l.hasRows = false
	}
}

func (s *sampleThinner) resample(rows []*row, most int64) (kept []*row) {
	slices.SortFunc(rows, compareRows)
	most = max(1, most)
	if int64(len(rows)) <= most {
		return rows
	}
	var total int64
	for _, r := range rows {
		total += r.periods
	}
	offset := s.random.Int64N(total)
	var sum, given int64
	for _, r := range rows {
		sum += r.periods
		due := (sum*most + offset) / total * total / most
		r.periods = due - given
		given = due
		if r.periods > 0 {
			kept = append(kept, r)
		}
	}
	return kept
}

// layOut spreads one thread's rows over the time that they stand for.
func (s *sampleThinner) layOut(rows []*row) {
	l := s.lanes[rows[0].thread]
	var all, before int64
	for _, r := range rows {
		all += r.periods
	}
	periodNS := float64(l.inBucket.DurationNS()) / float64(all)
	for _, r := range rows {
		s.writeRow(l.thread, r.at, r.threadState, l.inBucket.StartNS+int64(float64(before)*periodNS), r.periods)
		before += r.periods
	}
}

func compareRows(a, b *row) int {
	if a.thread != b.thread {
		return cmp.Compare(a.thread, b.thread)
	}
	return cmp.Or(compareStacks(a.at, b.at), cmp.Compare(flag(a.blocked), flag(b.blocked)),
		cmp.Compare(flag(a.queued), flag(b.queued)))
}

// compareStacks goes by the outermost places in which two stacks differ.
func compareStacks(a, b *node) int {
	byDepth := cmp.Compare(a.depth, b.depth)
	for a.depth > b.depth {
		a = a.parent
	}
	for b.depth > a.depth {
		b = b.parent
	}
	if a.cut != b.cut || a.hash == b.hash {
		return cmp.Or(cmp.Compare(flag(a.cut), flag(b.cut)), byDepth)
	}
	for a.parent.hash != b.parent.hash {
		a = a.parent
		b = b.parent
	}
	return cmp.Or(compareLibraries(a.Home.Library, b.Home.Library), cmp.Compare(a.Home.Function, b.Home.Function),
		cmp.Compare(a.Offset, b.Offset))
}

// finish says where the threads are. One that has kept no sample is left out if it has ended, or there is no room.
func (s *sampleThinner) finish(bytes int64) []byte {
	if s.toMerge >= 0 {
		s.endBucket()
	}
	for _, t := range s.whole.threads {
		if s.copies[t.index] != nil || !t.Ended && int64(len(s.blocks)+len(s.out)) < bytes*7/8 {
			s.writeLatest(t)
		}
	}
	blocks, _ := s.take(false)
	return blocks
}
