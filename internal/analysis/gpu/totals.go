package gpu

import (
	"cmp"
	"maps"
	"slices"

	"github.com/rankprof/rankprof/internal/base/scalar"
	"github.com/rankprof/rankprof/internal/report"
	"github.com/rankprof/rankprof/internal/trace"
)

// addUp joins the sums of the wanted kinds by name, the largest first.
func addUp(sums []trace.Sum, isWanted func(trace.Kind) bool) []report.CallTotal {
	totals := map[string]report.CallTotal{}
	for _, sum := range sums {
		if t := totals[sum.Name]; isWanted(sum.Kind) {
			totals[sum.Name] = report.CallTotal{Name: sum.Name, Calls: t.Calls + sum.Calls, TotalNS: t.TotalNS + sum.TotalNS}
		}
	}
	return slices.SortedFunc(maps.Values(totals), report.CallTotal.Compare)
}

func (a *analyser) callTotals(sums []trace.Sum) []report.CallTotal {
	for _, n := range a.names.all {
		if n.calls.Calls > 0 {
			sums = append(sums, n.calls)
		}
	}
	return addUp(sums, isCall)
}

func (a *analyser) rangeTotals(sums []trace.Sum) []report.CallTotal {
	totals := addUp(sums, trace.KindsOf(trace.Range, trace.Function).Has)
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
	for _, sum := range addUp(sums, trace.KindsOf(trace.Copy).Has) {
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
			c.Bytes = scalar.Sum(c.Bytes, more.Bytes)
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
