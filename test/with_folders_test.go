package test

import (
	"os"
	"strings"
	"syscall"
	"testing"

	"github.com/rankprof/rankprof/internal/base/need"
)

// withOwnTemp gives the job a temporary folder on a disk of its own.
func (s *sandbox) withOwnTemp() *sandbox {
	s.Helper()
	needLoopbackOnly(s.T) // which comes with mounts of its own
	s.check(os.Mkdir(s.path("tmp"), 0o777))
	s.check(syscall.Mount("tmpfs", s.path("tmp"), "tmpfs", 0, "size=600m"))
	s.Cleanup(func() { _ = syscall.Unmount(s.path("tmp"), syscall.MNT_DETACH) })
	s.env = append(s.env, "TMPDIR="+s.path("tmp"))
	return s
}

func (s *sandbox) fillTemp() {
	s.Helper()
	s.check(syscall.Mount("", s.path("tmp"), "", syscall.MS_REMOUNT, "size=1m"))
	s.expect("1", "dd if=/dev/zero of=tmp/filler")
}

func (s *sandbox) spools() []string { return s.glob("tmp/rankprof-spool-*") }

func TestTheHookTrainsOnWhileTheRunFolderStalls(t *testing.T) {
	t.Parallel()
	s := newSandbox(t).withTorch().withOwnTemp()
	needRoot(t)
	need.Commands(t, "bindfs")
	s.run("mkdir real R")
	server := s.start("bindfs -f --no-allow-other real R")
	t.Cleanup(func() { _ = syscall.Unmount(s.path("R"), syscall.MNT_DETACH) })
	s.waitUntil("it is mounted", func() bool { return s.try("mountpoint -q R").status == "0" })
	job := s.start("%s", hazard("--with torch", "waits_for_test"))
	s.pidIn("pid")
	s.check(server.Process.Signal(syscall.SIGSTOP))
	t.Cleanup(func() { _ = server.Process.Signal(syscall.SIGCONT) })
	s.write("go", "")
	s.waitUntil("it has trained", func() bool { return len(s.glob("trained")) > 0 })
	s.check(server.Process.Signal(syscall.SIGCONT))
	s.equal("status", job.finish().status, "3")
	s.contains(s.report("R").finding("profile-window").Summary, "steps 5-10")
	s.equal("spools", s.spools(), nil)
}

func TestAFinishedTraceSurvivesAKillOfTheWholeRank(t *testing.T) {
	t.Parallel()
	s := newSandbox(t).withTorch().withOwnTemp()
	s.expect("killed", "%s", hazard("--with torch", "is_killed"))
	s.equal("steps", s.eventsIn(traceOf(0))["Optimizer.step#Idle.step"], 6)
	s.contains(s.report("R").finding("profile-window").Summary, "a part of the run")
}

func TestAFullOrVanishedTempFolderCostsOnlyTheTrace(t *testing.T) {
	t.Parallel()
	for cause, spoil := range map[string]func(*sandbox){
		"was full":    (*sandbox).fillTemp,
		"was removed": func(s *sandbox) { s.run("rm -r %s", s.spools()[0]) },
	} {
		t.Run(cause, func(t *testing.T) {
			t.Parallel()
			s := newSandbox(t).withTorch().withOwnTemp()
			job := s.start("%s", hazard("--with torch", "waits_for_test"))
			s.pidIn("pid")
			spoil(s)
			s.write("go", "")
			s.equal("status", job.finish().status, "3")
			s.contains(s.report("R").finding("profiler-failed").Summary, cause)
			s.equal("spools", s.spools(), nil)
		})
	}
}

func TestAnUnaskedProfilerWritesToTheNodesOwnDisk(t *testing.T) {
	t.Parallel()
	s := newSandbox(t).withROCm("7.0", "rocprofv3").withOwnTemp()
	want := []int64{s.recordedKernels("rocprof3-kernel-trace-18col")}
	s.run("rankprof run -o R -- %s", s.kernels())
	s.contains(s.lines("rocm/calls")[0], "-d "+s.path("tmp/rankprof-spool-"))
	s.equal("kernels", column(s.report("R"), kernelCount), want)
	s.equal("spools", s.spools(), nil)

	s.fillTemp()
	s.run("rankprof run -o elsewhere -- %s", s.kernels())
	s.equal("the full folder is used", strings.Contains(s.lines("rocm/calls")[1], "-d "+s.dir), false)
	s.equal("kernels", column(s.report("elsewhere"), kernelCount), want)
}
