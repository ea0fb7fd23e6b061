package analysis

import (
	"cmp"
	"slices"

	"github.com/rankprof/rankprof/internal/model"
	"github.com/rankprof/rankprof/internal/report"
)

// files sums the ranks' I/O by path, with the most time first.
func files(ranks []*model.Rank) []report.FileTotal {
	list := []report.FileTotal{}
	positions := map[string]int{}
	for _, rank := range ranks {
		for _, total := range rank.Totals {
			if !total.Class.IsOnFile() {
				continue
			}
			path := cmp.Or(total.Path, model.OtherFiles)
			position, isKnown := positions[path]
			if !isKnown {
				position = len(list)
				positions[path] = position
				list = append(list, report.FileTotal{Path: path})
			}
			list[position].Calls += total.Calls
			list[position].Bytes += total.Bytes
			list[position].TotalNS += total.NS
		}
	}
	slices.SortFunc(list, func(a, b report.FileTotal) int {
		return cmp.Or(cmp.Compare(b.TotalNS, a.TotalNS), cmp.Compare(a.Path, b.Path))
	})
	return list
}
