package main

import (
	"cmp"
	"encoding/csv"
	"encoding/json"
	"fmt"
	"log"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"github.com/rankprof/rankprof/internal/base/scalar"
	"github.com/rankprof/rankprof/internal/report"
)

const bareCSVPass = `
import csv, sys
with open(sys.argv[1], newline="") as table:
    for row in csv.reader(table):
        pass
`

// repeatDispatches copies a table, with its rows again and again, each time with later ids and times.
func repeatDispatches(from, to string, dispatches int) {
	rows := value(csv.NewReader(strings.NewReader(string(value(os.ReadFile(from))))).ReadAll())
	header := rows[0]
	rows = rows[1:]
	file := value(os.Create(to))
	if header[0] != "Dispatch_ID" {
		dispatches = len(rows)
	}
	out := csv.NewWriter(file)
	must(out.Write(header))
	for i := range dispatches {
		cells := slices.Clone(rows[i%len(rows)])
		for column, name := range header {
			switch name {
			case "Dispatch_ID":
				cells[column] = strconv.Itoa(i)
			case "Start_Timestamp", "End_Timestamp":
				cells[column] = strconv.Itoa(value(strconv.Atoi(cells[column])) + i/len(rows)*1e6)
			}
		}
		must(out.Write(cells))
	}
	out.Flush()
	must(cmp.Or(out.Error(), file.Close()))
}

func (b *bench) metrics() []row {
	const dispatches = 20_000
	tables := value(filepath.Glob(filepath.Join(recording("counters/mi200-vcopy"), "*.csv")))
	folder := filepath.Join(b.dir, "workload")
	log.Printf("computing the metrics of %d dispatches", dispatches)
	must(os.Mkdir(folder, 0o700))
	for _, table := range tables {
		repeatDispatches(table, filepath.Join(folder, filepath.Base(table)), dispatches)
	}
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
