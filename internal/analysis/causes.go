package analysis

import (
	"slices"

	"github.com/rankprof/rankprof/internal/analysis/gpu"
	"github.com/rankprof/rankprof/internal/analysis/waits"
	"github.com/rankprof/rankprof/internal/base/scalar"
	"github.com/rankprof/rankprof/internal/finding"
	"github.com/rankprof/rankprof/internal/model"
	"github.com/rankprof/rankprof/internal/report"
)

// addCauses fills in what the report says of the ranks together, and returns the findings on lost time.
func addCauses(
	rep *report.Report, run *model.Run, waiting *waits.Result, gpus *gpu.Result, choice model.Filter, isHung bool,
) []finding.Finding {
	rep.CriticalPath = waiting.Path
	rep.Clocks = waiting.Clocks.Report()
	rep.Traffic = waiting.Traffic
	if rep.Traffic != nil {
		rep.Traffic.Pairs = slices.DeleteFunc(rep.Traffic.Pairs, func(f report.Flow) bool {
			return !choice.Ranks.Has(f.From) && !choice.Ranks.Has(f.To)
		})
	}
	crowding := sharedCores(run)
	least := usualThreshold
	if len(crowding) > 0 {
		least = sharedCoreThreshold
	}
	p := paceOf(run, waiting)
	var found []*straggler
	if p != nil {
		rep.Efficiency = p.efficiency()
		found = findStragglers(run, p, least)
	}
	switch {
	case isHung:
		// The hang swamps the ranks' totals, by which all of these compare them.
		return crowding
	case len(found) == 0:
		return lostTime(run, waiting, least, crowding)
	}
	finder := &excessFinder{run: run, shifts: p.shifts, gpus: gpus, profiles: map[int]functionProfile{}}
	for i, s := range found {
		if i < maxEvidence {
			s.excess = finder.find(s.position, s.comparablePeers(p), s.extraWorkNS())
		}
		entry := report.StragglerReport{
			Rank: s.Rank.Rank, GainNS: s.gainNS(), Kernel: scalar.UnlessZero(s.excess.kernel),
			ExcessNS: scalar.UnlessZero(s.excess.ns),
		}
		if s.excess.frame != nil {
			entry.Function = &s.excess.frame.Function
		}
		rep.Stragglers = append(rep.Stragglers, entry)
	}
	return append([]finding.Finding{stragglerFinding(run, p, found)}, crowding...)
}
