package main

import (
	"fmt"
	"log"
	"os"
	"path/filepath"
	"strings"

	"github.com/rankprof/rankprof/internal/base/scalar"
	"github.com/rankprof/rankprof/internal/rundir/synthetic"
)

// A cost is what a command took, as GNU time tells it.
type cost struct{ wallSeconds, cpuSeconds, peakMB float64 }

// scale reports simulated runs of 1,000 and 10,000 ranks, with and without messages.
func (b *bench) scale() (rows []row) {
	for _, halo := range []bool{true, false} {
		kind := "collectives only"
		if halo {
			kind = "messages and collectives"
		}
		small := b.reportCost(1000, halo)
		large := b.reportCost(10_000, halo)
		cpuRatio := large.cpuSeconds / small.cpuSeconds
		wallRatio := large.wallSeconds / small.wallSeconds
		memoryRatio := large.peakMB / small.peakMB
		rows = append(rows,
			row{
				"report of 10,000 ranks, " + kind, fmt.Sprintf("%.1f s, %.1f s of CPU", large.wallSeconds, large.cpuSeconds),
				fmt.Sprintf("1,000 ranks: %.2f s, %.2f s of CPU", small.wallSeconds, small.cpuSeconds), "10 s",
				large.wallSeconds <= 10,
			},
			row{
				"  its peak memory", fmt.Sprintf("%.0f MB", large.peakMB), fmt.Sprintf("1,000 ranks: %.0f MB", small.peakMB),
				"1 GB", large.peakMB <= 1000,
			},
			row{
				"  over that of 1,000 ranks", fmt.Sprintf("CPU %.1f, memory %.1f", cpuRatio, memoryRatio),
				fmt.Sprintf("wall time %.1f", wallRatio),
				"12", max(cpuRatio, memoryRatio) <= 12,
			},
		)
	}
	return rows
}

// reportCost is the median of several reports, each of which must name the straggler with 64 open files at most.
func (b *bench) reportCost(ranks int, halo bool) cost {
	const repeats = 5
	slow := ranks * 7 / 11
	folder := filepath.Join(b.dir, "scale")
	log.Printf("reporting %d simulated ranks, %d times", ranks, repeats)
	must(synthetic.WithStraggler(ranks, slow, halo).Write(folder))
	var walls, cpus, peaks []float64
	for range repeats {
		result := b.run("/usr/bin/time", "-f", "%U %S %M", "-o", "cost", "sh", "-c", `ulimit -n 64 && exec "$0" report "$1"`,
			b.rankprof, folder)
		if !strings.Contains(result.stdout, fmt.Sprintf("[straggler] rank %d ", slow)) ||
			strings.Contains(result.stdout, "damaged-input") {
			log.Fatalf("rank %d is not named:\n%s", slow, result.stdout)
		}
		var user, system, kibibytes float64
		value(fmt.Sscan(string(value(os.ReadFile(filepath.Join(b.dir, "cost")))), &user, &system, &kibibytes))
		walls = append(walls, result.wall.Seconds())
		cpus = append(cpus, user+system)
		peaks = append(peaks, kibibytes*1024/1e6)
	}
	must(os.RemoveAll(folder))
	return cost{scalar.HighMedian(walls), scalar.HighMedian(cpus), scalar.HighMedian(peaks)}
}
