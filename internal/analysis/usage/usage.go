// Package usage sums up telemetry, and finds ranks that are badly placed or run out of memory.
package usage

import (
	"cmp"
	"maps"
	"slices"

	"github.com/rankprof/rankprof/internal/finding"
	"github.com/rankprof/rankprof/internal/model"
	"github.com/rankprof/rankprof/internal/report"
	"github.com/rankprof/rankprof/internal/summary"
)

// Result is what a run's telemetry says.
type Result struct {
	Devices  []report.DeviceReport
	Findings []finding.Finding
}

// A rank is one that has telemetry.
type rank struct {
	*model.Rank
	usage *summary.Usage
}

// A node has the ranks that shared a kernel.
type node struct {
	name    string
	ranks   []*rank
	watcher *rank
}

// Analyse compares the summaries of each node's ranks.
func Analyse(run *model.Run) Result {
	result := Result{Devices: []report.DeviceReport{}}
	byName := map[string]*node{}
	for _, own := range run.Ranks {
		if own.Summary.Usage == nil {
			continue
		}
		r := &rank{own, own.Summary.Usage}
		name := cmp.Or(r.Machine, r.Host)
		n := cmp.Or(byName[name], &node{name: name, watcher: r})
		byName[name] = n
		n.ranks = append(n.ranks, r)
		if r.usage.NodePoints > n.watcher.usage.NodePoints {
			n.watcher = r
		}
	}
	nodes := slices.SortedFunc(maps.Values(byName), func(a, b *node) int {
		return a.ranks[0].Rank.Rank - b.ranks[0].Rank.Rank
	})
	for _, n := range nodes {
		for _, d := range n.watcher.usage.Devices {
			result.Devices = append(result.Devices, d.DeviceReport)
		}
	}
	result.Findings = slices.Concat(memoryGrowth(run, nodes), sharedGPUs(nodes), sharedCores(nodes))
	return result
}

func numbersOf(ranks []*rank) []int {
	numbers := make([]int, len(ranks))
	for i, r := range ranks {
		numbers[i] = r.Rank.Rank
	}
	return numbers
}

// addCase makes a finding's first case its summary.
func addCase(f *finding.Finding, ranks []*rank, text string) {
	f.Summary = cmp.Or(f.Summary, text)
	f.Ranks = append(f.Ranks, numbersOf(ranks)...)
	if len(f.Evidence) < finding.MaxEvidence {
		f.Evidence = append(f.Evidence, text)
	}
}

func ifAny(f finding.Finding) []finding.Finding {
	if f.Summary == "" {
		return nil
	}
	slices.Sort(f.Ranks)
	f.Ranks = slices.Compact(f.Ranks)
	return []finding.Finding{f}
}
