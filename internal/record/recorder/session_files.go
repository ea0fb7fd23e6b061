package recorder

import (
	"cmp"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"time"

	"github.com/rankprof/rankprof/internal/base/redact"
	"github.com/rankprof/rankprof/internal/record/profiler"
	"github.com/rankprof/rankprof/internal/record/profiler/scrub"
	"github.com/rankprof/rankprof/internal/record/profiler/spool"
	"github.com/rankprof/rankprof/internal/record/supervisor"
	"github.com/rankprof/rankprof/internal/rundir"
	"github.com/rankprof/rankprof/internal/system/launch"
)

// movePatience is how long the run folder may stand still, once the program has ended, before its files are left.
const movePatience = 20 * time.Second

// childPatience is how long the program's children may take to follow it, so that their files are cleaned too.
const childPatience = 3 * time.Second

// sessionFiles is how a profiler's files get into the run folder without their secrets. A tool with a bounded window
// writes to a spool, which is then the session's folder. Any other writes to the run folder itself, in a folder that
// stays closed to all but its owner until the files are clean.
type sessionFiles struct {
	began    time.Time
	name     string       // by which the tool knows the folder
	mover    *spool.Mover // nil without a spool
	openMode fs.FileMode  // of a folder that has been closed; 0 if none has
}

func (s *session) prepareFolder() error {
	prepare := s.closeFolder
	if s.Tool.WritesLocally(s.Request) {
		prepare = s.useSpool
	}
	if err := prepare(); err != nil {
		return err
	}
	if err := os.MkdirAll(filepath.Join(s.folder, profiler.Scratch), 0o777); err != nil {
		return err
	}
	name := s.folder
	if !profiler.IsPlainPath(name) {
		var err error
		if s.alias, err = os.Open(s.folder); err != nil {
			return err
		}
		if name, err = supervisor.Hold(int(s.alias.Fd())); err != nil {
			return err
		}
	}
	s.in = s.Tool.Invoke(s.Request, s.Counters, name, s.command.Env)
	for path, text := range s.in.Files {
		if err := os.WriteFile(path, []byte(text), 0o666); err != nil {
			return err
		}
	}
	s.record.Window = s.in.Window
	s.files.began = time.Now()
	s.files.name = name
	return nil
}

func (s *session) closeFolder() error {
	if err := os.MkdirAll(s.folder, 0o777); err != nil {
		return err
	}
	// Some file systems have no modes, and their files are recorded all the same.
	if info, err := os.Stat(s.folder); err == nil && os.Chmod(s.folder, info.Mode()&^0o077) == nil {
		s.files.openMode = info.Mode()
	}
	return nil
}

func (s *session) useSpool() error {
	// Python ignores SIGXFSZ, and the hook notices a file that is cut off.
	if err := spool.CheckSizeLimit(); err != nil && s.Tool.Name != profiler.Torch {
		return err
	}
	candidates := []string{launch.ParseEnv(s.command.Env)["TMPDIR"], "/tmp", "/var/tmp", "/dev/shm"}
	isUnfit := func(folder string) bool { return !filepath.IsAbs(folder) || !profiler.IsPlainPath(folder) }
	local, err := spool.New(slices.DeleteFunc(candidates, isUnfit))
	if err != nil {
		return err
	}
	job := s.job()
	s.files.mover = &spool.Mover{
		Spool: local, Destination: s.folder, IsComplete: s.Tool.HasFinished,
		Prepare: func(path string) { s.warnOf(job.File(path)) },
	}
	s.files.mover.Start()
	s.folder = local.Folder
	return nil
}

func (s *session) job() scrub.Job { return scrub.Job{Args: s.command.Args, Env: s.command.Env} }

func (s *session) warnOf(err error) {
	if err != nil {
		s.warn(err.Error())
	}
}

// tidy brings the profiler's files into their final state, and says in the record what they cover.
func (s *session) tidy() {
	stopWaiting := s.keepJobWaiting()
	defer stopWaiting()
	s.recordOutcome()
	// PyTorch's files hold no secret.
	isInUse := s.in.Command != nil && profiler.Outlives(s.files.name, childPatience)
	if isInUse {
		s.warn("a process of the rank is still running under " + s.Tool.Label() +
			". What it writes may hold secrets, so only you may open " + s.folder)
	}
	scratch := filepath.Join(s.folder, profiler.Scratch)
	switch {
	case isInUse:
	case s.record.Problem == "":
		_ = os.RemoveAll(scratch)
	default:
		_ = os.Remove(scratch) // the scratch files of a tool that failed may be all that there is
	}
	log := filepath.Join(s.folder, rundir.ProfilerLog)
	if info, err := os.Stat(log); err == nil && info.Size() == 0 {
		_ = os.Remove(log)
	}
	if s.files.mover != nil {
		if err := s.files.mover.Finish(movePatience, isInUse); err != nil {
			s.fail("%s finished, but rankprof %v on %s", s.Tool.Label(), err, hostname())
		}
	} else if s.Fault == nil {
		s.warnOf(s.job().Folder(s.folder))
	}
	if s.files.openMode != 0 && !isInUse {
		_ = os.Chmod(s.folder, s.files.openMode)
	}
}

// keepJobWaiting shows progress until stop is called, since cleaning or moving a large trace may take minutes.
func (s *session) keepJobWaiting() (stop func()) {
	stopped := make(chan struct{})
	go func() {
		for {
			select {
			case <-stopped:
				return
			case <-time.After(time.Second):
				s.showProgress()
			}
		}
	}()
	return func() { close(stopped) }
}

func (s *session) recordOutcome() {
	if s.record.Problem != "" || time.Since(s.files.began) < s.in.WholeWithin {
		s.record.Window = ""
	}
	if s.record.Problem != "" || s.files.mover == nil {
		return
	}
	var whyNothing string
	if s.Tool.Name == profiler.Torch {
		s.record.Window, whyNothing = profiler.TorchOutcome(s.folder)
		s.record.Problem = redact.Text(whyNothing)
	}
	// Then the hook could not say what it did, and files may be missing.
	if trouble := s.files.mover.Spool.Trouble(); trouble != nil && (s.Tool.Name != profiler.Torch || whyNothing != "") {
		s.record.Window = cmp.Or(s.record.Window, s.in.Window)
		s.record.Problem = s.Tool.Label() + " may have lost its files: " + trouble.Error()
	}
}

func hostname() string {
	name, _ := os.Hostname()
	return name
}
