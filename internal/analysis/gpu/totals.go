package gpu

import (
	"cmp"
	"slices"

	"github.com/rankprof/rankprof/internal/report"
	"github.com/rankprof/rankprof/internal/trace"
)

// addUp adds to some totals the rows of a profiler's statistics that are wanted, by name, and sorts them.
func addUp(totals []report.CallTotal, sums []trace.Sum, isWanted func(trace.Kind) bool) []report.CallTotal {
	positions := map[string]int{}
	for i, total := range totals {
		positions[total.Name] = i
	}
	for _, sum := range sums {
		if !isWanted(sum.Kind) {
			continue
		}
		if _, isKnown := positions[sum.Name]; !isKnown {
			positions[sum.Name] = len(totals)
			totals = append(totals, report.CallTotal{Name: sum.Name})
		}
		totals[positions[sum.Name]].Calls += sum.Calls
		totals[positions[sum.Name]].TotalNS += sum.TotalNS
	}
	return report.LargestFirst(totals)
}

func (a *analyser) callTotals(sums []trace.Sum) (totals []report.CallTotal) {
	for _, n := range a.names.all {
		if n.calls.Calls > 0 {
			totals = append(totals, n.calls)
		}
	}
	return addUp(totals, sums, isCall)
}

func (a *analyser) rangeTotals(sums []trace.Sum) []report.CallTotal {
	totals := addUp(nil, sums, trace.KindsOf(trace.Range, trace.Function).Has)
	for _, r := range a.regionTotals(trace.Range) {
		totals = append(totals, report.CallTotal{Name: r.Name, Calls: r.Calls, TotalNS: r.TotalNS, GPUNS: r.GPUNS})
	}
	return report.LargestFirst(totals)
}

// count adds a kernel or a copy to the totals of its name.
func (a *analyser) count(r *trace.Record, own *name) {
	if r.Kind == trace.Kernel {
		own.kernel.add(r)
		return
	}
	one := report.CopyTotal{Direction: own.text, Calls: 1, TotalNS: r.DurationNS()}
	if r.Bytes != trace.None {
		one.Bytes = new(r.Bytes)
	}
	a.copies.add(one)
}

func (a *analyser) copyTotals(sums []trace.Sum) []report.CopyTotal {
	for _, sum := range addUp(nil, sums, trace.KindsOf(trace.Copy).Has) {
		a.copies.add(report.CopyTotal{Direction: sum.Name, Calls: sum.Calls, TotalNS: sum.TotalNS})
	}
	return a.copies.finish()
}

type copyList []report.CopyTotal

func (l *copyList) add(more report.CopyTotal) {
	for i := range *l {
		if c := &(*l)[i]; c.Direction == more.Direction {
			c.Calls += more.Calls
			c.TotalNS += more.TotalNS
			c.Bytes = plus(c.Bytes, more.Bytes)
			return
		}
	}
	*l = append(*l, more)
}

func (l *copyList) finish() []report.CopyTotal {
	list := append([]report.CopyTotal{}, *l...)
	for i, c := range list {
		list[i].GBps = nil
		if c.Bytes != nil && c.TotalNS > 0 {
			list[i].GBps = new(float64(*c.Bytes) / float64(c.TotalNS))
		}
	}
	slices.SortFunc(list, func(a, b report.CopyTotal) int {
		return cmp.Or(cmp.Compare(b.TotalNS, a.TotalNS), cmp.Compare(a.Direction, b.Direction))
	})
	return list
}
