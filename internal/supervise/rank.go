package supervise

import (
	"cmp"
	"fmt"
	"os"
	"runtime"
	"time"

	"github.com/rankprof/rankprof/internal/launch"
	"github.com/rankprof/rankprof/internal/probe"
	"github.com/rankprof/rankprof/internal/redact"
	"github.com/rankprof/rankprof/internal/rundir"
	"github.com/rankprof/rankprof/internal/sample"
	"github.com/rankprof/rankprof/internal/telemetry"
)

// Rank is one rank to run and record.
type Rank struct {
	Command    Command
	Identity   launch.Identity
	Key        string // of the run
	Parent     string
	MaxSize    int64
	SampleRate int       // a second; 0 for none
	Executable string    // rankprof
	ProbeHint  string    // a compiled probe, for a binary that holds none
	Profiler   *Profiler // nil if its GPUs are not profiled
}

// Recording is a rank whose log has been opened.
type Recording struct {
	rank      Rank
	recorder  *recorder
	launchDir string
}

// Open starts the rank's log in a launch's folder. It fails with rundir.ErrUsed if that holds the rank already.
func (r Rank) Open(launchDir string) (*Recording, error) {
	host, _ := os.Hostname()
	id := r.Identity
	header := rundir.Header{
		Key: r.Key, Rank: id.Rank, LocalRank: id.LocalRank, Size: id.Size, Launcher: id.Launcher,
		Host: cmp.Or(id.Node, host), Machine: host, Parent: r.Parent, Command: r.Command.Args,
		CPUs: telemetry.Affinity(), Env: redact.Settings(r.Command.Env),
	}
	rec := &recorder{warn: func(text string) { Warn("rank %d: %s", id.Rank, text) }}
	var err error
	rec.writer, err = rundir.Create(launchDir, header, r.MaxSize, rec.nameOf, rec.warn)
	return &Recording{rank: r, recorder: rec, launchDir: launchDir}, err
}

// Run runs the rank to its end. Whatever goes wrong with the recording, the program runs on.
func (r *Recording) Run() Ending {
	// On a node with many cores, the runtime would otherwise take megabytes in every supervisor.
	runtime.GOMAXPROCS(1)
	defer runtime.SetDefaultGOMAXPROCS()
	command, rec := r.rank.Command, r.recorder
	var gpu *session
	if r.rank.Profiler != nil {
		gpu = &session{Profiler: *r.rank.Profiler, command: command, folder: rundir.ProfilePath(r.launchDir, r.rank.Identity.Rank), warn: rec.warn}
		rec.guarded(func() { command = gpu.start() })
		rec.profiling = new(gpu.record)
	}
	rec.guarded(func() {
		memory, err := r.loadProbe()
		if err != nil {
			rec.note(fmt.Sprintf("calls are not recorded: %v", err))
			return
		}
		if recordsLibraries(r.rank.Identity) {
			memory.NoteLibraries()
		}
		rec.memory, command.Env = memory, memory.Preload(command.Env)
	})
	inherited() // takes a millisecond that is not the rank's
	rec.guarded(r.prepareSampler)
	rec.begin()
	child, ending := Start(command)
	if child == nil {
		rec.watch(0)
	} else {
		if rec.watch(child.pid); r.rank.Identity.LocalRank <= 0 {
			go rec.observer.watchNode()
		}
		ending = child.Wait()
	}
	rec.finish(ending)
	if gpu == nil {
		rec.close(nil)
	} else {
		rec.guarded(func() { ending = gpu.finish(ending) })
		rec.close(&gpu.record)
	}
	if ending.Failed() && ending.Stopped == "" && r.rank.Identity.Size != 1 {
		time.Sleep(time.Until(time.Unix(0, ending.UnixNS).Add(probe.Grace)))
	}
	return ending
}

// HoldsReplacedFiles reports whether this process alone can still read code that the rank ran.
func (r *Recording) HoldsReplacedFiles() bool { return len(r.recorder.sampler.Replaced()) > 0 }

func (r *Recording) prepareSampler() {
	if r.rank.SampleRate > 0 {
		r.recorder.sampler = sample.Prepare(r.rank.SampleRate, r.rank.Identity.LocalSize, r.recorder.writer.Samples(), func(text string) {
			if r.rank.Identity.Rank == 0 { // the report says which others it holds for
				r.recorder.warn(text)
			}
		})
	}
}

func (r *Recording) loadProbe() (*probe.Memory, error) {
	library, err := probe.Library(r.rank.ProbeHint)
	if err != nil {
		return nil, err
	}
	settings := probe.Settings{Rank: r.rank.Identity.Rank, Executable: r.rank.Executable, Launchers: launch.Names()}
	for _, name := range launch.RankVariables() {
		settings.RankVariables = append(settings.RankVariables, name+"="+os.Getenv(name))
	}
	return probe.NewMemory(library, settings)
}
