package synthetic

import (
	"fmt"
	"path/filepath"
	"testing"

	"github.com/rankprof/rankprof/internal/rundir"
	"github.com/rankprof/rankprof/internal/trace"
)

func BenchmarkScan(b *testing.B) {
	for _, halo := range []bool{false, true} {
		job := WithStraggler(4, 1, halo)
		job.Steps *= 20
		dir := filepath.Join(b.TempDir(), "run")
		if err := job.Write(dir); err != nil {
			b.Fatal(err)
		}
		log, err := rundir.ReadLog(rundir.LogPath(dir, 0))
		if err != nil {
			b.Fatal(err)
		}
		source := log.Rank().Trace
		for _, requests := range []bool{false, true} {
			b.Run(fmt.Sprintf("halo=%t/requests=%t", halo, requests), func(b *testing.B) {
				query := trace.Everything
				query.Requests = requests
				calls := 0
				for b.Loop() {
					if err := source.Scan(query, func(*trace.Record, []trace.RequestEvent) { calls++ }); err != nil {
						b.Fatal(err)
					}
				}
				b.ReportMetric(float64(b.Elapsed().Nanoseconds())/float64(calls), "ns/call")
			})
		}
	}
}
