package job

import (
	"cmp"
	"crypto/rand"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"time"

	"github.com/rankprof/rankprof/internal/launch"
	"github.com/rankprof/rankprof/internal/probe"
	"github.com/rankprof/rankprof/internal/rundir"
	"github.com/rankprof/rankprof/internal/supervise"
)

func freshKey() string { return strings.ToLower(rand.Text()[:12]) }

func (j *job) rendezvous() string {
	if j.line == nil {
		return ""
	}
	return j.line.Rendezvous
}

// runAsOuter makes the run folder, runs the command to its end, and reports.
func (j *job) runAsOuter() (supervise.Ending, error) {
	t, err := j.claimAsOuter()
	if errors.Is(err, rundir.ErrUsed) {
		return supervise.Ending{}, usedFolder(j.Output)
	} else if err != nil {
		return j.unrecorded("the job", err), nil
	}
	var ending supervise.Ending
	if j.line == nil && !launch.HoldsInnerRun(j.Command) {
		if ending, err = j.supervise(t, j.identify(""), true); err != nil {
			return ending, err
		}
	} else {
		t.probe = shareProbe()
		var child *supervise.Child
		if child, ending = supervise.Start(j.wrapped(t, launch.Alone())); child != nil {
			ending = child.Wait()
		}
	}
	if err := rundir.WriteOutcome(t.dir, ending.Exit); err != nil {
		supervise.Warn("the job's exit status is not recorded: %v", err)
	}
	if ending.StartError == "" {
		j.Report(t.dir)
	} else {
		j.Diagnose(t.dir) // the program's own loader may be what is missing
	}
	return ending, nil
}

func (j *job) defaultOutput() string {
	return "rankprof-" + cmp.Or(j.rendezvous(), time.Now().Format("20060102-150405"))
}

func (j *job) claimAsOuter() (ticket, error) {
	key := cmp.Or(j.rendezvous(), freshKey())
	claim := func(dir string) (ticket, error) {
		// The agents of one job share a key with every repetition of it, but none of its ranks
		// starts before all agents have.
		if started, _ := rundir.Progress(dir); started > 0 || hasEnded(dir) {
			return ticket{}, rundir.ErrUsed
		}
		return j.claim(dir, key)
	}
	if j.Output != "" {
		return claim(j.Output)
	}
	base := j.defaultOutput()
	for n, dir := 2, base; ; n, dir = n+1, fmt.Sprintf("%s-%d", base, n) {
		if t, err := claim(dir); !errors.Is(err, rundir.ErrUsed) {
			return t, err
		}
	}
}

func hasEnded(dir string) bool {
	_, err := os.Stat(filepath.Join(dir, rundir.OutcomeFile))
	return err == nil
}

func (j *job) claim(dir, key string) (ticket, error) {
	t, err := j.newTicket(dir, key)
	if err != nil {
		return t, err
	}
	manifest := rundir.Manifest{Key: key, Command: j.Command, StartUnixNS: time.Now().UnixNano()}
	if j.line != nil {
		manifest.Launcher = j.line.Launcher
	}
	return t, rundir.Claim(t.dir, manifest)
}

func (j *job) newTicket(dir, key string) (ticket, error) {
	absolute, err := filepath.Abs(dir)
	return ticket{dir: absolute, key: key, maxSize: j.MaxSize}, err
}

// shareProbe compiles the probe once for all ranks, if the binary holds none, and returns its file.
func shareProbe() string {
	if probe.IsBuiltIn() {
		return ""
	}
	path, err := probe.CachePath()
	if _, compileErr := probe.Library(""); err != nil || compileErr != nil {
		return "" // each rank tries for itself, and says what went wrong
	}
	if _, err := os.Stat(path); err != nil {
		return ""
	}
	return path
}

// Plan is what `run --dry-run` shows.
type Plan struct {
	Format   int      `json:"format"`
	Output   string   `json:"output"`
	Launcher *string  `json:"launcher"`
	Command  []string `json:"command"`
}

// DryRun returns the command that Run would start, or the error that it would give. It writes nothing.
func DryRun(options Options) (Plan, error) {
	j, err := newJob(options)
	if err := errors.Join(err, checkInnerLaunchers(j.line)); err != nil {
		return Plan{}, err
	}
	if j.Output != "" && !rundir.IsFree(j.Output) {
		return Plan{}, usedFolder(j.Output)
	}
	t, err := j.newTicket(cmp.Or(j.Output, j.defaultOutput()), cmp.Or(j.rendezvous(), freshKey()))
	plan := Plan{Format: 1, Output: t.dir, Command: j.wrapped(t, launch.Alone()).Args}
	if j.line != nil {
		plan.Launcher = &j.line.Launcher
	}
	return plan, err
}
