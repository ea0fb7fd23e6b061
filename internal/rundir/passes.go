package rundir

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/rankprof/rankprof/internal/base/redact"
	"github.com/rankprof/rankprof/internal/base/regular"
	"github.com/rankprof/rankprof/internal/model"
)

// Our own files in a rank's profile folder.
const (
	// ProfilerLog holds what the profiler's command printed.
	ProfilerLog = "profiler.log"
	// ProfilerFailure holds the reason, if the profiler failed. It spares the outer run reading every rank's log.
	ProfilerFailure = "failure.log"
)

const profileEnding = ".profile"

// ProfilePath is the folder of a rank's GPU profiler, which lies beside its log.
func ProfilePath(log string) string { return strings.TrimSuffix(log, logEnding) + profileEnding }

// HoldsProfile reports whether a profiler has written a file in a rank's profile folder.
func HoldsProfile(folder string) bool {
	entries, _ := os.ReadDir(folder)
	return slices.ContainsFunc(entries, func(entry fs.DirEntry) bool {
		name := entry.Name()
		return name != ProfilerLog && name != ProfilerFailure && name[0] != '.' &&
			(!entry.IsDir() || HoldsProfile(filepath.Join(folder, name)))
	})
}

// Plan is the counters that a run collects, and all that --resume must keep the same.
type Plan struct {
	GPU      string     `json:"gpu,omitempty"`
	Passes   [][]string `json:"passes"`
	Spread   bool       `json:"spread,omitempty"`
	With     string     `json:"with,omitempty"`
	Ranks    string     `json:"ranks,omitempty"`
	Kernel   string     `json:"kernel,omitempty"`
	ToolArgs []string   `json:"tool_args,omitempty"`
	Filters  []string   `json:"filters,omitempty"`
}

// Launches is how often the command must run.
func (p *Plan) Launches() int {
	if p.Spread {
		return 1
	}
	return len(p.Passes)
}

// PassFolder names the subfolder of a launch for counters. The first has index 0.
func PassFolder(index int) string { return fmt.Sprintf("pass-%d", index+1) }

// SplitPass returns the pass that a launch's subfolder lies in, or "", and the rest of its path.
func SplitPass(launch string) (pass, rest string) {
	pass, rest, _ = strings.Cut(launch, "/")
	if !strings.HasPrefix(pass, "pass-") {
		return "", launch
	}
	return pass, rest
}

// ReadManifest reads a run's run.json. The first release kept secrets there, which are left out.
func ReadManifest(dir string) (manifest Manifest, err error) {
	err = ReadJSON(filepath.Join(dir, ManifestFile), &manifest)
	manifest.Command = redact.Command(manifest.Command)
	return manifest, err
}

// ReadPass says how far a pass has come.
func ReadPass(dir string, index int) (model.PlannedPass, error) {
	pass := model.PlannedPass{Name: PassFolder(index)}
	pass.Started = !IsFree(filepath.Join(dir, pass.Name))
	var outcome model.PassOutcome
	path := filepath.Join(dir, pass.Name, OutcomeFile)
	switch err := ReadJSON(path, &outcome); {
	case errors.Is(err, fs.ErrNotExist):
	case err != nil:
		return pass, err
	case outcome.UnixNS == 0:
		return pass, fmt.Errorf("%s is not the JSON that rankprof wrote", path)
	default:
		pass.Outcome = &outcome
	}
	return pass, nil
}

// WritePassOutcome records how a pass ended.
func WritePassOutcome(passDir string, outcome model.PassOutcome) error {
	if err := os.MkdirAll(passDir, folderMode); err != nil {
		return err
	}
	if err := createJSON(filepath.Join(passDir, OutcomeFile), outcome); !errors.Is(err, fs.ErrExist) {
		return err
	}
	return nil // written by another node's agent
}

// SetAside renames what is left of an attempt at a pass, so that the next attempt neither mixes with it nor destroys
// it.
func SetAside(dir, pass string) error {
	if IsFree(filepath.Join(dir, pass)) {
		return nil
	}
	for n := 1; ; n++ {
		aside := filepath.Join(dir, fmt.Sprintf("abandoned-%d-of-%s", n, pass))
		if _, err := os.Lstat(aside); err != nil {
			return os.Rename(filepath.Join(dir, pass), aside)
		}
	}
}

// ProfilerFailures counts the ranks below a folder that were given a profiler, and lists why it failed where it did.
// A script that only starts launchers does not count.
func ProfilerFailures(dir string) (profiled int, failures []string) {
	paths := launchFiles(dir)
	for _, path := range paths {
		if IsLaunchFolder(filepath.Base(path)) {
			count, below := ProfilerFailures(path)
			profiled += count
			failures = append(failures, below...)
		}
	}
	if profiled > 0 {
		return profiled, failures
	}
	for _, path := range paths {
		if strings.HasSuffix(path, profileEnding) {
			profiled++
			if reason, err := regular.ReadFile(filepath.Join(path, ProfilerFailure), 1<<20); err == nil {
				failures = append(failures, strings.TrimSpace(string(reason)))
			}
		}
	}
	return profiled, failures
}
