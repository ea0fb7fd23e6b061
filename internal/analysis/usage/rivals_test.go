package usage

import (
	"math"
	"testing"

	"github.com/rankprof/rankprof/internal/model"
	"github.com/rankprof/rankprof/internal/summary"
	"github.com/rankprof/rankprof/internal/trace"
)

// queuing makes a rank of 100 s. Its figures are in seconds.
func queuing(host string, cpus []int, running, queued, busy, throttled int64) *model.Rank {
	used := &summary.Usage{CPUNS: running * 1e9, Rivalry: &trace.Rivalry{
		CPUs: cpus, SpanNS: 100e9, BusyNS: busy * 1e9, CPUNS: running * 1e9, QueuedNS: queued * 1e9,
		ThrottledNS: throttled * 1e9, Names: []string{"hog"},
	}}
	used.CPUs = cpus
	rank := &model.Rank{Summary: &summary.Rank{Usage: used}}
	rank.Host = host
	rank.WallNS = 100e9
	return rank
}

func TestQueueingIsBlamedOnWhoHadTheCPUs(t *testing.T) {
	first, both := []int{0}, []int{0, 1}
	for name, c := range map[string]struct {
		ranks              []*model.Rank
		foreign, throttled float64
	}{
		"a hog on its core": {
			[]*model.Rank{queuing("a", first, 50, 50, 100, 0), queuing("a", []int{1}, 100, 0, 100, 0)}, 1, 0,
		},
		"two ranks on a core": {
			[]*model.Rank{queuing("a", first, 50, 50, 100, 0), queuing("a", first, 50, 50, 100, 0)}, 0, 0,
		},
		"the same on two hosts": {
			[]*model.Rank{queuing("a", first, 50, 50, 100, 0), queuing("b", first, 50, 50, 100, 0)}, 1, 0,
		},
		"hogs among unbound ranks": {
			[]*model.Rank{queuing("a", both, 50, 50, 200, 0), queuing("a", both, 50, 50, 200, 0)}, 1, 0,
		},
		"two ranks and a hog": {
			[]*model.Rank{queuing("a", first, 33, 67, 100, 0), queuing("a", first, 33, 67, 100, 0)}, 0.25, 0,
		},
		"a quota":      {[]*model.Rank{queuing("a", both, 50, 50, 50, 50)}, 0, 1},
		"no telemetry": {[]*model.Rank{{Summary: &summary.Rank{}}}, 0, 0},
	} {
		got := Rivals(c.ranks)[0]
		if math.Abs(got.ForeignShare-c.foreign) > 0.03 || got.ThrottledShare != c.throttled ||
			len(got.Names) > 0 != (c.foreign > 0) {
			t.Errorf("%s: got %+v", name, got)
		}
	}
}
