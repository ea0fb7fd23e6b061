package analysis

import (
	"cmp"
	"slices"

	"github.com/rankprof/rankprof/internal/analysis/waits"
	"github.com/rankprof/rankprof/internal/base/scalar"
	"github.com/rankprof/rankprof/internal/model"
	"github.com/rankprof/rankprof/internal/report"
	"github.com/rankprof/rankprof/internal/trace"
)

// A siteKey is a row of the report's sites. Several addresses may have one line, as in a loop that was unrolled.
type siteKey struct {
	call, function, file string
	line                 int
}

func siteOf(total *model.Total) siteKey {
	if total.Site == nil {
		return siteKey{call: total.Name}
	}
	return siteKey{total.Name, total.Site.Function, total.Site.File, total.Site.Line}
}

func hasSites(class trace.Class) bool {
	return class.IsMPI() || class == trace.ClassHIP || class == trace.ClassRCCL
}

// siteSums adds up ranks' calls by site.
type siteSums map[siteKey]*report.SiteTotal

func (s siteSums) row(total *model.Total) *report.SiteTotal {
	key := siteOf(total)
	if s[key] == nil {
		s[key] = &report.SiteTotal{
			Call: key.call, Function: scalar.UnlessZero(key.function), File: scalar.UnlessZero(key.file),
			Line: scalar.UnlessZero(key.line),
		}
	}
	return s[key]
}

// add takes a rank. Its calls of MPI that did not wait have a wait of 0 only if its waiting was measured.
func (s siteSums) add(rank *model.Rank, waiting *waits.Rank, isMeasured bool) {
	for _, total := range rank.Totals {
		if !hasSites(total.Class) {
			continue
		}
		row := s.row(total)
		row.Calls += total.Calls
		row.TotalNS += total.NS
		if isMeasured && total.Class.IsMPI() && row.WaitNS == nil {
			row.WaitNS = new(int64)
		}
	}
	for _, wait := range waiting.WaitByName {
		if total := rank.Totals[wait.Name]; total != nil && hasSites(total.Class) {
			row := s.row(total)
			row.WaitNS = new(scalar.OrZero(row.WaitNS) + wait.WaitNS)
		}
	}
}

func (s siteSums) largestFirst() []report.SiteTotal {
	list := make([]report.SiteTotal, 0, len(s))
	for _, row := range s {
		list = append(list, *row)
	}
	slices.SortFunc(list, func(a, b report.SiteTotal) int {
		return cmp.Or(cmp.Compare(b.TotalNS, a.TotalNS), cmp.Compare(a.Call, b.Call),
			cmp.Compare(scalar.OrZero(a.Function), scalar.OrZero(b.Function)),
			cmp.Compare(scalar.OrZero(a.File), scalar.OrZero(b.File)),
			cmp.Compare(scalar.OrZero(a.Line), scalar.OrZero(b.Line)))
	})
	return list
}
