package main

import (
	"encoding/json"
	"fmt"
	"log"
	"os"
	"path/filepath"

	"github.com/rankprof/rankprof/internal/base/scalar"
	"github.com/rankprof/rankprof/internal/report"
)

const bareCSVPass = `
import csv, sys
for path in sys.argv[1:]:
    for row in csv.reader(open(path, newline="")):
        pass
`

func (b *bench) metrics() []row {
	const dispatches = 20_001 // the recording has three
	folder := filepath.Join(b.dir, "workload")
	log.Printf("computing the metrics of %d dispatches", dispatches)
	repeatTables(folder, dispatches/3, "counters/mi200-vcopy/*.csv")
	command := []string{b.rankprof, "report", folder, "--format", "json"}
	var rep report.Report
	var ours, python []float64
	for range 5 {
		result := b.run(command...)
		must(json.Unmarshal([]byte(result.stdout), &rep))
		ours = append(ours, result.wall.Seconds())
		python = append(python, b.run("python3", "-c", bareCSVPass, filepath.Join(folder, "pmc_perf.csv")).wall.Seconds())
	}
	if len(rep.Metrics) == 0 || rep.Metrics[0].Dispatches != dispatches {
		log.Fatalf("the metrics do not cover %d dispatches: %+v", dispatches, rep.Collection)
	}
	peak := b.peakMB(command...)
	times := scalar.HighMedian(ours) / scalar.HighMedian(python)
	must(os.RemoveAll(folder))
	return []row{
		{
			fmt.Sprintf("%d metrics of 20,000 dispatches", len(rep.Metrics)),
			fmt.Sprintf("%.2f s, %.2f times", scalar.HighMedian(ours),
				times),
			fmt.Sprintf("Python's csv %.2f s", scalar.HighMedian(python)), "1.25 times", times <= 1.25,
		},
		{"their memory", fmt.Sprintf("%.0f MB", peak), "", "200 MB", peak <= 200},
	}
}
