package usage

import (
	"cmp"
	"fmt"
	"maps"
	"slices"

	"github.com/rankprof/rankprof/internal/base/words"
	"github.com/rankprof/rankprof/internal/finding"
	"github.com/rankprof/rankprof/internal/model"
)

// Crowding looks for more ranks than CPUs among the ranks of a host that have one affinity.
func Crowding(all []*model.Rank) []finding.Finding {
	byPlace := map[string][]*model.Rank{}
	for _, rank := range all {
		if len(rank.CPUs) > 0 {
			place := fmt.Sprint(rank.Machine, rank.CPUs)
			byPlace[place] = append(byPlace[place], rank)
		}
	}
	f := finding.Finding{
		ID: finding.SharedCores, Severity: finding.Info,
		Fix: "Run at most one rank a core (check srun's -c and --cpu-bind, " +
			"or mpirun's --bind-to) before trusting these times.",
	}
	for _, place := range slices.Sorted(maps.Keys(byPlace)) {
		if ranks := byPlace[place]; len(ranks) > len(ranks[0].CPUs) {
			text := fmt.Sprintf("%d ranks share %s on %s", len(ranks), words.Count(len(ranks[0].CPUs), "CPU"), ranks[0].Machine)
			f.Summary = cmp.Or(f.Summary, text+", so time in calls includes waiting for a core")
			f.Ranks = append(f.Ranks, model.Numbers(ranks)...)
			f.Evidence = finding.FirstFew(append(f.Evidence, text))
		}
	}
	if len(f.Ranks) == 0 {
		return nil
	}
	slices.Sort(f.Ranks)
	return []finding.Finding{f}
}
