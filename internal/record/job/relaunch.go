package job

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"path/filepath"

	"github.com/rankprof/rankprof/internal/base/environ"
	"github.com/rankprof/rankprof/internal/base/redact"
	"github.com/rankprof/rankprof/internal/base/words"
	"github.com/rankprof/rankprof/internal/model"
	"github.com/rankprof/rankprof/internal/record/probe"
	"github.com/rankprof/rankprof/internal/record/supervisor"
	"github.com/rankprof/rankprof/internal/rundir"
	"github.com/rankprof/rankprof/internal/system/launch"
)

// wrapped returns the command with a supervisor in front of each program. own is this process's identity.
func (j *job) wrapped(t ticket, own launch.Identity) supervisor.Command {
	command := supervisor.Command{Args: j.Command, Path: j.Executable, Launcher: own.Launcher, Repeats: j.repeats}
	t.identity = nil
	t.open = false
	t.fingerprints = j.fingerprints
	switch {
	case j.line == nil:
		t.open = true
		t.identity = &own
	case j.line.Kind == launch.Container:
		t.identity = &own
	default:
		t.launcher = j.line.Launcher
	}
	if j.line == nil || len(j.line.Programs) == 0 {
		// The user's own inner run may stand behind any number of launchers.
		t.launcher = ""
		command.Env = withTicket(j.env, t)
		return command
	}
	inner := launch.Supervisor{
		Command: []string{j.self, "run", "--join", t.String(), "--"}, Paths: []string{j.self, t.dir},
	}
	if t.probe != "" {
		inner.Paths = append(inner.Paths, t.probe)
	}
	args, settings := j.line.Wrap(inner)
	command.Args = args
	command.Env = environ.With(withoutTicket(j.env), settings...)
	return command
}

// relaunch becomes the launcher that a rank has as its program. number counts that rank's launchers,
// and is 0 if the rank is nothing but this launcher.
func (j *job) relaunch(t ticket, own launch.Identity, number int) supervisor.Ending {
	parent := t.folder
	if number > 0 {
		t.folder = filepath.Join(parent, fmt.Sprintf("launch-%d", number))
	}
	if own.Size != 1 {
		ownFolder := filepath.Join(parent, fmt.Sprintf("launch-%d-of-rank-%d", max(number, 1), own.Rank))
		switch j.line.Kind {
		case launch.Ranks:
			t.folder = ownFolder
			t.reports = t.reports && own.Rank == 0
		case launch.Agent:
			t.perNodeFolder = ownFolder
		case launch.Container:
		}
	}
	if t.probe == "" && j.line.Kind == launch.Container {
		t.probe = shareProbe()
	}
	return become(j.wrapped(t, own))
}

// handBack starts a process that the probe handed over: wrapped if it is a launcher, else as it was.
func (j *job) handBack(t ticket, joined bool, parseErr error) supervisor.Ending {
	unchanged := supervisor.Command{Args: j.Command, Path: j.Executable, Env: probe.Examined(os.Environ())}
	if j.line == nil && parseErr == nil {
		return become(unchanged)
	}
	unchanged.Env = withoutTicket(j.env)
	if !joined || t.identity == nil {
		return become(unchanged)
	}
	var refusal *launch.ParseError
	if !errors.As(cmp.Or(parseErr, checkInnerLaunchers(j.line)), &refusal) {
		return j.relaunch(t, *t.identity, j.Nested)
	}
	supervisor.Warn("`%s` runs unrecorded: %v", words.Command(redact.Command(j.Command)...), refusal)
	folder := filepath.Join(t.dir, t.folder, fmt.Sprintf("launch-%d", j.Nested))
	// If this cannot be written, the warning has said the same.
	_ = rundir.WriteUnwrapped(folder, model.Unwrapped{
		Command: j.Command, Reason: refusal.Reason.Error(), InnerForm: refusal.InnerForm,
	})
	return become(unchanged)
}
