package job

import (
	"os"
	"path/filepath"
	"time"

	"github.com/rankprof/rankprof/internal/record/recorder"
	"github.com/rankprof/rankprof/internal/record/supervisor"
	"github.com/rankprof/rankprof/internal/rundir"
	"github.com/rankprof/rankprof/internal/system/launch"
)

// namingPatience bounds how long a finished rank is kept from its launcher for the sake of functions' names.
const namingPatience = 10 * time.Second

// keepNames sees to it that the run folder gets its functions' names where no outer run will find the libraries:
// there is none, they are in a container, or they were replaced meanwhile.
// Rank 0 does it for all, and the last rank again if it ends much later.
func (j *job) keepNames(t ticket, id launch.Identity, ending supervisor.Ending, recording *recorder.Recording) {
	if t.Sampling.Rate == 0 || !t.reports && !j.isInContainer(t) && !recording.HoldsReplacedFiles() {
		return
	}
	patience := namingPatience
	if ending.Failed() {
		patience = time.Second
	}
	if id.Rank == 0 {
		if !ending.Failed() {
			othersEndSoon(t, id)
		}
		j.KeepNames(t.dir, patience)
	} else if _, err := os.Stat(filepath.Join(t.dir, rundir.SymbolsFile)); err == nil {
		if started, closed := rundir.Progress(filepath.Join(t.dir, t.folder)); closed == started {
			j.KeepNames(t.dir, patience)
		}
	}
}

// isInContainer knows those on a wrapped line, and those that Slurm's plugins start.
func (j *job) isInContainer(t ticket) bool {
	return j.Join != "" && (t.identity != nil && !t.open ||
		os.Getenv("ENROOT_PID")+os.Getenv("SHIFTER_RUNTIME")+os.Getenv("APPTAINER_CONTAINER")+
			os.Getenv("SINGULARITY_CONTAINER") != "")
}
