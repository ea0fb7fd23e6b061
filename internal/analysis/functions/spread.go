package functions

import (
	"cmp"
	"slices"

	"github.com/rankprof/rankprof/internal/report"
	"github.com/rankprof/rankprof/internal/trace"
)

// Spread sums functions over ranks. The order in which they are added does not matter.
type Spread struct {
	// SampledNS is the time of all threads that were not idle.
	SampledNS int64
	byKey     map[trace.FunctionKey]*report.FunctionSpread
}

// Add takes over a rank's sums, and frees what only this needs.
func (s *Spread) Add(number int, rank *Rank) {
	if s.byKey == nil {
		s.byKey = map[trace.FunctionKey]*report.FunctionSpread{}
	}
	period := rank.Sampling.PeriodNS
	s.SampledNS += rank.workingSamples * period
	for key, share := range rank.working {
		if share.under == 0 {
			continue
		}
		f := s.byKey[key]
		ownNS := share.own * period
		if f == nil {
			f = &report.FunctionSpread{Name: key.Name, Language: share.total.Language, MaxNS: -1}
			s.byKey[key] = f
		}
		f.OwnNS += ownNS
		f.TotalNS += share.under * period
		if ownNS > f.MaxNS || ownNS == f.MaxNS && number < f.MaxRank {
			f.MaxNS = ownNS
			f.MaxRank = number
			f.Library = share.total.Library
			f.File = share.total.File
			f.Line = share.total.Line
		}
	}
	rank.working = nil
}

// Sorted lists the functions by their own time.
func (s *Spread) Sorted() []report.FunctionSpread {
	list := make([]report.FunctionSpread, 0, len(s.byKey))
	for _, f := range s.byKey {
		list = append(list, *f)
	}
	slices.SortFunc(list, func(a, b report.FunctionSpread) int {
		return cmp.Or(cmp.Compare(b.OwnNS, a.OwnNS), cmp.Compare(a.Name, b.Name), compareTexts(a.Library, b.Library),
			compareTexts(a.File, b.File))
	})
	return list
}
