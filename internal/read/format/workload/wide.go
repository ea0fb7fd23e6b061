package workload

import (
	"fmt"
	"math"
	"slices"
	"strings"

	"github.com/rankprof/rankprof/internal/base/input"
	"github.com/rankprof/rankprof/internal/read/format"
	"github.com/rankprof/rankprof/internal/read/format/csvtable"
	"github.com/rankprof/rankprof/internal/read/format/rocprofcsv"
	"github.com/rankprof/rankprof/internal/system/counters"
	"github.com/rankprof/rankprof/internal/trace"
)

// readWide reads a table with a column for each counter. It returns nil if the file is not one.
func readWide(in *input.File, table string) ([]*pass, *format.File) {
	header := csvtable.FindHeader(in.Head, func(h *csvtable.Header) bool { return h.Has("kernelname") })
	if header == nil {
		return nil, nil
	}
	file := rocprofcsv.Read(in, format.Options{})
	if file == nil {
		return nil, nil
	}
	p := &pass{name: table, dispatches: together(file.Processes), noAGPRs: !header.Has("accumvgpr")}
	names := map[string]string{}
	path := in.Path
	for _, column := range file.Processes[0].CounterNames {
		if name := counterIn(column, table, header); name != "" {
			names[column] = name
			p.counters = append(p.counters, name)
		}
	}
	p.values = func(wanted func(string) bool) (map[string][]float64, error) {
		again, err := input.Open(path)
		if err != nil {
			return nil, err
		}
		defer again.Close()
		again.AsText()
		var activity *trace.Activity
		counted := rocprofcsv.Read(again, format.Options{Counters: func(column string) bool {
			return names[column] != "" && wanted(names[column])
		}})
		if counted != nil {
			activity = together(counted.Processes)
		}
		if activity == nil || len(activity.Kernels) != len(p.dispatches.Kernels) {
			return nil, fmt.Errorf("%s changed while it was being read", path)
		}
		values := map[string][]float64{}
		for column, counts := range activity.Counters {
			values[names[column]] = counts
		}
		for _, problem := range counted.Problems {
			if !slices.Contains(file.Problems, problem) {
				return values, fmt.Errorf("%s %s", path, problem)
			}
		}
		return values, nil
	}
	return []*pass{p}, file
}

// counterIn returns the counter that a column holds, or "" if it is of no use.
func counterIn(column, table string, header *csvtable.Header) string {
	// A join numbers a name that comes again: GRBM_COUNT_13, or GRBM_COUNT_y.
	last := strings.LastIndexByte(column, '_')
	suffix := column[last+1:]
	switch {
	case isPerChannel(column):
		return ""
	case column == counters.Accumulator && strings.HasPrefix(table, "SQ_"):
		return table + "_ACCUM"
	case last > 0 &&
		(suffix == "y" || strings.Trim(suffix, "0123456789") == "" && slices.Contains(header.Names, column[:last])):
		return ""
	}
	return strings.TrimSuffix(column, "_x")
}

// isPerChannel tells the columns, most of a table, that no metric of ours reads.
func isPerChannel(counter string) bool { return strings.HasSuffix(counter, "]") }

// together makes one activity of a program and its children.
func together(processes []*format.Process) *trace.Activity {
	if len(processes) == 1 {
		return &processes[0].Activity
	}
	all := &trace.Activity{Counters: map[string][]float64{}}
	total := 0
	for _, p := range processes {
		total += len(p.Kernels)
		all.Untimed = all.Untimed || p.Untimed
	}
	for _, p := range processes {
		for name, values := range p.Counters {
			if all.Counters[name] == nil {
				all.Counters[name] = slices.Repeat([]float64{math.NaN()}, total)
			}
			copy(all.Counters[name][len(all.Kernels):], values)
		}
		for _, k := range p.Kernels {
			k.Name = all.Names.ID(p.Names.Value(k.Name))
			k.Track = all.Tracks.ID(p.Tracks.Value(k.Track))
			k.Shape = all.Shapes.ID(p.Shapes.Value(k.Shape))
			if all.Untimed {
				k.StartNS = 0
				k.EndNS = 0
			}
			all.Kernels = append(all.Kernels, k)
		}
	}
	return all
}
