package rundir

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"

	"github.com/rankprof/rankprof/internal/base/lazy"
	"github.com/rankprof/rankprof/internal/trace"
)

// A folder that holds a run is not given to another, which would look like one of its launches. There are two
// exceptions, since refusing costs a job its turn in the queue: a further run of the same batch job, and a folder in
// which nothing was recorded. Such a run is a whole run folder of its own, inside the first.

// FurtherRun names the subfolder of the nth run, from 2.
func FurtherRun(n int) string { return fmt.Sprintf("run-%d", n) }

var furtherRun = lazy.Regexp(`^run-[0-9]+$`)

// IsFurtherRun reports whether a subfolder's name is one that FurtherRun gives.
func IsFurtherRun(name string) bool { return furtherRun().MatchString(name) }

// AdmitsFurtherRun reports whether a folder that holds another run may take the one with this key.
func AdmitsFurtherRun(dir, batchJob, key string) bool {
	manifest, err := ReadManifest(dir)
	if err != nil || manifest.Format < 1 || manifest.Format > Format {
		return false
	}
	return IsOfBatchJob(dir, batchJob) || !holdsRecording(dir, key)
}

// IsOfBatchJob reports whether a run, or a further one in its folder, was made by a batch job.
func IsOfBatchJob(dir, batchJob string) bool {
	if batchJob == "" {
		return false
	}
	if manifest, _ := ReadManifest(dir); manifest.BatchJob == batchJob {
		return true
	}
	entries, _ := os.ReadDir(dir)
	return slices.ContainsFunc(entries, func(entry os.DirEntry) bool {
		return IsFurtherRun(entry.Name()) && IsOfBatchJob(filepath.Join(dir, entry.Name()), batchJob)
	})
}

// holdsRecording leaves out the further run with the given key, whose other ranks may have begun.
func holdsRecording(dir, key string) bool {
	entries, err := os.ReadDir(dir)
	return err != nil || slices.ContainsFunc(entries, func(entry os.DirEntry) bool {
		path := filepath.Join(dir, entry.Name())
		if IsFurtherRun(entry.Name()) {
			manifest, _ := ReadManifest(path)
			return manifest.Key != key && holdsRecording(path, key)
		}
		if IsLaunchFolder(entry.Name()) || IsRankFolder(entry.Name()) {
			return holdsRecording(path, key)
		}
		return RankOfLog(path) != trace.None && !neverStarted(path)
	})
}

func neverStarted(path string) bool {
	const small = 256 << 10 // more than a header can take
	if info, err := os.Stat(path); err != nil || info.Size() > small {
		return false
	}
	log, err := ReadLog(path)
	return err == nil && log.Rank().NeverStarted()
}

// ClearIfUnused empties a folder that holds nothing but a run which has ended without a recording.
func ClearIfUnused(dir string) {
	if !HasEnded(dir) || !AdmitsFurtherRun(dir, "", "") {
		return
	}
	entries, _ := os.ReadDir(dir)
	if slices.ContainsFunc(entries, func(entry os.DirEntry) bool { return !IsOwnFile(entry.Name()) }) {
		return
	}
	// Of two processes that come this far, only one can remove the outcome.
	if os.Remove(filepath.Join(dir, OutcomeFile)) != nil {
		return
	}
	for _, entry := range entries {
		if entry.Name() != OutcomeFile {
			_ = os.Remove(filepath.Join(dir, entry.Name())) // what remains sends the run to a subfolder
		}
	}
}
