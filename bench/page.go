package main

import (
	"fmt"
	"log"
	"os"
	"path/filepath"

	"github.com/rankprof/rankprof/internal/base/scalar"
	"github.com/rankprof/rankprof/internal/rundir/synthetic"
)

// page writes the HTML report of 10,000 simulated ranks, beside their text report.
func (b *bench) page() []row {
	const ranks, repeats = 10_000, 3
	folder := filepath.Join(b.dir, "page")
	log.Printf("writing the page of %d simulated ranks, %d times", ranks, repeats)
	must(synthetic.WithStraggler(ranks, ranks*7/11, true).Write(folder))
	describe := func(format string) string {
		var cpus, peaks []float64
		for range repeats {
			b.run("/usr/bin/time", "-f", "%U %S %M", "-o", "cost", b.rankprof, "report", folder, "--format", format, "-o",
				"report."+format)
			var user, system, kibibytes float64
			value(fmt.Sscan(string(value(os.ReadFile(filepath.Join(b.dir, "cost")))), &user, &system, &kibibytes))
			cpus = append(cpus, user+system)
			peaks = append(peaks, kibibytes*1024/1e6)
		}
		return fmt.Sprintf("%.1f s of CPU, %.0f MB", scalar.HighMedian(cpus), scalar.HighMedian(peaks))
	}
	html := describe("html")
	text := describe("text")
	must(os.RemoveAll(folder))
	size := float64(value(os.Stat(filepath.Join(b.dir, "report.html"))).Size()) / 1e6
	return []row{
		{"page of 10,000 ranks", fmt.Sprintf("%.1f MB", size), "", "10 MB", size < 10},
		{"  writing it", html, "text: " + text, "", false},
	}
}
