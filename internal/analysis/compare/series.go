package compare

import (
	"fmt"
	"slices"
	"strings"

	"github.com/rankprof/rankprof/internal/base/scalar"
	"github.com/rankprof/rankprof/internal/base/words"
	"github.com/rankprof/rankprof/internal/report"
)

// A series is one test's measurements over all sizes.
type series struct {
	test, dataType, reduction string
	ranks                     int
	// earlier counts the tests before this one that look the same. It is 0 for a test with a name.
	earlier int
}

type point struct {
	series
	bytes   int64
	inPlace bool
}

// A reading is the median of a point's measurements.
type reading struct {
	row      report.BenchmarkRow
	position int // of that row
	ns, gbps float64
}

// pairedReadings gives the same point to what is the same measurement in both runs.
//
// Rank counts are part of a series only if a test has several, since bus bandwidth is meant to be
// compared between them. Names are part of it only if both runs print them. Without names,
// all_gather and alltoall look the same, and a median over both would hide a loss in one: such tests
// are paired in order.
func pairedReadings(baseRows, nextRows []report.BenchmarkRow) (base, next map[point]reading) {
	named := func(r report.BenchmarkRow) bool { return r.Test != nil }
	byRanks := variesRanks(baseRows) || variesRanks(nextRows)
	byTest := slices.ContainsFunc(baseRows, named) && slices.ContainsFunc(nextRows, named)
	return readings(baseRows, byTest, byRanks), readings(nextRows, byTest, byRanks)
}

// variesRanks reports whether a test was run with several rank counts.
func variesRanks(rows []report.BenchmarkRow) bool {
	ranksOf := map[string]int{}
	for _, row := range rows {
		if ranks, isSeen := ranksOf[scalar.OrZero(row.Test)]; isSeen && ranks != scalar.OrZero(row.Ranks) {
			return true
		}
		ranksOf[scalar.OrZero(row.Test)] = scalar.OrZero(row.Ranks)
	}
	return false
}

// positionsOf gives the rows that measure each point.
func positionsOf(rows []report.BenchmarkRow, byTest, byRanks bool) map[point][]int {
	positions := map[point][]int{}
	tests := map[series]int{}
	inThisTest := map[series]bool{}
	for i, row := range rows {
		s := series{dataType: scalar.OrZero(row.Type), reduction: scalar.OrZero(row.Reduction)}
		if s.reduction == "none" {
			s.reduction = ""
		}
		if byTest {
			s.test = scalar.OrZero(row.Test)
		}
		if byRanks {
			s.ranks = scalar.OrZero(row.Ranks)
		}
		if row.StartsTest {
			clear(inThisTest)
		}
		if s.test == "" {
			if !inThisTest[s] {
				tests[s]++
			}
			inThisTest[s] = true
			s.earlier = tests[s] - 1
		}
		p := point{s, row.Bytes, row.InPlace}
		positions[p] = append(positions[p], i)
	}
	return positions
}

func readings(rows []report.BenchmarkRow, byTest, byRanks bool) map[point]reading {
	all := map[point]reading{}
	for p, positions := range positionsOf(rows, byTest, byRanks) {
		var times, rates []float64
		for _, i := range positions {
			times = append(times, float64(rows[i].TimeNS))
			if rows[i].BusGBps != nil {
				rates = append(rates, *rows[i].BusGBps)
			}
		}
		r := reading{row: rows[positions[0]], position: positions[0], ns: scalar.Median(times), gbps: scalar.Median(rates)}
		if len(rates) > 0 {
			r.row.BusGBps = &r.gbps
		}
		all[p] = r
	}
	return all
}

// describe takes the test's name apart, since it may be known to only one of the runs.
func (s series) describe(test *string, inPlace bool) string {
	parts := []string{scalar.OrZero(test), s.dataType, s.reduction}
	if s.ranks > 0 {
		parts = append(parts, words.Count(s.ranks, "rank"))
	}
	if s.earlier > 0 {
		parts = append(parts, fmt.Sprintf("number %d of its kind", s.earlier+1))
	}
	if inPlace {
		parts = append(parts, "in place")
	}
	return strings.Join(slices.DeleteFunc(parts, func(part string) bool { return part == "" }), ", ")
}

func (p point) label(test *string) string {
	if details := p.describe(test, p.inPlace); details != "" {
		return fmt.Sprintf("%s (%s)", words.Bytes(p.bytes), details)
	}
	return words.Bytes(p.bytes)
}
