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
	"github.com/rankprof/rankprof/internal/sample"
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
	j.announce()
	run := j.launch
	if j.profiling.plan != nil {
		run = j.runPasses
	}
	ending, err := run(t)
	if err != nil {
		return ending, err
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

// launch runs the command once.
func (j *job) launch(t ticket) (supervise.Ending, error) {
	if j.line == nil && !launch.HoldsInnerRun(j.Command) {
		return j.supervise(t, j.identify(""), true)
	}
	t.probe = shareProbe()
	child, ending := supervise.Start(j.wrapped(t, launch.Alone()))
	if child != nil {
		ending = child.Wait()
	}
	return ending, nil
}

func (j *job) defaultOutput() string {
	return "rankprof-" + cmp.Or(j.rendezvous(), time.Now().Format("20060102-150405"))
}

func (j *job) claimAsOuter() (ticket, error) {
	if resumed := j.profiling.resumed; resumed != nil {
		return j.newTicket(j.Output, resumed.Key)
	}
	key := cmp.Or(j.rendezvous(), freshKey())
	claim := func(dir string) (ticket, error) {
		// The agents of one job share a key with every repetition of it, but none of its ranks
		// starts before all agents have.
		inPass, _ := rundir.Progress(filepath.Join(dir, rundir.PassFolder(0)))
		if started, _ := rundir.Progress(dir); started+inPass > 0 || hasEnded(dir) {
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
	manifest := rundir.Manifest{Key: key, Command: j.Command, StartUnixNS: time.Now().UnixNano(), Plan: j.profiling.plan}
	if j.line != nil {
		manifest.Launcher = j.line.Launcher
	}
	return t, rundir.Claim(t.dir, manifest)
}

func (j *job) newTicket(dir, key string) (ticket, error) {
	absolute, err := filepath.Abs(dir)
	t := ticket{dir: absolute, key: key, maxSize: j.MaxSize, sampleRate: j.sampleRate(sample.DefaultRate)}
	j.profiling.writeOn(&t)
	return t, err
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
