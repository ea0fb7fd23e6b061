package compare

import (
	"math"
	"strings"
	"testing"

	"github.com/rankprof/rankprof/internal/model"
	"github.com/rankprof/rankprof/internal/report"
)

// sweep is an all-reduce from 8 B to 2 GiB, with 30 us of latency and 200 GB/s, whose times are stretched.
func sweep(ranks int, test *string, stretch func(bytes int64, inPlace bool) float64) *Run {
	rep := &report.Report{}
	for bytes := int64(8); bytes <= 2<<30; bytes *= 4 {
		for _, inPlace := range []bool{false, true} {
			onBus := float64(bytes) * 2 * float64(ranks-1) / float64(ranks)
			ns := (30e3 + onBus/200) * stretch(bytes, inPlace)
			rep.Benchmark = append(rep.Benchmark, report.BenchmarkRow{
				Test: test, Ranks: &ranks, Bytes: bytes, InPlace: inPlace, TimeNS: int64(ns),
				BusGBps: new(math.Round(100*onBus/ns) / 100),
			})
		}
	}
	return Measure(&model.Run{Foreign: true}, rep, model.Filter{})
}

func by(factor float64, from, to int64, placements ...bool) func(int64, bool) float64 {
	return func(bytes int64, inPlace bool) float64 {
		if bytes < from || bytes > to || len(placements) > 0 && inPlace != placements[0] {
			return 1
		}
		return factor
	}
}

func TestBandwidth(t *testing.T) {
	const all = math.MaxInt64
	reduce := new("all_reduce_perf")
	same := by(1, 0, all)
	for name, c := range map[string]struct {
		next *Run
		want Verdict
		says string
	}{
		"halved": {sweep(8, reduce, by(2, 0, all)), Slower, "at 2.00 GiB (all_reduce_perf"},
		"one size": {
			sweep(8, reduce, by(1.25, 32<<20, 32<<20)), Slower,
			"at 32.0 MiB (all_reduce_perf) went from 181.46 to 145.17 GB/s (-20.0%)",
		},
		"one measurement, little":  {sweep(8, reduce, by(1.08, 32<<20, 32<<20, true)), Same, ""},
		"one measurement, much":    {sweep(8, reduce, by(2, 32<<20, 32<<20, true)), Slower, "in place"},
		"tiny sizes":               {sweep(8, reduce, by(3, 0, 64<<10)), Same, ""},
		"faster":                   {sweep(8, reduce, by(0.5, 0, all)), Faster, "(+100%)"},
		"more ranks, equal on bus": {sweep(64, reduce, same), Faster, "MiB"},
		"more ranks, slow":         {sweep(64, reduce, by(1.5, 0, all)), Slower, "GiB"},
		"a release without names":  {sweep(8, nil, by(2, 0, all)), Slower, "all_reduce_perf"},
		"another test":             {sweep(8, new("alltoall_perf"), same), Unknown, "no time in common"},
	} {
		t.Run(name, func(t *testing.T) {
			r := Compare(sweep(8, reduce, same), c.next, atFivePercent)
			if r.Verdict != c.want || !strings.Contains(r.Reason, c.says) {
				t.Errorf("%s: %s; want %s: %s", r.Verdict, r.Reason, c.want, c.says)
			}
		})
	}
}
