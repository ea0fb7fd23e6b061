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

func (c cost) String() string {
	return fmt.Sprintf("%.1f s, %.1f s of CPU, %.0f MB", c.wallSeconds, c.cpuSeconds, c.peakMB)
}

// costOf gives the medians of several runs with at most 64 open files. Each must print what is wanted.
func (b *bench) costOf(repeats int, wanted string, args ...string) cost {
	var walls, cpus, peaks []float64
	for range repeats {
		timed := []string{"/usr/bin/time", "-f", "%U %S %M", "-o", "cost", "sh", "-c", `ulimit -n 64 && exec "$@"`, "sh"}
		result := b.run(append(timed, args...)...)
		if !strings.Contains(result.stdout, wanted) || strings.Contains(result.stdout, "damaged-input") {
			log.Fatalf("%v does not say %q:\n%s", args, wanted, result.stdout)
		}
		var user, system, kibibytes float64
		value(fmt.Sscan(string(value(os.ReadFile(filepath.Join(b.dir, "cost")))), &user, &system, &kibibytes))
		walls = append(walls, result.wall.Seconds())
		cpus = append(cpus, user+system)
		peaks = append(peaks, kibibytes*1024/1e6)
	}
	return cost{scalar.HighMedian(walls), scalar.HighMedian(cpus), scalar.HighMedian(peaks)}
}

// scale reports simulated runs of up to 100,000 ranks, with and without messages, beside the first release on 10,000.
// The Makefile has built that release and its generator.
func (b *bench) scale() (rows []row) {
	folder := filepath.Join(b.dir, "scale")
	reportBy := func(rankprof string, slow int) cost {
		defer func() { must(os.RemoveAll(folder)) }()
		return b.costOf(3, fmt.Sprintf("[straggler] rank %d ", slow), rankprof, "report", folder)
	}
	for _, halo := range []bool{true, false} {
		kind := map[bool]string{true: "messages and collectives", false: "collectives only"}[halo]
		b.run(inCheckout("build/first/generate"), "-ranks=10000", "-slow=6363", fmt.Sprint("-halo=", halo), folder)
		first := reportBy(inCheckout("build/first/rankprof"), 6363)
		var smaller cost
		for _, ranks := range []int{1000, 10_000, 100_000} {
			log.Printf("reporting %d simulated ranks with %s", ranks, kind)
			must(synthetic.WithStraggler(ranks, ranks*7/11, halo).Write(folder))
			own := reportBy(b.rankprof, ranks*7/11)
			r := row{what: fmt.Sprintf("report of %d ranks, %s", ranks, kind), ours: own.String()}
			if smaller.cpuSeconds > 0 {
				growth := own.cpuSeconds / smaller.cpuSeconds
				r.beside = fmt.Sprintf("%.1f times the CPU time of a tenth", growth)
				r.target = "12 times, 1 GB"
				r.met = growth <= mostGrowth && own.peakMB <= 1000
			}
			rows = append(rows, r)
			smaller = own
		}
		ratio := smaller.wallSeconds / first.wallSeconds
		rows = append(rows, row{
			"  its time over the first release's for 10000", fmt.Sprintf("%.1f", ratio), first.String(), "4", ratio <= 4,
		})
	}
	return rows
}
