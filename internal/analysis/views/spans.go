package views

import "github.com/rankprof/rankprof/internal/trace"

// A span is one call, kernel or range, or a block of several short ones that follow each other.
type span struct {
	extent
	busyNS int64 // the sum of their lengths
	// longestNS is the length of the longest, and name is its name.
	longestNS int64
	bytes     int64 // model.None unless all have a size
	count     int64
	name      nameID
}

func newSpan(e extent, name nameID, bytes int64) span {
	length := e.endNS - e.startNS
	return span{extent: e, busyNS: length, longestNS: length, bytes: bytes, count: 1, name: name}
}

// A row holds spans that do not overlap, in order of time.
type row struct{ spans []span }

// A sketch takes any number of spans and keeps at most its limit. Once that is reached, spans that are shorter than
// a grain and start in the same grain become a block, and the grain doubles until all fit. Counts and sums stay exact.
type sketch struct {
	rows        []*row
	limit, size int
	grainNS     int64 // 0 while every span stands for itself
}

func (s *sketch) newRow() *row {
	s.rows = append(s.rows, &row{})
	return s.rows[len(s.rows)-1]
}

func (s *sketch) add(r *row, next span) {
	s.append(r, next)
	if s.size <= s.limit || s.size <= 4*len(s.rows) {
		return
	}
	// The slack keeps the next span from starting another round.
	for s.size > max(s.limit*7/8, 3*len(s.rows)) && s.grainNS < 1<<61 {
		s.grainNS = max(16, 2*s.grainNS)
		s.size = 0
		for _, r := range s.rows {
			spans := r.spans
			r.spans = r.spans[:0]
			for _, old := range spans {
				s.append(r, old)
			}
		}
	}
}

func (s *sketch) append(r *row, next span) {
	if len(r.spans) == 0 || !s.joins(&r.spans[len(r.spans)-1], &next) {
		r.spans = append(r.spans, next)
		s.size++
		return
	}
	block := &r.spans[len(r.spans)-1]
	block.cover(next.extent)
	block.count += next.count
	block.busyNS += next.busyNS
	if block.bytes == trace.None || next.bytes == trace.None {
		block.bytes = trace.None
	} else {
		block.bytes += next.bytes
	}
	if next.longestNS > block.longestNS {
		block.longestNS = next.longestNS
		block.name = next.name
	}
}

func (s *sketch) joins(a, b *span) bool {
	return a.longestNS < s.grainNS && b.longestNS < s.grainNS && a.startNS/s.grainNS == b.startNS/s.grainNS
}

// maxDepth is how many rows a lane may have.
const maxDepth = 12

// A lane is a thread or a GPU's queue, with a row for each level of nesting.
type lane struct {
	title string
	isGPU bool
	rows  []*row
	// isUpsideDown is set if the innermost spans are in the first row.
	isUpsideDown bool
}

// depthByStart finds the row of a span that starts after all before it: the first that is free.
func (l *lane) depthByStart(e extent) int {
	for depth, r := range l.rows {
		if r.spans[len(r.spans)-1].endNS <= e.startNS {
			return depth
		}
	}
	return len(l.rows)
}

// depthByEnd finds the row of a span that ends after all before it: the one beyond those that it encloses.
func (l *lane) depthByEnd(e extent) int {
	const roundingNS = 2 // by which neighbours may overlap once their ticks are converted
	for depth := len(l.rows); depth > 0; depth-- {
		if spans := l.rows[depth-1].spans; spans[len(spans)-1].endNS > e.startNS+roundingNS {
			return depth
		}
	}
	return 0
}

// put reports whether the lane is deep enough for the span.
func (l *lane) put(s *sketch, depth int, next span) bool {
	if depth >= maxDepth {
		return false
	} else if depth == len(l.rows) {
		l.rows = append(l.rows, s.newRow())
	}
	s.add(l.rows[depth], next)
	return true
}
