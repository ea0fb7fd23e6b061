package analysis

import (
	"testing"

	"github.com/rankprof/rankprof/internal/model"
)

// A thread that is found asleep at one survey in ten sleeps for about a tenth of the time, however soon it woke.
func TestALookAtASleepingThreadStandsForOneSurvey(t *testing.T) {
	const lengthNS, periodNS = 10 * model.SurveyNS, 10_000_000
	asleep := &model.Stack{Frames: []*model.Frame{{Function: "pause_briefly", Library: "/app"}}}
	running := &model.Stack{Frames: []*model.Frame{{Function: "solve", Library: "/app"}}}
	stacks := &model.Stacks{
		PeriodNS: periodNS,
		Threads:  []model.SampledThread{{PID: 1, TID: 1, Latest: running}},
		Looks: func(visit func(*model.Sample)) error {
			visit(&model.Sample{UnixNS: model.SurveyNS, Stack: asleep, Blocked: true})
			visit(&model.Sample{UnixNS: model.SurveyNS + periodNS, Count: 1, Stack: running})
			return nil
		},
	}
	times := workingTimes(stacks, shift{lengthNS: lengthNS, ownNS: lengthNS})
	if got := times[sampleKey{stack: asleep, blocked: true}]; got != lengthNS/10 {
		t.Errorf("it slept for %d ns, want %d", got, lengthNS/10)
	}
}
