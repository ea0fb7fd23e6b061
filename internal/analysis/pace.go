package analysis

import (
	"slices"

	"github.com/rankprof/rankprof/internal/analysis/waits"
	"github.com/rankprof/rankprof/internal/model"
	"github.com/rankprof/rankprof/internal/report"
)

// A shift is the time in which a rank takes part in the job.
type shift struct {
	startNS, lengthNS int64 // by its own clock
	ownNS             int64 // the part in which it did not depend on others
}

// pace says how long each rank works and waits, by position.
type pace struct {
	shifts  []shift
	waiting *waits.Result
	// sampledNS is the sampling period if all this is known only from stacks, and else 0.
	sampledNS int64
}

// paceOf is nil if the ranks are not seen to communicate.
func paceOf(run *model.Run, waiting *waits.Result) *pace {
	if len(run.Ranks) < 2 {
		return nil
	}
	if len(waiting.Groups) == 0 {
		if p := paceFromStacks(run); p != nil {
			return p
		}
	}
	if !slices.ContainsFunc(run.Ranks, func(r *model.Rank) bool {
		return r.World != nil && r.World.Size > 1
	}) && len(waiting.Groups) == 0 {
		return nil
	}
	p := &pace{waiting: waiting}
	for position, rank := range run.Ranks {
		p.shifts = append(p.shifts, shift{rank.WorkStartNS, rank.WorkNS, max(0, ownNS(rank)-waiting.Ranks[position].SpinNS)})
	}
	return p
}

// efficiency gives the POP efficiencies, with the ranks' own time as the useful time.
func (p *pace) efficiency() *report.Efficiency {
	var sum, most, longest float64
	for _, s := range p.shifts {
		sum += float64(s.ownNS)
		most = max(most, float64(s.ownNS))
		longest = max(longest, float64(s.lengthNS))
	}
	if most == 0 {
		return nil
	}
	mean := sum / float64(len(p.shifts))
	return &report.Efficiency{LoadBalance: mean / most, Communication: most / longest, Parallel: mean / longest}
}
