package job

import (
	"cmp"
	"errors"
	"path/filepath"
	"slices"

	"github.com/rankprof/rankprof/internal/base/redact"
	"github.com/rankprof/rankprof/internal/record/supervisor"
	"github.com/rankprof/rankprof/internal/rundir"
	"github.com/rankprof/rankprof/internal/system/launch"
)

// Plan is what `run --dry-run` shows.
type Plan struct {
	Format   int      `json:"format"`
	Output   string   `json:"output"`
	Launcher *string  `json:"launcher"`
	Command  []string `json:"command"` // the first that would start
	Profiler *string  `json:"profiler"`
	// ProfilerCommand is for a run without passes.
	ProfilerCommand []string      `json:"profiler_command"`
	GPU             *string       `json:"gpu"`
	Spread          bool          `json:"spread"`
	Passes          []PlannedPass `json:"passes"` // those that would run
}

// PlannedPass is one pass of counters. Its commands are nil where there is none, or it is not yet known.
type PlannedPass struct {
	Number          int      `json:"number"`
	Of              int      `json:"of"`
	Counters        []string `json:"counters"`
	Command         []string `json:"command"`
	ProfilerCommand []string `json:"profiler_command"`
}

// DryRun returns the commands that Run would start, or the error that it would give. It writes nothing.
func DryRun(options Options) (Plan, error) {
	j, err := newJob(options)
	if err := errors.Join(err, checkInnerLaunchers(j.line)); err != nil {
		return Plan{}, err
	}
	if err := j.prepare(j.identityAsRank()); errors.As(err, new(errNoProfiler)) {
		j.profiling.note("a real run would be refused here: %v", err)
	} else if err != nil {
		return Plan{}, err
	}
	if j.Output != "" && !rundir.IsFree(j.Output) && j.profiling.resumed == nil &&
		!rundir.AdmitsFurtherRun(j.Output, j.batchJob(), "") {
		return Plan{}, usedFolder(j.Output)
	}
	j.announce()
	t, err := j.newTicket(cmp.Or(j.Output, j.defaultOutput()), cmp.Or(j.rendezvous(), freshKey()))
	if resumed := j.profiling.resumed; resumed != nil {
		t.key = resumed.Key
	}
	plan := Plan{Format: 1, Output: t.dir, Command: []string{}, Passes: []PlannedPass{}}
	if j.line != nil {
		plan.Launcher = &j.line.Launcher
	}
	if t.tool.Name != "" {
		plan.Profiler = &t.tool.Name
	}
	if j.profiling.plan == nil {
		plan.Command = j.wrapped(t, launch.Alone()).Args
		plan.ProfilerCommand = j.profilerCommand(t, nil)
	} else {
		j.addPasses(&plan, t)
	}
	plan.hideSecrets()
	return plan, err
}

// hideSecrets is for the logs in which a plan ends up.
func (p *Plan) hideSecrets() {
	commands := []*[]string{&p.Command, &p.ProfilerCommand}
	for i := range p.Passes {
		commands = append(commands, &p.Passes[i].Command, &p.Passes[i].ProfilerCommand)
	}
	for _, command := range commands {
		*command = redact.Command(*command)
	}
}

func (j *job) addPasses(plan *Plan, t ticket) {
	counters := j.profiling.plan
	missing := j.missingPasses(t.dir)
	plan.Spread = counters.Spread
	if counters.GPU != "" {
		plan.GPU = &counters.GPU
	}
	if len(missing) == 0 {
		supervisor.Warn("no pass is missing")
		return
	}
	plan.Command = j.wrapped(j.forPass(t, missing[0]), launch.Alone()).Args
	for i, names := range counters.Passes {
		pass := PlannedPass{Number: i + 1, Of: len(counters.Passes), Counters: names}
		switch {
		case counters.Spread:
			pass.ProfilerCommand = j.profilerCommand(j.forPass(t, 0), names)
		case slices.Contains(missing, i):
			pass.Command = j.wrapped(j.forPass(t, i), launch.Alone()).Args
			pass.ProfilerCommand = j.profilerCommand(j.forPass(t, i), names)
		default:
			continue
		}
		plan.Passes = append(plan.Passes, pass)
	}
}

// profilerCommand is the line that would do for a rank N what its supervisor does.
func (j *job) profilerCommand(t ticket, counters []string) []string {
	if t.tool.Path == "" {
		return nil
	}
	in := t.tool.Invoke(t.Request, counters, filepath.Join(t.dir, t.folder, "rank-N.profile"), j.env)
	programs, _ := innermost(j.Command, j.line)
	if len(in.Settings) > 0 {
		in.Command = slices.Concat([]string{"env"}, in.Settings, in.Command)
	}
	return append(in.Command, programs[0]...)
}
