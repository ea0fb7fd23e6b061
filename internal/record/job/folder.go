package job

import (
	"cmp"
	"errors"
	"fmt"
	"path/filepath"
	"time"

	"github.com/rankprof/rankprof/internal/rundir"
	"github.com/rankprof/rankprof/internal/system/launch"
)

func (j *job) defaultOutput() string {
	return "rankprof-" + cmp.Or(j.rendezvous(), time.Now().Format("20060102-150405"))
}

func (j *job) batchJob() string { return launch.BatchJob(launch.ParseEnv(j.env)) }

func (j *job) claimAsOuter() (ticket, error) {
	if resumed := j.profiling.resumed; resumed != nil {
		return j.newTicket(j.Output, resumed.Key)
	}
	key := cmp.Or(j.rendezvous(), freshKey())
	claim := func(dir string) (ticket, error) {
		// The agents of one job share a key with every repetition of it, but none of its ranks
		// starts before all agents have.
		inPass, _ := rundir.Progress(filepath.Join(dir, rundir.PassFolder(0)))
		if started, _ := rundir.Progress(dir); started+inPass > 0 || rundir.HasEnded(dir) {
			return ticket{}, rundir.ErrUsed
		}
		return j.claim(dir, key)
	}
	if j.Output == "" {
		base := j.defaultOutput()
		return claimFirstFree(claim, base, func(n int) string { return fmt.Sprintf("%s-%d", base, n) })
	}
	if j.rendezvous() == "" { // several agents would take the folder from each other
		rundir.ClearIfUnused(j.Output)
	}
	return j.claimNamed(j.Output, key, claim)
}

// claimNamed claims the folder that the user named. If that is taken, but may be shared, the run gets a subfolder.
func (j *job) claimNamed(dir, key string, claim func(dir string) (ticket, error)) (ticket, error) {
	t, err := claim(dir)
	if !errors.Is(err, rundir.ErrUsed) || !rundir.AdmitsFurtherRun(dir, j.batchJob(), key) {
		return t, err
	}
	further := func(n int) string { return filepath.Join(dir, rundir.FurtherRun(n)) }
	return claimFirstFree(claim, further(2), func(n int) string { return further(n + 1) })
}

// claimFirstFree tries first, and then the folders that next gives for 2, 3 and so on.
func claimFirstFree(claim func(dir string) (ticket, error), first string, next func(n int) string) (ticket, error) {
	t, err := claim(first)
	for n := 2; errors.Is(err, rundir.ErrUsed); n++ {
		t, err = claim(next(n))
	}
	return t, err
}

func (j *job) claim(dir, key string) (ticket, error) {
	t, err := j.newTicket(dir, key)
	if err != nil {
		return t, err
	}
	manifest := rundir.Manifest{
		Key: key, Command: j.Command, BatchJob: j.batchJob(), StartUnixNS: time.Now().UnixNano(), Plan: j.profiling.plan,
	}
	if j.line != nil {
		manifest.Launcher = j.line.Launcher
	}
	return t, rundir.Claim(t.dir, manifest)
}

func (j *job) newTicket(dir, key string) (ticket, error) {
	absolute, err := filepath.Abs(dir)
	t := ticket{dir: absolute, key: key, Settings: j.Settings}
	j.profiling.writeOn(&t)
	return t, err
}

func usedFolder(dir string) error {
	var resumable string
	if manifest, err := rundir.ReadManifest(dir); err == nil && manifest.Plan != nil {
		resumable = ". To run the passes that it lacks, add --resume"
	}
	return fmt.Errorf("cannot record in %s: %w.\nName a new folder with -o, or move that one away%s", dir, rundir.ErrUsed,
		resumable)
}
