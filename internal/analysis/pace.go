package analysis

import (
	"math"
	"slices"

	"github.com/rankprof/rankprof/internal/analysis/frames"
	"github.com/rankprof/rankprof/internal/analysis/waits"
	"github.com/rankprof/rankprof/internal/model"
	"github.com/rankprof/rankprof/internal/parallel"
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
	if !slices.ContainsFunc(run.Ranks, func(r *model.Rank) bool { return r.World != nil && r.World.Size > 1 }) && len(waiting.Groups) == 0 {
		return nil
	}
	p := &pace{waiting: waiting}
	for position, rank := range run.Ranks {
		p.shifts = append(p.shifts, shift{rank.WorkStartNS, rank.WorkNS, max(0, ownNS(rank)-waiting.Ranks[position].SpinNS)})
	}
	return p
}

// sampledWaits is what a rank's stacks say of its time in torch.distributed.
type sampledWaits struct {
	firstNS, lastNS        int64
	collectiveNS, setUpNS  int64
	periodNS               int64
	isRead, hasPythonFrame bool
}

// paceFromStacks serves jobs on gloo, whose calls the probe does not see.
func paceFromStacks(run *model.Run) *pace {
	all := make([]sampledWaits, len(run.Ranks))
	parallel.Each(len(all), func(i int) { all[i] = sampleWaits(run.Ranks[i].Stacks) })
	firstNS, lastNS := int64(math.MaxInt64), int64(0)
	for _, w := range all {
		if !w.isRead || !w.hasPythonFrame {
			return nil
		}
		if w.collectiveNS > 0 {
			firstNS, lastNS = min(firstNS, w.firstNS), max(lastNS, w.lastNS)
		}
	}
	if lastNS == 0 {
		return nil
	}
	group := &waits.Group{WaitNS: map[int]int64{}}
	p := &pace{waiting: &waits.Result{Ranks: make([]waits.Rank, len(all)), Groups: []*waits.Group{group}}, sampledNS: all[0].periodNS}
	for position, w := range all {
		group.WaitNS[position] = w.collectiveNS
		p.shifts = append(p.shifts, shift{firstNS, lastNS - firstNS, max(0, lastNS-firstNS-w.collectiveNS-w.setUpNS)})
	}
	return p
}

func sampleWaits(stacks *model.Stacks) (w sampledWaits) {
	if stacks == nil {
		return w
	}
	type meaning struct {
		activity frames.Activity
		isPython bool
	}
	meanings, byThread := map[*model.Stack]meaning{}, make([]sampledWaits, len(stacks.Threads))
	err := stacks.Samples(func(s *model.Sample) {
		if s.Thread >= len(byThread) || !stacks.Threads[s.Thread].IsMain() {
			return
		}
		m, known := meanings[s.Stack]
		if !known {
			m.activity, _ = frames.Classify(s.Stack)
			m.isPython = slices.ContainsFunc(s.Stack.Frames, func(f *model.Frame) bool { return f.Python })
			meanings[s.Stack] = m
		}
		if m.isPython {
			byThread[s.Thread].add(m.activity, s.UnixNS, s.Count*stacks.PeriodNS)
		}
	})
	for _, thread := range byThread {
		if thread.hasPythonFrame && (!w.hasPythonFrame || thread.collectiveNS > w.collectiveNS) {
			w = thread
		}
	}
	w.isRead, w.periodNS = err == nil, stacks.PeriodNS
	return w
}

func (w *sampledWaits) add(activity frames.Activity, startNS, ns int64) {
	w.hasPythonFrame = true
	switch {
	case activity == frames.InCollective:
		if w.collectiveNS == 0 && w.firstNS == 0 {
			w.firstNS = startNS
		}
		w.collectiveNS, w.lastNS = w.collectiveNS+ns, startNS+ns
	case activity == frames.Connecting && w.collectiveNS == 0:
		// The job begins when the ranks have found each other.
		w.firstNS, w.setUpNS = startNS+ns, 0
	case activity != frames.Working && w.firstNS != 0:
		w.setUpNS += ns
	}
}

// efficiency gives the POP efficiencies, with the ranks' own time as the useful time.
func (p *pace) efficiency() *model.Efficiency {
	var sum, most, longest float64
	for _, s := range p.shifts {
		sum, most, longest = sum+float64(s.ownNS), max(most, float64(s.ownNS)), max(longest, float64(s.lengthNS))
	}
	if most == 0 {
		return nil
	}
	mean := sum / float64(len(p.shifts))
	return &model.Efficiency{LoadBalance: mean / most, Communication: most / longest, Parallel: mean / longest}
}
