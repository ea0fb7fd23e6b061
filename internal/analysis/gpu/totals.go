package gpu

import (
	"cmp"
	"slices"

	"github.com/rankprof/rankprof/internal/report"
	"github.com/rankprof/rankprof/internal/trace"
)

// addUp joins rows of one name, and sorts them.
func addUp(rows []trace.Sum) (totals []report.CallTotal) {
	positions := map[string]int{}
	for _, row := range rows {
		if _, isKnown := positions[row.Name]; !isKnown {
			positions[row.Name] = len(totals)
			totals = append(totals, report.CallTotal{Name: row.Name})
		}
		total := &totals[positions[row.Name]]
		total.Calls += row.Calls
		total.TotalNS += row.TotalNS
	}
	return report.LargestFirst(totals)
}

func isCall(kind trace.Kind) bool {
	return kind == trace.HIP || kind == trace.HSA || kind == trace.RCCL || kind == trace.MPI ||
		kind == trace.Collective
}

func (t *timeline) callTotals() []report.CallTotal {
	rows := make([]trace.Sum, t.Names.Len())
	for i := range t.Spans {
		if s := &t.Spans[i]; isCall(s.Kind) && t.hasSpan(int32(i)) {
			rows[s.Name] = trace.Sum{
				Name: t.Names.Value(s.Name), Calls: rows[s.Name].Calls + 1, TotalNS: rows[s.Name].TotalNS + s.DurationNS(),
			}
		}
	}
	return addUp(append(slices.DeleteFunc(rows, func(row trace.Sum) bool { return row.Calls == 0 }), t.sums(isCall)...))
}

func (t *timeline) rangeTotals() []report.CallTotal {
	totals := addUp(t.sums(func(kind trace.Kind) bool {
		return kind == trace.Range || kind == trace.Function
	}))
	for _, r := range t.regions(trace.Range) {
		totals = append(totals, report.CallTotal{Name: r.Name, Calls: r.Calls, TotalNS: r.TotalNS, GPUNS: r.GPUNS})
	}
	return report.LargestFirst(totals)
}

func (t *timeline) copyTotals() []report.CopyTotal {
	var copies copyList
	for i := range t.Transfers {
		if transfer := &t.Transfers[i]; t.hasRecord(len(t.Kernels) + i) {
			one := report.CopyTotal{Direction: t.Names.Value(transfer.Name), Calls: 1, TotalNS: transfer.DurationNS()}
			if transfer.Bytes != trace.None {
				one.Bytes = new(transfer.Bytes)
			}
			copies.add(one)
		}
	}
	for _, sum := range t.sums(is(trace.Copy)) {
		copies.add(report.CopyTotal{Direction: sum.Name, Calls: sum.Calls, TotalNS: sum.TotalNS})
	}
	return copies.finish()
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
