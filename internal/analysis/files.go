package analysis

import (
	"cmp"
	"maps"
	"slices"

	"github.com/rankprof/rankprof/internal/analysis/waits"
	"github.com/rankprof/rankprof/internal/model"
	"github.com/rankprof/rankprof/internal/report"
	"github.com/rankprof/rankprof/internal/trace"
)

// fileSums has the ranks' I/O by path.
type fileSums map[string]report.FileTotal

// add takes a rank. Its waiting for other ranks in a collective call on a file is no fault of that file.
func (s fileSums) add(rank *model.Rank, waiting *waits.Rank) {
	waitNS := map[trace.NameID]int64{}
	for _, wait := range waiting.WaitByName {
		waitNS[wait.Name] += wait.WaitNS
	}
	for name, total := range rank.Totals {
		if !total.Class.IsOnFile() {
			continue
		}
		path := cmp.Or(total.Path, model.OtherFiles)
		sum := s[path]
		sum.Path = path
		sum.Calls += total.Calls
		sum.Bytes += total.Bytes
		sum.TotalNS += max(0, total.NS-waitNS[name])
		s[path] = sum
	}
}

func (s fileSums) largestFirst() []report.FileTotal {
	list := slices.AppendSeq([]report.FileTotal{}, maps.Values(s))
	slices.SortFunc(list, func(a, b report.FileTotal) int {
		return cmp.Or(cmp.Compare(b.TotalNS, a.TotalNS), cmp.Compare(a.Path, b.Path))
	})
	return list
}
