// Package views reduces a run to what one page can hold: a heat map, timelines, a flame graph, a matrix and curves.
// Each has a fixed budget, so neither memory nor the page grows with the length of a run, and each says what it left
// out. The JSON keys are read by the page's scripts alone, and are no contract.
package views

import (
	"math"
	"slices"

	"github.com/rankprof/rankprof/internal/model"
	"github.com/rankprof/rankprof/internal/report"
	"github.com/rankprof/rankprof/internal/trace"
)

// Views are the pictures of a run. One without data is nil.
type Views struct {
	Overview *Overview
	Timeline *Timeline
	Flame    *Flame
	Matrix   *Matrix
	Usage    *Usage
}

// budget says how much each view may hold.
type budget struct{ cells, spans, frames, frameEntries, pairs int }

// pageBudget keeps a page of 10,000 ranks under 10 MB even if all views are full of noise.
var pageBudget = budget{cells: 4_000_000, spans: 300_000, frames: 30_000, frameEntries: 200_000, pairs: 100_000}

// A member is one of the ranks shown.
type member struct {
	*model.Rank
	report *report.RankReport
	// position is its place in the run, and row among the members.
	position, row int
	// interest is its place in the order in which ranks get a view of their own.
	interest int
	placement
	// sampledWaitNS is what the timeline found of waiting in the samples of a rank without MPI calls.
	sampledWaitNS int64
}

// Build covers the report's ranks. It reads them in parallel, and holds few of them at a time.
func Build(run *model.Run, rep *report.Report) *Views { return build(run, rep, pageBudget) }

func build(run *model.Run, rep *report.Report, limits budget) *Views {
	members := membersOf(run, rep)
	clock := place(members, alignment(run, rep))
	timeline := timelineOf(members, clock, rep, limits)
	return &Views{
		Timeline: timeline,
		Overview: overviewOf(members, rep),
		Flame:    flameOf(members, limits),
		Matrix:   matrixOf(rep.Traffic, limits.pairs),
		Usage:    usageOf(members, run, clock),
	}
}

func membersOf(run *model.Run, rep *report.Report) []*member {
	reports := map[int]*report.RankReport{}
	for i := range rep.Ranks {
		reports[rep.Ranks[i].Rank] = &rep.Ranks[i]
	}
	var members []*member
	for position, rank := range run.Ranks {
		if own := reports[rank.Rank]; own != nil {
			members = append(members, &member{
				Rank: rank, report: own, position: position, row: len(members), interest: trace.None,
			})
		}
	}
	rankByInterest(members, rep)
	return members
}

// rankByInterest puts first a few ranks at fault, a typical one and the extremes; then further ranks at fault
// and the neighbours of the first; then ranks at ever smaller even distances.
func rankByInterest(members []*member, rep *report.Report) {
	const firstAtFault, allAtFault, neighbours = 3, 16, 4
	if len(members) == 0 {
		return
	}
	next := 0
	take := func(rows ...int) {
		for _, row := range rows {
			if row >= 0 && row < len(members) && members[row].interest == trace.None {
				members[row].interest = next
				next++
			}
		}
	}
	rowsOf := func(ranks []int) (rows []int) {
		for _, rank := range ranks {
			row, found := slices.BinarySearchFunc(members, rank, func(m *member, rank int) int { return m.Rank.Rank - rank })
			if found {
				rows = append(rows, row)
			}
		}
		return rows
	}
	faulty := rowsOf(rep.AtFault(math.MaxInt))
	take(first(faulty, firstAtFault)...)
	take(rowsOf(rep.RepresentativeRanks())...)
	take(first(faulty, allAtFault)...)
	for _, row := range first(faulty, firstAtFault) {
		for distance := 1; distance <= neighbours; distance++ {
			take(row-distance, row+distance)
		}
	}
	for stride := len(members); stride > 0; stride /= 2 {
		for row := 0; row < len(members); row += stride {
			take(row)
		}
	}
}

func byInterest(members []*member) []*member {
	return slices.SortedFunc(slices.Values(members), func(a, b *member) int { return a.interest - b.interest })
}

func where(members []*member, keep func(*member) bool) []*member {
	return slices.DeleteFunc(slices.Clone(members), func(m *member) bool { return !keep(m) })
}

func numbersOf(members []*member) []int {
	numbers := make([]int, len(members))
	for i, m := range members {
		numbers[i] = m.Rank.Rank
	}
	return numbers
}

func first[T any](list []T, count int) []T { return list[:min(len(list), count)] }
