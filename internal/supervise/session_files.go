package supervise

import (
	"fmt"
	"os"
	"path/filepath"

	"github.com/rankprof/rankprof/internal/profiler"
	"github.com/rankprof/rankprof/internal/rundir"
)

func (s *session) prepareFolder() error {
	if err := os.MkdirAll(filepath.Join(s.folder, profiler.Scratch), 0o777); err != nil {
		return err
	}
	name := s.folder
	if !profiler.IsPlainPath(name) {
		var err error
		if s.alias, err = os.Open(s.folder); err != nil {
			return err
		}
		name = fmt.Sprintf("/proc/%d/fd/%d", os.Getpid(), s.alias.Fd())
	}
	s.in = s.Tool.Invoke(s.Request, s.Counters, name, s.command.Env)
	for path, text := range s.in.Files {
		if err := os.WriteFile(path, []byte(text), 0o666); err != nil {
			return err
		}
	}
	return nil
}

// tidy keeps the scratch files of a tool that failed, since they may be all that there is.
func (s *session) tidy() {
	scratch := filepath.Join(s.folder, profiler.Scratch)
	if s.record.Problem != "" {
		_ = os.Remove(scratch)
		return
	}
	if s.Tool.Name == profiler.Torch {
		s.record.Window, s.record.Problem = profiler.TorchOutcome(s.folder)
	}
	_ = os.RemoveAll(scratch)
	if info, err := os.Stat(filepath.Join(s.folder, rundir.ProfilerLog)); err == nil && info.Size() == 0 {
		_ = os.Remove(filepath.Join(s.folder, rundir.ProfilerLog))
	}
}
