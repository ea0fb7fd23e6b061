package main

import (
	"bufio"
	"cmp"
	"encoding/csv"
	"encoding/json"
	"fmt"
	"math"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"github.com/rankprof/rankprof/internal/rundir/synthetic"
)

func simulate(folder string, ranks, steps int) {
	job := synthetic.WithStraggler(ranks, ranks*7/11, true)
	job.Steps = steps
	must(job.Write(folder))
}

// repeatTables copies the CSV files that match patterns. The rows of those with times or dispatches come again and
// again, each time with later ids and times.
func repeatTables(folder string, times int, patterns ...string) {
	must(os.Mkdir(folder, 0o700))
	tables := map[string][][]string{}
	for _, pattern := range patterns {
		for _, path := range recordingFiles(pattern) {
			tables[filepath.Base(path)] = value(csv.NewReader(strings.NewReader(string(value(os.ReadFile(path))))).ReadAll())
		}
	}
	steps := map[string]int{"Dispatch_ID": 0, "Dispatch_Id": 0, "Correlation_Id": 0}
	for name := range steps {
		steps[name] = rangeOf(tables, name)
	}
	steps["Start_Timestamp"] = rangeOf(tables, "Start_Timestamp", "End_Timestamp")
	steps["End_Timestamp"] = steps["Start_Timestamp"]
	for name, rows := range tables {
		repeats := 1
		if slices.ContainsFunc(rows[0], func(column string) bool { return steps[column] > 0 }) {
			repeats = times
		}
		writeRepeated(filepath.Join(folder, name), rows, repeats, steps)
	}
}

// rangeOf is how many numbers there are from the least in some columns to the greatest.
func rangeOf(tables map[string][][]string, columns ...string) int {
	least, greatest := math.MaxInt, 0
	for _, rows := range tables {
		for i, column := range rows[0] {
			if !slices.Contains(columns, column) {
				continue
			}
			for _, row := range rows[1:] {
				least = min(least, value(strconv.Atoi(row[i])))
				greatest = max(greatest, value(strconv.Atoi(row[i])))
			}
		}
	}
	return max(0, greatest-least+1)
}

func writeRepeated(path string, rows [][]string, repeats int, steps map[string]int) {
	file := value(os.Create(path))
	out := csv.NewWriter(file)
	must(out.Write(rows[0]))
	for range repeats {
		must(out.WriteAll(rows[1:]))
		for i, column := range rows[0] {
			for _, row := range rows[1:] {
				if step := steps[column]; step > 0 {
					row[i] = strconv.Itoa(value(strconv.Atoi(row[i])) + step)
				}
			}
		}
	}
	must(cmp.Or(out.Error(), file.Close()))
}

// repeatTrace copies a PyTorch trace, with its events again and again, each time with later ids and times.
func (b *bench) repeatTrace(folder string, times int, pattern string) {
	var trace map[string]json.RawMessage
	var events []map[string]any
	must(json.Unmarshal([]byte(b.run("zcat", recording(pattern)).stdout), &trace))
	must(json.Unmarshal(trace["traceEvents"], &events))
	delete(trace, "traceEvents")
	first, last := math.Inf(1), 0.0
	for _, event := range events {
		if duration, isSpan := event["dur"].(float64); isSpan {
			first = min(first, event["ts"].(float64))
			last = max(last, event["ts"].(float64)+duration)
		}
	}
	raise := func(object map[string]any, key string, by float64) {
		if number, has := object[key].(float64); has {
			object[key] = number + by
		}
	}
	must(os.Mkdir(folder, 0o700))
	file := value(os.Create(filepath.Join(folder, "trace.json")))
	out := bufio.NewWriter(file)
	before := strings.TrimSuffix(string(value(json.Marshal(trace))), "}") + `,"traceEvents":[`
	for range times {
		for _, event := range events {
			value(fmt.Fprintf(out, "%s\n%s", before, value(json.Marshal(event))))
			before = ","
			const ids = 1e6
			arguments, _ := event["args"].(map[string]any)
			raise(event, "ts", math.Ceil(last-first))
			raise(event, "id", ids)
			raise(arguments, "correlation", ids)
			raise(arguments, "External id", ids)
		}
	}
	value(out.WriteString("]}\n"))
	must(cmp.Or(out.Flush(), file.Close()))
}
