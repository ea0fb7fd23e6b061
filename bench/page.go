package main

import (
	"fmt"
	"log"
	"os"
	"path/filepath"

	"github.com/rankprof/rankprof/internal/rundir/synthetic"
)

// page writes the HTML report of 10,000 simulated ranks, beside their text report.
func (b *bench) page() []row {
	const ranks, repeats = 10_000, 3
	folder := filepath.Join(b.dir, "page")
	log.Printf("writing the page of %d simulated ranks, %d times", ranks, repeats)
	must(synthetic.WithStraggler(ranks, ranks*7/11, true).Write(folder))
	describe := func(format string) string {
		return b.costOf(repeats, "", b.rankprof, "report", folder, "--format", format, "-o", "report."+format).String()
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
