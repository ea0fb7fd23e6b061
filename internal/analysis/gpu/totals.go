package gpu

import (
	"cmp"
	"slices"

	"github.com/rankprof/rankprof/internal/model"
)

// addUp joins rows of one name, and sorts them.
func addUp(rows []model.Sum) (totals []model.CallTotal) {
	positions := map[string]int{}
	for _, row := range rows {
		if _, isKnown := positions[row.Name]; !isKnown {
			positions[row.Name] = len(totals)
			totals = append(totals, model.CallTotal{Name: row.Name})
		}
		total := &totals[positions[row.Name]]
		total.Calls += row.Calls
		total.TotalNS += row.TotalNS
	}
	return model.LargestFirst(totals)
}

func isCall(kind model.SpanKind) bool {
	return kind == model.SpanHIP || kind == model.SpanHSA || kind == model.SpanRCCL || kind == model.SpanMPI ||
		kind == model.SpanCollective
}

func (t *timeline) callTotals() []model.CallTotal {
	rows := make([]model.Sum, t.Names.Len())
	for i := range t.Spans {
		if s := &t.Spans[i]; isCall(s.Kind) && t.hasSpan(int32(i)) {
			rows[s.Name] = model.Sum{
				Name: t.Names.Value(s.Name), Calls: rows[s.Name].Calls + 1, TotalNS: rows[s.Name].TotalNS + s.DurationNS(),
			}
		}
	}
	return addUp(append(slices.DeleteFunc(rows, func(row model.Sum) bool { return row.Calls == 0 }), t.sums(isCall)...))
}

func (t *timeline) rangeTotals() []model.CallTotal {
	totals := addUp(t.sums(func(kind model.SpanKind) bool {
		return kind == model.SpanRange || kind == model.SpanFunction
	}))
	for _, r := range t.regions(model.SpanRange) {
		totals = append(totals, model.CallTotal{Name: r.Name, Calls: r.Calls, TotalNS: r.TotalNS, GPUNS: r.GPUNS})
	}
	return model.LargestFirst(totals)
}

func (t *timeline) copyTotals() []model.CopyTotal {
	var copies copyList
	for i := range t.Transfers {
		if transfer := &t.Transfers[i]; t.hasRecord(len(t.Kernels) + i) {
			one := model.CopyTotal{Direction: t.Names.Value(transfer.Name), Calls: 1, TotalNS: transfer.DurationNS()}
			if transfer.Bytes != model.None {
				one.Bytes = new(transfer.Bytes)
			}
			copies.add(one)
		}
	}
	for _, sum := range t.sums(is(model.SumTransfer)) {
		copies.add(model.CopyTotal{Direction: sum.Name, Calls: sum.Calls, TotalNS: sum.TotalNS})
	}
	return copies.finish()
}

type copyList []model.CopyTotal

func (l *copyList) add(more model.CopyTotal) {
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

func (l *copyList) finish() []model.CopyTotal {
	list := append([]model.CopyTotal{}, *l...)
	for i, c := range list {
		list[i].GBps = nil
		if c.Bytes != nil && c.TotalNS > 0 {
			list[i].GBps = new(float64(*c.Bytes) / float64(c.TotalNS))
		}
	}
	slices.SortFunc(list, func(a, b model.CopyTotal) int {
		return cmp.Or(cmp.Compare(b.TotalNS, a.TotalNS), cmp.Compare(a.Direction, b.Direction))
	})
	return list
}
