package progress

import (
	"testing"
	"time"
)

func TestTheLineCountsTheOutermostPassOfThePhase(t *testing.T) {
	expect := func(read, written int64, want string) {
		t.Helper()
		if got := describe(read, written, 12*time.Second); got != want {
			t.Errorf("got %q, want %q", got, want)
		}
	}
	Phase("reading")
	Begin(5).End()
	Phase("analysing")
	Begin(5).End()
	outer := Begin(10)
	outer.Step()
	inner := Begin(3)
	inner.Step()
	inner.End()
	outer.Step()
	expect(2<<30, 100, "rankprof: analysing, pass 2: 2 of 10; 2.00 GiB read; 12 s")
	outer.End()
	expect(0, 3<<20, "rankprof: analysing; 3.00 MiB written; 12 s")
}
