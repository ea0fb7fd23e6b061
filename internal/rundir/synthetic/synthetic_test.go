package synthetic

import (
	"os"
	"path/filepath"
	"runtime"
	"testing"

	"github.com/rankprof/rankprof/internal/model"
	"github.com/rankprof/rankprof/internal/rundir"
	"github.com/rankprof/rankprof/internal/trace"
)

func written(t testing.TB, job Job) (dir string) {
	dir = filepath.Join(t.TempDir(), "run")
	if err := job.Write(dir); err != nil {
		t.Fatal(err)
	}
	return dir
}

func rankOf(t testing.TB, dir string, rank int) *model.Rank {
	log, err := rundir.ReadLog(rundir.LogPath(dir, rank))
	if err != nil {
		t.Fatal(err)
	}
	return log.Rank()
}

func TestThinnedRanksHaveTheSameCollectivesAtTheStartMiddleAndEnd(t *testing.T) {
	job := WithStraggler(4, 1, true)
	job.Steps = 30_000
	job.MaxSize = 100 << 10
	job.RanksPerHost = 1
	job.Clocks = map[int]Clock{1: {OffsetNS: 7e6, DriftPPM: 20}, 2: {OffsetNS: -5e6}}
	dir := written(t, job)
	ranksWith := map[int64]int{}
	for number := range job.Ranks {
		rank := rankOf(t, dir, number)
		err := rank.Trace.Scan(trace.Everything, func(r *trace.Record, _ []trace.RequestEvent) {
			if r.Name == allreduce {
				ranksWith[r.Sequence]++
			}
		})
		info, statErr := os.Stat(rank.File)
		if err != nil || statErr != nil || info.Size() > job.MaxSize || rank.Totals[allreduce].Calls != int64(job.Steps) {
			t.Fatalf("got %v, %v, %+v", err, info, rank.Totals[allreduce])
		}
	}
	var inThird [3]int
	for step, ranks := range ranksWith {
		if ranks == job.Ranks {
			inThird[int(step)*3/job.Steps]++
		}
	}
	if min(inThird[0], inThird[1], inThird[2]) < 50 {
		t.Errorf("the ranks have %v steps in common", inThird)
	}
}

func BenchmarkReadRank(b *testing.B) {
	const count = 1000
	dir := written(b, WithStraggler(count, 1, false))
	ranks := make([]*model.Rank, count)
	var before, after runtime.MemStats
	runtime.GC()
	runtime.GC()
	runtime.ReadMemStats(&before)
	b.ReportAllocs()
	for i := 0; b.Loop(); i++ {
		ranks[i%count] = rankOf(b, dir, i%count)
	}
	runtime.GC()
	runtime.GC()
	runtime.ReadMemStats(&after)
	b.ReportMetric(float64(after.HeapAlloc-before.HeapAlloc)/float64(min(b.N, len(ranks))), "B/rank")
	runtime.KeepAlive(ranks)
}
