package causes

import (
	"iter"
	"math"
	"slices"

	"github.com/rankprof/rankprof/internal/analysis/replay"
	"github.com/rankprof/rankprof/internal/base/lists"
)

// Peers may take different ways through the code: a rank at the edge has fewer neighbours, and the first of a chain
// receives nothing. So their work is compared between marks, which are the calls that all of them make equally often.
// The work from one mark to the next is a cell, and the nth cell before a mark is the same one on every peer.

// A table has the cells of one role in one stretch.
type table struct {
	*replay.Stretch
	role *role
	// positions are its columns. spans has a row of them for each cell.
	positions []int
	spans     []span
}

// A span is the nodes from first up to end.
type span struct{ first, end int32 }

func (s span) sum(durations []float32) (ns float64) {
	for _, d := range durations[s.first:s.end] {
		ns += float64(d)
	}
	return ns
}

// cutTo writes the cuts that bring the span's work to a length, shared among its pieces as it usually is.
func (s span) cutTo(targetNS float64, work, usual, cuts []float32) {
	usualNS := s.sum(usual)
	for i := s.first; i < s.end; i++ {
		share := 1 / float64(s.end-s.first)
		if usualNS > 0 {
			share = float64(usual[i]) / usualNS
		}
		cuts[i] = work[i] - float32(share*targetNS)
	}
}

// usualWork has, for each node, the mean work of its rank between the same two lines.
func (j *job) usualWork() []float32 {
	type mean struct{ ns, count float64 }
	usual := j.noCuts()
	places := map[uint64]int{}
	var means []mean
	for position := range j.Ranks {
		clear(places)
		means = means[:0]
		for i, l := range j.nodesOf(position) {
			between := uint64(j.byNode[max(l.First, i-1)])<<32 | uint64(j.byNode[i])
			place, isKnown := places[between]
			if !isKnown {
				place = len(means)
				places[between] = place
				means = append(means, mean{})
			}
			means[place] = mean{means[place].ns + float64(j.cured.Work[i]), means[place].count + 1}
			usual[i] = float32(place)
		}
		for i := range j.nodesOf(position) {
			m := means[int(usual[i])]
			usual[i] = float32(m.ns / m.count)
		}
	}
	return usual
}

// cells yields each cell's spans, and the work in them. The latter is valid until the next.
func (t *table) cells(work []float32) iter.Seq2[[]span, []float64] {
	return func(yield func([]span, []float64) bool) {
		sums := make([]float64, len(t.positions))
		for row := range slices.Chunk(t.spans, len(t.positions)) {
			if slices.Contains(row, span{}) {
				continue
			}
			for column, s := range row {
				sums[column] = s.sum(work)
			}
			if !yield(row, sums) {
				return
			}
		}
	}
}

func (j *job) cutIntoCells() {
	for _, s := range j.graph.Stretches {
		byRole, roles := lists.GroupBy(s.Lanes, func(l replay.Lane) *role { return j.roleOf[l.Position] })
		for _, r := range roles {
			if lanes := byRole[r]; len(lanes) > 1 && !r.serves {
				j.tables = append(j.tables, j.newTable(s, r, lanes))
			}
		}
	}
}

// A mark is a key at which all lanes have cells. They are count rows from firstRow on.
type mark struct{ firstRow, count int }

// mayBeMark leaves out sends, which some ranks make before a receive and their partners after it.
func (j *job) mayBeMark(i int32) bool {
	flags := j.graph.Nodes[i].Flags
	return flags.Has(replay.Depends|replay.Nameless) && !flags.Has(replay.OnlySends)
}

// marksOf allows for a window's edges, at which some ranks are a step or two ahead.
func (j *job) marksOf(s *replay.Stretch, lanes []replay.Lane) (marks []mark, rows int) {
	counts := make([]int, len(j.all))
	least := slices.Repeat([]int{math.MaxInt}, len(j.all))
	most := make([]int, len(j.all))
	for _, l := range lanes {
		clear(counts)
		for i := l.First; i < l.End; i++ {
			if j.mayBeMark(i) {
				counts[j.byNode[i]]++
			}
		}
		for id, count := range counts {
			least[id] = min(least[id], count)
			most[id] = max(most[id], count)
		}
	}
	marks = make([]mark, len(j.all))
	for id := range marks {
		if most[id] == least[id] || !(s.IsFirst && s.IsLast) && most[id]-least[id] <= 2+most[id]/20 {
			marks[id] = mark{rows, least[id]}
			rows += least[id]
		}
	}
	return marks, rows
}

func (j *job) newTable(s *replay.Stretch, r *role, lanes []replay.Lane) *table {
	marks, rows := j.marksOf(s, lanes)
	t := &table{Stretch: s, role: r, spans: make([]span, rows*len(lanes))}
	seen := make([]int, len(marks))
	for column, l := range lanes {
		t.positions = append(t.positions, l.Position)
		clear(seen)
		first := l.First
		for i := l.First; i < l.End; i++ {
			id := j.byNode[i]
			if !j.mayBeMark(i) || marks[id].count == 0 {
				continue
			}
			if seen[id] < marks[id].count && j.isInLoop(i, &lane{l, s}) {
				t.spans[(marks[id].firstRow+seen[id])*len(lanes)+column] = span{first, i + 1}
			}
			seen[id]++
			first = i + 1
		}
	}
	return t
}
