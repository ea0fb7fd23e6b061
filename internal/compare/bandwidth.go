package compare

import (
	"cmp"
	"slices"

	"github.com/rankprof/rankprof/internal/model"
)

// latencyBound is the share of a test's best bandwidth below which a size counts as tiny.
// Such sizes take microseconds, and vary by a quarter within one healthy run.
const latencyBound = 0.1

// preciseGBps is the bandwidth from which rccl-tests' two decimals are good to 1%.
const preciseGBps = 1

// A series is one test's measurements over all sizes.
type series struct {
	test, dataType, reduction string
	ranks                     int
}

type point struct {
	series
	bytes   int64
	inPlace bool
}

// A reading is the median of a point's measurements.
type reading struct {
	row      model.BenchmarkRow
	ns, gbps float64
}

// seriesNaming goes by the test's name and size only where it must. Older releases print no name,
// and bus bandwidth is meant to be compared between rank counts.
func seriesNaming(base, next []model.BenchmarkRow) func(model.BenchmarkRow) series {
	varies := func(rows []model.BenchmarkRow) bool {
		return slices.ContainsFunc(rows, func(r model.BenchmarkRow) bool { return valueOf(r.Ranks) != valueOf(rows[0].Ranks) })
	}
	named := func(r model.BenchmarkRow) bool { return r.Test != nil }
	byRanks, byTest := varies(base) || varies(next), slices.ContainsFunc(base, named) && slices.ContainsFunc(next, named)
	return func(row model.BenchmarkRow) series {
		s := series{dataType: valueOf(row.Type), reduction: valueOf(row.Reduction)}
		if s.reduction == "none" {
			s.reduction = ""
		}
		if byTest {
			s.test = valueOf(row.Test)
		}
		if byRanks {
			s.ranks = valueOf(row.Ranks)
		}
		return s
	}
}

func readings(rows []model.BenchmarkRow, seriesOf func(model.BenchmarkRow) series) map[point]reading {
	repeats := map[point][]model.BenchmarkRow{}
	for _, row := range rows {
		p := point{seriesOf(row), row.Bytes, row.InPlace}
		repeats[p] = append(repeats[p], row)
	}
	all := map[point]reading{}
	for p, same := range repeats {
		var times, rates []float64
		for _, row := range same {
			if times = append(times, float64(row.TimeNS)); row.BusGBps != nil {
				rates = append(rates, *row.BusGBps)
			}
		}
		r := reading{row: same[0], ns: median(times), gbps: median(rates)}
		if r.row.BusGBps = nil; len(rates) > 0 {
			r.row.BusGBps = &r.gbps
		}
		all[p] = r
	}
	return all
}

// pace is bytes a nanosecond. Unlike the printed bandwidth, it keeps its digits at small sizes.
func (r reading) pace() float64 { return float64(r.row.Bytes) / max(1, r.ns) }

func bandwidthChanges(baseRows, nextRows []model.BenchmarkRow) []BandwidthChange {
	seriesOf := seriesNaming(baseRows, nextRows)
	base, next := readings(baseRows, seriesOf), readings(nextRows, seriesOf)
	best := map[series]float64{}
	for p, b := range base {
		if n, found := next[p]; found {
			best[p.series] = max(best[p.series], b.pace(), n.pace())
		}
	}
	list := []BandwidthChange{}
	for p, b := range base {
		if n, found := next[p]; found && (b.ns != n.ns || b.gbps != n.gbps) {
			c, other := bandwidthChange(b, n, best[p.series]), point{p.series, p.bytes, !p.inPlace}
			if c.size, c.placements = (point{p.series, p.bytes, false}), 1; base[other].ns > 0 && next[other].ns > 0 {
				c.placements = 2
			}
			list = append(list, c)
		}
	}
	slices.SortFunc(list, func(a, b BandwidthChange) int {
		return cmp.Or(cmp.Compare(size(b.ofPeak), size(a.ofPeak)), cmp.Compare(b.Bytes, a.Bytes), cmp.Compare(a.label(), b.label()))
	})
	return list
}

func bandwidthChange(b, n reading, bestPace float64) BandwidthChange {
	c := BandwidthChange{
		Test: cmp.Or(n.row.Test, b.row.Test), Type: n.row.Type, Reduction: n.row.Reduction, Bytes: n.row.Bytes, InPlace: n.row.InPlace,
		BaseNS: int64(b.ns), NewNS: int64(n.ns), BaseGBps: b.row.BusGBps, NewGBps: n.row.BusGBps,
	}
	sameRanks := valueOf(b.row.Ranks) == valueOf(n.row.Ranks)
	if sameRanks {
		c.Ranks = n.row.Ranks
	}
	switch {
	case c.BaseGBps != nil && c.NewGBps != nil && max(b.gbps, n.gbps) >= preciseGBps && min(b.gbps, n.gbps) > 0:
		c.Percent = percentChange(b.gbps, n.gbps)
	case b.ns > 0 && n.ns > 0 && (sameRanks || c.BaseGBps == nil || c.NewGBps == nil):
		c.Percent = percentChange(1/b.ns, 1/n.ns)
	default:
		// Times do not compare between rank counts.
		c.Percent = percentChange(b.gbps, n.gbps)
	}
	if bestPace > 0 {
		c.reach, c.ofPeak = max(b.pace(), n.pace())/bestPace, valueOf(c.Percent)/100*b.pace()/bestPace
	}
	c.Minor = size(valueOf(c.Percent)) < 100*minorOfItself
	return c
}

// bandwidthLosses marks the sizes that lose more than the limit, on the mean of out of place and in place.
func bandwidthLosses(list []BandwidthChange, limit float64) (losses []loss) {
	lostBySize := map[point]float64{}
	for _, c := range list {
		lostBySize[c.size] -= valueOf(c.Percent) / 100 / c.placements
	}
	for i, c := range list {
		if list[i].Regressed = c.reach >= latencyBound && -valueOf(c.Percent)/100 > limit && lostBySize[c.size] > limit; list[i].Regressed {
			losses = append(losses, list[i])
		}
	}
	return losses
}
