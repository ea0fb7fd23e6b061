package beat

import (
	"testing"
	"time"

	"pgregory.net/rapid"

	"github.com/rankprof/rankprof/internal/record/probe"
)

func TestABeatIsSoonEnoughForAFlush(t *testing.T) {
	if Interval > probe.FlushInterval {
		t.Errorf("a beat takes %v, but the probe counts on a flush every %v", Interval, probe.FlushInterval)
	}
}

func TestALongerIntervalTicksOnlyWithAShorterOne(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		at := origin.Add(time.Duration(rapid.Int64Range(0, 1e15).Draw(t, "age")))
		last := Last(Interval, at)
		if last.After(at) || at.Sub(last) >= Interval || !Last(8*Step, last).Equal(last) {
			t.Fatalf("the last beat before %v is at %v", at.Sub(origin), last.Sub(origin))
		}
	})
}

func TestATickNeverComesBeforeItsTime(t *testing.T) {
	ticker := NewTicker(time.Hour)
	defer ticker.Stop()
	before := time.Now()
	ticker.Reset(Step)
	for count := range time.Duration(3) {
		due := Last(Step, before).Add((count + 1) * Step)
		if at := <-ticker.C; at.Before(due) {
			t.Fatalf("tick %d came %v early", count, due.Sub(at))
		}
	}
}
