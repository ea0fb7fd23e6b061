package functions

import (
	"maps"
	"testing"

	"github.com/rankprof/rankprof/internal/trace"
)

func TestOnlyWorkOutsideCommunicationIsComputingOrBlocked(t *testing.T) {
	under := func(function, library string) *trace.Stack {
		return &trace.Stack{Frames: []*trace.Frame{{Function: function, Library: library}, {Function: "main", Library: "a"}}}
	}
	solving := under("solve", "a")
	c := NewCounter(&trace.Stacks{Threads: []trace.SampledThread{{Latest: solving}}})
	c.Add(&trace.Sample{Stack: solving, Count: 5})
	c.Add(&trace.Sample{Stack: solving, Count: 2, Queued: true})
	c.Add(&trace.Sample{Stack: under("nanosleep", "libc.so.6"), Count: 7, Blocked: true})
	c.Add(&trace.Sample{Stack: under("MPI_Barrier", "libmpi.so.40"), Count: 90})
	c.Add(&trace.Sample{Stack: under("MPI_Init", "libmpi.so.40"), Count: 20, Blocked: true})
	result := c.Result()
	got := map[string][2]int64{}
	for i, working := range result.Working {
		got[result.Totals[i].Name] = [2]int64{working.Computing, working.Blocked}
	}
	want := map[string][2]int64{"solve": {5, 0}, "main": {0, 7}, "nanosleep": {}, "MPI_Barrier": {}, "MPI_Init": {0, 20}}
	if !maps.Equal(got, want) {
		t.Errorf("got %v, want %v", got, want)
	}
}
