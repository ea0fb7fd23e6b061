package functions

import (
	"github.com/rankprof/rankprof/internal/analysis/frames"
	"github.com/rankprof/rankprof/internal/summary"
	"github.com/rankprof/rankprof/internal/trace"
)

// States sums the samples of the thread that drives the rank. It is nil if that has none.
func (c *Counter) States() *summary.States {
	driver := frames.MainThread(c.stacks)
	if driver == trace.None || c.threads[driver].all == 0 {
		return nil
	}
	states := &summary.States{}
	for stack, counts := range c.threads[driver].stacks {
		times := timesFor(states, stack)
		times.RunningNS += counts.running * c.stacks.PeriodNS
		times.BlockedNS += counts.blocked * c.stacks.PeriodNS
		times.QueuedNS += counts.queued * c.stacks.PeriodNS
	}
	return states
}

// addWork says in which functions the driving thread computed and was blocked. Those parts of its time include
// MPI_Init and MPI_Finalize.
func (c *Counter) addWork(stack *trace.Stack, counts stateCounts) {
	var states summary.States
	if times := timesFor(&states, stack); times != &states.Working && times != &states.Starting {
		return
	}
	folded := frames.Fold(stack)
	add := func(frame *trace.Frame, running, blocked int64) {
		s := c.shareOf(frame)
		s.Computing += running
		s.Blocked += blocked
	}
	if payer := folded.Frames[frames.Payer(folded, false)]; !payer.Python {
		add(payer, counts.running, 0)
	}
	if payer := folded.Frames[frames.Payer(folded, true)]; !payer.Python {
		add(payer, 0, counts.blocked)
	}
	if python := frames.FromPython(folded); python != nil {
		add(python[0], counts.running, counts.blocked)
	}
}

func timesFor(states *summary.States, stack *trace.Stack) *summary.StateTimes {
	activity, _ := frames.Classify(stack)
	if call := frames.MPICall(stack); call >= 0 {
		switch stack.Frames[call].Function {
		case "MPI_Init", "MPI_Init_thread", "MPI_Finalize":
			return &states.Starting
		case "MPI_Wtime":
			return &states.Working
		}
		return &states.Communicating
	}
	switch {
	case activity == frames.InCollective:
		return &states.Communicating
	case activity == frames.WaitingForGPU, frames.IsInRuntimeOfGPU(stack):
		return &states.OnGPU
	case frames.IsOnFiles(stack):
		return &states.OnFiles
	}
	return &states.Working
}
