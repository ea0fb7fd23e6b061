package stragglers

import (
	"testing"

	"github.com/rankprof/rankprof/internal/trace"
)

// A thread that is found asleep at one survey in ten sleeps for about a tenth of the time, however soon it woke.
func TestALookAtASleepingThreadStandsForOneSurvey(t *testing.T) {
	const lengthNS, periodNS = 10 * trace.SurveyNS, 10_000_000
	asleep := &trace.Stack{Frames: []*trace.Frame{{Function: "pause_briefly", Library: "/app"}}}
	running := &trace.Stack{Frames: []*trace.Frame{{Function: "solve", Library: "/app"}}}
	stacks := &trace.Stacks{
		PeriodNS: periodNS,
		Threads:  []trace.SampledThread{{PID: 1, TID: 1, Latest: running}},
		BlockedSamples: func(visit func(*trace.Sample)) error {
			visit(&trace.Sample{UnixNS: trace.SurveyNS, Stack: asleep, Blocked: true})
			visit(&trace.Sample{UnixNS: trace.SurveyNS + periodNS, Count: 1, Stack: running})
			return nil
		},
	}
	times := workingTimes(stacks, &RankTime{Covered: trace.Interval{EndNS: lengthNS}, WorkNS: lengthNS})
	if got := times[sampleKey{stack: asleep, blocked: true}]; got != lengthNS/10 {
		t.Errorf("it slept for %d ns, want %d", got, lengthNS/10)
	}
}
