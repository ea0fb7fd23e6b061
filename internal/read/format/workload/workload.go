// Package workload reads the folder in which Omniperf or rocprof-compute profiled a program.
//
// The counters are in one of three layouts: joined into pmc_perf.csv, with a file beside it for each
// level; a file for each pass; or long, with a row for each dispatch and counter.
package workload

import (
	"cmp"
	"errors"
	"fmt"
	"path/filepath"
	"slices"
	"strings"

	"github.com/rankprof/rankprof/internal/base/input"
	"github.com/rankprof/rankprof/internal/base/regular"
	"github.com/rankprof/rankprof/internal/model"
	"github.com/rankprof/rankprof/internal/read/format"
	"github.com/rankprof/rankprof/internal/system/counters"
	"github.com/rankprof/rankprof/internal/trace"
)

// Workload is one profiled process.
type Workload struct {
	Profile model.Profile
	Host    string
	Command []string
	Damage  []model.Damage

	tables map[string]string // paths, by name without extensions
}

const joinedTable = "pmc_perf"

// Is reports whether a folder is a workload, by the names in it.
func Is(dir string) bool {
	_, is := (&Workload{tables: tablesIn(dir)}).passTables()
	return is
}

func (w *Workload) passTables() (names []string, isWorkload bool) {
	names = w.named("pmc_perf_", "results_pmc_perf_", "results_SQ_")
	return names, w.tables[joinedTable] != "" || len(names) > 0 || w.tables["sysinfo"] != "" && len(w.named("SQ_")) > 0
}

// Read returns nil if the folder is not a workload.
func Read(dir string) *Workload {
	w := &Workload{tables: tablesIn(dir)}
	passTables, isWorkload := w.passTables()
	if !isWorkload {
		return nil
	}
	agent, tool := w.readSystem()
	passes, layout := w.readPasses(passTables)
	if len(passes) > 0 && passes[0].noAGPRs {
		agent.Properties[counters.PropertyNoAGPRs] = 1
	}
	w.readCeilings(agent.Properties)
	w.Profile.Agents = []model.Agent{agent}
	w.Profile.Formats = []string{tool + " " + layout + " CSV"}
	for _, p := range passes {
		w.Profile.Passes = append(w.Profile.Passes, model.Pass{
			Name: p.name, Kernels: len(p.dispatches.Kernels), Counters: p.counters, Read: p.read,
		})
	}
	if len(passes) == 0 {
		w.Profile.Passes = []model.Pass{{Read: (&pass{dispatches: &trace.Activity{}}).read}}
	}
	return w
}

func tablesIn(dir string) map[string]string {
	tables := map[string]string{}
	for entry := range input.Entries(dir) {
		name, isTable := strings.CutSuffix(strings.TrimSuffix(strings.TrimSuffix(entry.Name(), ".gz"), ".zst"), ".csv")
		if isTable && !strings.HasSuffix(name, "_trace") && !entry.IsDir() {
			// A plain table goes before a packed one.
			path := filepath.Join(dir, entry.Name())
			tables[name] = min(path, cmp.Or(tables[name], path))
		}
	}
	return tables
}

// named lists the tables whose names have one of the prefixes, with pmc_perf_2 before pmc_perf_10.
func (w *Workload) named(prefixes ...string) (names []string) {
	for _, prefix := range prefixes {
		from := len(names)
		for name := range w.tables {
			if strings.HasPrefix(name, prefix) {
				names = append(names, name)
			}
		}
		slices.SortFunc(names[from:], func(a, b string) int { return cmp.Or(cmp.Compare(len(a), len(b)), cmp.Compare(a, b)) })
	}
	return names
}

func (w *Workload) readPasses(passTables []string) (passes []*pass, layout string) {
	passes = w.readTables(joinedTable)
	layout = "joined"
	switch {
	case len(passes) > 0 && passes[0].rows != nil:
	case len(passes) > 0 && len(passes[0].counters) == 0 && len(passes[0].dispatches.Kernels) > 0:
		w.damage(joinedTable, "has dispatches but no counters, as when a filter of the profiler matches nothing")
	case len(passes) > 0 && (len(passes[0].dispatches.Kernels) > 0 || len(passTables) == 0):
		passes = append(passes, w.readTables(w.named("SQ_")...)...)
	default:
		passes = w.readTables(append(passTables, w.named("SQ_")...)...)
		layout = "per-pass"
	}
	switch {
	case len(passes) == 0:
		return nil, layout
	case passes[0].rows != nil:
		layout = "long"
		retime(passes[0], passes, medianOverRows)
	case layout == "per-pass":
		retime(passes[0], passes, meanOverPasses)
	}
	if layout == "joined" || passes[0].dispatches.Untimed {
		w.useTimestampRun(passes[0])
	}
	return passes, layout
}

// useTimestampRun looks at the extra run in which the older releases time the kernels.
// They copy its times by row number, which goes wrong when a filter has left rows out of the counter passes.
func (w *Workload) useTimestampRun(first *pass) {
	run := w.readTables("timestamps")
	if len(run) == 0 || len(first.counters) == 0 {
		return
	}
	ours := first.dispatches
	theirs := run[0].dispatches
	misplaced := false
	for i := 0; i < len(ours.Kernels) && len(ours.Kernels) < len(theirs.Kernels) && !ours.Untimed; i++ {
		a := &ours.Kernels[i]
		b := &theirs.Kernels[i]
		misplaced = misplaced || a.StartNS == b.StartNS && ours.Names.Value(a.Name) != theirs.Names.Value(b.Name)
	}
	if misplaced {
		w.damage(joinedTable,
			"gives dispatches the times of other kernels, so their times were taken from timestamps.csv where it has them all")
	}
	if misplaced || ours.Untimed {
		retime(first, run, meanOverPasses)
	}
}

func (w *Workload) readTables(names ...string) (passes []*pass) {
	for _, name := range names {
		w.open(name, func(in *input.File) {
			found, file := readLong(in)
			if file == nil {
				found, file = readWide(in, name)
			}
			if file == nil {
				w.unreadable(name, in, "a table of dispatches")
				return
			}
			passes = append(passes, found...)
			w.note(name, file)
		})
	}
	return passes
}

// open calls read if the folder has the table.
func (w *Workload) open(name string, read func(*input.File)) {
	if w.tables[name] == "" {
		return
	}
	in, err := input.Open(w.tables[name])
	if err != nil {
		w.damage(name, fmt.Sprintf("cannot be read (%v)", regular.Cause(err)))
		return
	}
	defer in.Close()
	if !in.AsText() || !in.HasLines() {
		if limit, isRefused := errors.AsType[input.LimitError](in.HeadErr); isRefused {
			w.damage(name, string(limit))
			return
		}
	}
	w.Profile.Files = append(w.Profile.Files, w.tables[name])
	read(in)
	if holes := in.Holes(); holes != "" {
		w.damage(name, holes)
	}
}

func (w *Workload) unreadable(name string, in *input.File, expected string) {
	switch {
	case in.HeadErr != nil:
		var file format.File
		file.Stop(in.HeadErr)
		w.note(name, &file)
	case len(in.Head) == 0 && in.Holes() == "":
		w.damage(name, "is empty")
	default:
		w.damage(name, "does not start as "+expected+" does")
	}
}

func (w *Workload) note(name string, file *format.File) {
	w.Profile.Skipped += file.Skipped()
	for _, problem := range file.AllProblems() {
		// All the tables have copies of the same timestamps.
		if !strings.Contains(problem, "timestamps") || !slices.ContainsFunc(w.Damage, func(d model.Damage) bool {
			return d.Problem == problem
		}) {
			w.damage(name, problem)
		}
	}
}

func (w *Workload) damage(name, problem string) {
	w.Damage = append(w.Damage, model.Damage{Path: w.tables[name], Problem: problem, Rank: trace.None})
}
