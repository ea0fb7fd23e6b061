package functions

import (
	"slices"

	"github.com/rankprof/rankprof/internal/analysis/frames"
	"github.com/rankprof/rankprof/internal/model"
	"github.com/rankprof/rankprof/internal/summary"
	"github.com/rankprof/rankprof/internal/trace"
)

// periodCount is the number of parts into which a rank's life is cut.
const periodCount = 64

// PythonTimes sums the samples of a rank's main threads that are in Python. A loader's workers make no collectives.
type PythonTimes struct {
	stacks   *trace.Stacks
	life     trace.Interval
	meanings map[*trace.Stack]meaning
	// driver is the first main thread that ran Python.
	driver   int
	previous frames.Activity
	result   summary.Python
	setUp    []trace.Interval
	// periods has what was done in each equal part of the rank's life.
	periods [periodCount]trace.Checkpoint
}

type meaning struct {
	activity frames.Activity
	isPython bool
}

// NewPythonTimes is for a rank that has stacks.
func NewPythonTimes(rank *model.Rank) *PythonTimes {
	return &PythonTimes{
		stacks: rank.Stacks, life: trace.Interval{StartNS: rank.LastSeenNS - rank.WallNS, EndNS: rank.LastSeenNS},
		meanings: map[*trace.Stack]meaning{}, driver: trace.None,
	}
}

// Add takes the next sample.
func (p *PythonTimes) Add(s *trace.Sample) {
	if !p.stacks.Threads[s.Thread].IsMain() {
		return
	}
	m, known := p.meanings[s.Stack]
	if !known {
		m.activity, _ = frames.Classify(s.Stack)
		m.isPython = slices.ContainsFunc(s.Stack.Frames, func(f *trace.Frame) bool { return f.Python })
		p.meanings[s.Stack] = m
	}
	if !m.isPython {
		return
	} else if p.driver == trace.None {
		p.driver = s.Thread
	}
	during := trace.Interval{StartNS: s.UnixNS, EndNS: s.UnixNS + s.Count*p.stacks.PeriodNS}
	switch {
	case m.activity == frames.InCollective:
		p.addCollective(during)
	case m.activity == frames.Connecting && p.result.Collectives == nil:
		p.result.ConnectedNS = during.EndNS
		p.setUp = append(p.setUp, during)
	// A child's imports do not keep the rank from working.
	case m.activity == frames.Connecting, m.activity == frames.Importing && s.Thread == p.driver:
		p.setUp = append(p.setUp, during)
	}
	if s.Thread == p.driver {
		p.previous = m.activity
	}
}

func (p *PythonTimes) addCollective(during trace.Interval) {
	if p.result.Collectives == nil {
		p.result.Collectives = &during
	}
	p.result.Collectives = new(p.result.Collectives.Join(during))
	last := len(p.periods) - 1
	first := min(max(0, int((during.StartNS-p.life.StartNS)/(p.life.DurationNS()/periodCount+1))), last)
	if p.previous != frames.InCollective {
		p.periods[first].Calls++
	}
	for i := first; during.DurationNS() > 0; i++ {
		part := during
		if i < last {
			part.EndNS = max(part.StartNS, min(part.EndNS, p.life.Part(i, periodCount).EndNS))
		}
		p.periods[i].CommunicationNS += part.DurationNS()
		during.StartNS = part.EndNS
	}
}

// Result is nil if the rank ran no Python.
func (p *PythonTimes) Result() *summary.Python {
	if p.driver == trace.None {
		return nil
	}
	result := p.result
	// Samples in a row lie about a period apart, and are joined.
	for i := range p.setUp {
		p.setUp[i].EndNS += p.stacks.PeriodNS / 2
	}
	result.SetUp = trace.Union(p.setUp)
	for i := range result.SetUp {
		result.SetUp[i].EndNS -= p.stacks.PeriodNS / 2
	}
	sum := trace.Checkpoint{UnixNS: p.life.StartNS}
	result.History = trace.History{sum}
	for i, period := range p.periods {
		sum.UnixNS = p.life.Part(i, periodCount).EndNS
		sum.Calls += period.Calls
		sum.CommunicationNS += period.CommunicationNS
		result.History = append(result.History, sum)
	}
	return &result
}
