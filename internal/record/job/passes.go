package job

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"reflect"
	"slices"
	"strings"
	"time"

	"github.com/rankprof/rankprof/internal/base/filelock"
	"github.com/rankprof/rankprof/internal/base/redact"
	"github.com/rankprof/rankprof/internal/base/regular"
	"github.com/rankprof/rankprof/internal/base/words"
	"github.com/rankprof/rankprof/internal/model"
	"github.com/rankprof/rankprof/internal/record/supervisor"
	"github.com/rankprof/rankprof/internal/rundir"
)

// findRunToResume takes an absent or empty folder for a new run, so that one line serves a job that is requeued.
func (j *job) findRunToResume(inside bool) error {
	switch {
	case !j.Resume:
		return nil
	case j.Output == "":
		return errors.New("--resume needs the run's folder; name it with -o")
	case inside || j.rendezvous() != "":
		return errors.New(
			"--resume repeats whole launches; put `rankprof run` in front of the launcher that starts all ranks")
	case rundir.IsFree(j.Output):
		return nil
	}
	manifest, err := rundir.ReadManifest(j.Output)
	switch {
	case err != nil:
		return fmt.Errorf("cannot resume %s: %w.\nName a folder that `rankprof run --counters` made", j.Output, err)
	case manifest.Format > rundir.Format:
		return &rundir.NewerFormatError{Path: j.Output, Format: manifest.Format}
	case manifest.Plan == nil || len(manifest.Plan.Passes) == 0 || manifest.Key == "":
		return fmt.Errorf("cannot resume %s: that run has no passes of counters.\nName a new folder with -o", j.Output)
	case slices.ContainsFunc(j.Command, func(arg string) bool { return strings.Contains(arg, redact.Mark) }):
		return fmt.Errorf("cannot resume %s with this command: put the secret back where it says %s", j.Output, redact.Mark)
	case !slices.Equal(manifest.Command, redact.Command(j.Command)):
		return fmt.Errorf(
			"cannot resume %s with another command, since its passes must see the same kernels. It ran:\n    %s", j.Output,
			words.Command(manifest.Command...))
	}
	j.profiling.resumed = &manifest
	return nil
}

func (j *job) checkResumedPlan() error {
	p := j.profiling
	if p.resumed == nil {
		return nil
	}
	if len(p.plan.ToolArgs) == 0 {
		p.plan.ToolArgs = nil
	}
	if !reflect.DeepEqual(p.plan, p.resumed.Plan) {
		return fmt.Errorf(
			"cannot resume %s with other counters, ranks, kernels or tool than it began with.\n"+
				"Leave those flags out, and they are taken from the run:\n    %s",
			j.Output, j.resumeCommand(j.Output))
	}
	return nil
}

func (j *job) resumeCommand(dir string) string {
	return words.Command(append([]string{"rankprof", "run", "--resume", "-o", dir, "--"}, redact.Command(j.Command)...)...)
}

// missingPasses lists the launches that are still to run.
func (j *job) missingPasses(dir string) (missing []int) {
	for i := range j.profiling.plan.Launches() {
		// A pass whose outcome cannot be read is as good as missing.
		if pass, _ := rundir.ReadPass(dir, i); !pass.Outcome.IsComplete() {
			missing = append(missing, i)
		}
	}
	return missing
}

// forPass returns the ticket of one launch.
func (j *job) forPass(t ticket, index int) ticket {
	t.folder = rundir.PassFolder(index)
	if !j.profiling.plan.Spread {
		t.Request.Passes = t.Request.Passes[index : index+1]
	}
	return t
}

// runPasses repeats the whole command, and stops at the first pass that fails. An error means that nothing was
// launched.
func (j *job) runPasses(t ticket) (supervisor.Ending, error) {
	unlock, err := j.lockPasses(t.dir)
	if err != nil {
		return supervisor.Ending{}, err
	}
	defer unlock()
	missing := j.missingPasses(t.dir)
	total := j.profiling.plan.Launches()
	if j.profiling.resumed != nil {
		if err := reopen(t.dir, missing); err != nil {
			return supervisor.Ending{}, fmt.Errorf("cannot resume %s: %w", j.Output, err)
		}
		supervisor.Warn("resuming %s: %d of %d passes are missing", j.Output, len(missing), total)
	}
	j.repeats = len(missing) > 1
	ending := supervisor.Ending{Exit: model.Exit{UnixNS: time.Now().UnixNano()}}
	for _, index := range missing {
		if interruption, interrupted := supervisor.Interrupted(); interrupted {
			j.stopBefore(index, t, "rankprof got "+interruption.Signal)
			return interruption, nil
		}
		if ending.InputProblem != "" {
			j.stopBefore(index, t, ending.InputProblem)
			return ending, nil
		}
		if total > 1 {
			supervisor.Warn("pass %d of %d", index+1, total)
		}
		pass := j.forPass(t, index)
		if ending, err = j.launch(pass); err != nil {
			return ending, err
		}
		outcome := judge(filepath.Join(t.dir, pass.folder), ending.Exit)
		if err := rundir.WritePassOutcome(filepath.Join(t.dir, pass.folder), outcome); err != nil {
			j.stopBefore(index, t, fmt.Sprintf("its end cannot be recorded (%v)", err))
			return ending, nil
		}
		if !outcome.IsComplete() {
			j.stopBefore(index, t, outcome.Describe())
			return ending, nil
		}
	}
	return ending, nil
}

// lockPasses keeps a second rankprof from running the same passes. The agents of one job's nodes share them.
func (j *job) lockPasses(dir string) (unlock func(), err error) {
	if j.rendezvous() != "" {
		return func() {}, nil
	}
	lock, err := filelock.TakeIfFree(context.Background(), filepath.Join(dir, rundir.ManifestFile), func() {
		supervisor.Warn("waiting up to %v to see whether another rankprof is still running %s", filelock.LeaseTerm, j.Output)
		supervisor.Expect(filelock.LeaseTerm + supervisor.Patience)
	})
	supervisor.Expect(0)
	switch {
	case errors.Is(err, filelock.ErrHeld):
		return nil, fmt.Errorf("cannot resume %s: another rankprof is running its passes. Wait for that one, or end it",
			j.Output)
	case err != nil:
		supervisor.Warn("cannot lock %s (%v); start no other --resume on it meanwhile", j.Output, regular.Cause(err))
		return func() {}, nil
	}
	return lock.Release, nil
}

func reopen(dir string, missing []int) error {
	for _, index := range missing {
		if err := rundir.SetAside(dir, rundir.PassFolder(index)); err != nil {
			return err
		}
	}
	if err := os.Remove(filepath.Join(dir, rundir.OutcomeFile)); !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	return nil
}

// judge finds out whether a pass that ended well is of any use. The passes after a useless one would be no better.
func judge(passDir string, exit model.Exit) model.PassOutcome {
	outcome := model.PassOutcome{Exit: exit}
	interruption, interrupted := supervisor.Interrupted()
	switch profiled, failures := rundir.ProfilerFailures(passDir); {
	case exit.Failed():
	case interrupted:
		outcome.Problem = "the job was told to stop by " + interruption.Signal
	case profiled == 0:
		outcome.Problem = "no rank was profiled; see whether --ranks names any of the job's, " +
			"and whether all nodes share the run folder"
	case len(failures) == profiled:
		outcome.Problem = failures[0]
	}
	return outcome
}

// stopBefore tells how to go on. That is no error, since the run ends as its command did.
func (j *job) stopBefore(index int, t ticket, reason string) {
	supervisor.Warn("stopping at pass %d of %d: %s.\nWhat is recorded is kept. To run the missing passes:\n    %s",
		index+1, j.profiling.plan.Launches(), reason, j.resumeCommand(t.dir))
}
