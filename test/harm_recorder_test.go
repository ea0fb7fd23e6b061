package test

import (
	"fmt"
	"os"
	"strings"
	"syscall"
	"testing"

	"github.com/rankprof/rankprof/internal/base/need"
	"github.com/rankprof/rankprof/internal/finding"
	"github.com/rankprof/rankprof/internal/record/telemetry"
	"github.com/rankprof/rankprof/internal/trace"
)

// recorderOf waits for a supervisor to have one.
func (s *sandbox) recorderOf(supervisor int) (recorder int) {
	s.Helper()
	s.waitUntil("the recorder runs", func() bool {
		for _, child := range telemetry.Children(supervisor, supervisor) {
			if name, _ := os.ReadFile(fmt.Sprintf("/proc/%d/comm", child)); string(name) == "rank-recorder\n" {
				recorder = child
			}
		}
		return recorder != 0
	})
	return recorder
}

func TestRecordersDeathCostsOnlyTheTimeline(t *testing.T) {
	t.Parallel()
	s := newSandbox(t)
	s.write("job.sh",
		fmt.Sprintf(
			`echo $$ > pid; read _ < go; %s loop 5; trap 'exit 7' USR1; echo $$ > again; while :; do sleep 0.01; done`,
			s.gpuUser()))
	s.run("mkfifo go")
	p := s.start("rankprof run -o R -- sh job.sh")
	s.pidIn("pid")
	recorder := s.recorderOf(p.Process.Pid)
	s.check(syscall.Kill(recorder, syscall.SIGKILL))
	s.waitUntil("the recorder has died", func() bool { return !isRunning(recorder) })
	s.run("sh -c 'echo > go'")
	s.pidIn("again")
	s.check(p.Process.Signal(syscall.SIGUSR1))
	r := p.finish()
	s.equal("the job's end", []string{r.stdout, r.status}, []string{"done\n", "7"})
	s.contains(r.stderr, "the job goes on", "killed by SIGKILL", "for the full report")
	reported := s.report("R").everyRankCalls("hipDeviceSynchronize", 5)
	s.equal("the recorded status", reported.Ranks[0].ExitCode, 7)
	s.contains(reported.finding(finding.RecordingLost).Summary, "killed by SIGKILL", "totals are complete")
	reported.lacks(finding.RankUnfinished)
}

func TestOuterRecordersDeathKeepsStatusAndOutcome(t *testing.T) {
	t.Parallel()
	s := newSandbox(t)
	s.needMPI(mpich)
	p := s.start("rankprof run -o R -- mpirun.mpich -n 2 %s", s.compile("gcc", "signals.c"))
	s.pidIn("pid-1")
	s.check(syscall.Kill(s.recorderOf(p.Process.Pid), syscall.SIGKILL))
	s.write("stop", "")
	s.equal("status", p.finish().status, "0")
	s.contains(s.read("R/outcome.json"), `"code": 0`)
	s.report("R").isHealthy(2)
}

func TestStatusOutlivesAReportThatRunsOutOfMemory(t *testing.T) {
	t.Parallel()
	s := newSandbox(t)
	r := s.run("prlimit --as=%d rankprof run -o R -- mpirun.openmpi -n 1 %s 130000", 1600<<20,
		s.mpiProgram(openMPI, "many_comms.c"))
	s.equal("stdout", r.stdout, "ok\n")
	s.equal("a traceback", strings.Contains(r.stderr, "goroutine"), false)
	s.report("R").everyRankCalls("MPI_Allreduce", 130000)
}

// asNewUser gives the sandbox a user who has no other processes, so that a limit on their number is the job's alone.
func (s *sandbox) asNewUser(id uint32) {
	needRoot(s.T)
	s.user = &syscall.Credential{Uid: 40000 + 10*uint32(os.Getpid()%1000) + id, Gid: nobody}
	s.env = append(s.env, "XDG_CACHE_HOME="+s.path("cache"))
}

func TestJobThatTakesTheLastThread(t *testing.T) {
	t.Parallel()
	s := newSandbox(t)
	program := s.compile("gcc", "greedy.c", "-pthread", s.standIn())
	s.asNewUser(0)
	p := s.start("prlimit --nproc=64 rankprof run -o R -- %s", program)
	s.pidIn("pid")
	for range 1000 {
		s.check(p.Process.Signal(syscall.SIGWINCH))
	}
	s.check(p.Process.Signal(syscall.SIGUSR1))
	s.waitUntil("the signal has arrived", func() bool {
		_, err := os.Stat(s.path("signalled"))
		return err == nil
	})
	s.write("stop", "")
	r := p.finish()
	s.equal("the job's end", []string{r.stdout, r.status}, []string{"finished after signal 10\n", "7"})
	s.equal("a traceback", strings.Contains(r.stderr, "goroutine"), false)
	s.equal("the recorded status", s.report("R").everyRankCalls("hipDeviceSynchronize", 100).Ranks[0].ExitCode, 7)
}

func TestJobRunsWhereThereIsNoRoomForARecorder(t *testing.T) {
	t.Parallel()
	s := newSandbox(t, "GOMAXPROCS=1")
	s.asNewUser(1)
	// Other processes of the user leave from 7 to 14 threads. The Go runtime needs a few to start at all.
	const limit = 32
	for taken := 1; taken <= limit-7; taken++ {
		s.start("sleep 600")
		if taken < limit-14 {
			continue
		}
		r := s.expect("3", "prlimit --nproc=%d rankprof run -o R%d -- sh -c 'echo ran; exit 3'", limit, taken)
		s.equal("stdout", r.stdout, "ran\n")
		s.equal("a traceback", strings.Contains(r.stderr, "goroutine"), false)
	}
}

func TestJobRunsUnderTightLimits(t *testing.T) {
	t.Parallel()
	s := newSandbox(t)
	s.needMPI(mpich)
	s.asNewUser(2)
	s.write("lr=0.1", "#!/bin/sh\necho $1; exit 3")
	s.run("install -m 755 lr=0.1 job=1")
	for limit, named := range map[string]string{
		"as=100000000": "-v", "as=1300000000": "-v", "as=1500000000": "", "data=50000000": "-d", "data=300000000": "",
		"nofile=15": "-n", "nofile=16": "", "nofile=20": "", "nproc=1": "-u", "nproc=32": "", "sigpending=0": "",
	} {
		r := s.expect("3", "prlimit --%s rankprof run -o R%[1]s -- ./job=1 'a b'", limit)
		s.equal("stdout", r.stdout, "a b\n")
		s.equal("whether it blames "+limit, strings.Contains(r.stderr, "`ulimit "+named), named != "")
	}
	s.equal("stdout", s.run("prlimit --nproc=32 rankprof run -o M -- mpirun.mpich -n 4 echo ran").stdout,
		strings.Repeat("ran\n", 4))
	s.equal("stdout", s.run("rankprof run -o S -- prlimit --as=%d mpirun.mpich -n 1 echo ran", 700<<20).stdout, "ran\n")
}

// stallingFolder mounts a file system at "disk", and returns what makes it stop answering.
func (s *sandbox) stallingFolder() (stall func()) {
	needRoot(s.T)
	need.Commands(s, "bindfs")
	s.run("mkdir real disk")
	server := s.start("bindfs -f --no-allow-other real disk")
	s.waitUntil("it is mounted", func() bool { return s.try("mountpoint -q disk").status == "0" })
	s.Cleanup(func() { _ = syscall.Unmount(s.path("disk"), syscall.MNT_DETACH|syscall.MNT_FORCE) })
	return func() { s.check(server.Process.Signal(syscall.SIGSTOP)) }
}

// Each of these waits for the supervisor's patience, so they share it.
func TestFolderThatStopsAnswering(t *testing.T) {
	t.Parallel()
	const job = "rankprof run -o disk/R -- %s sh -c 'echo $$ > pid; while [ ! -e go ]; do sleep 0.01; done; echo ended'"
	var sandboxes []*sandbox
	var jobs []*process
	for _, c := range []struct {
		launcher  string
		fromStart bool
	}{{"", true}, {"", false}, {"mpirun.mpich -n 1", true}} {
		s := newSandbox(t)
		s.needMPI(mpich)
		stall := s.stallingFolder()
		if c.fromStart {
			stall()
		}
		sandboxes = append(sandboxes, s)
		jobs = append(jobs, s.start(job, c.launcher))
		if !c.fromStart {
			s.pidIn("pid")
			stall()
		}
		s.write("go", "")
	}
	for i, s := range sandboxes {
		r := jobs[i].finish()
		s.equal("the job's end", []string{r.stdout, r.status}, []string{"ended\n", "0"})
		s.contains(r.stderr, "did not answer")
	}
}

func TestSignalEndsTheWaitForAFolder(t *testing.T) {
	t.Parallel()
	s := newSandbox(t)
	s.stallingFolder()()
	p := s.start("rankprof run -o disk/R -- touch started")
	s.recorderOf(p.Process.Pid)
	s.check(p.Process.Signal(syscall.SIGTERM))
	s.equal("status", p.finish().status, syscall.SIGTERM.String())
	s.expect("2", "ls started")
}

func TestWithoutPerfEventsNoThreadIsStopped(t *testing.T) {
	t.Parallel()
	s := newSandbox(t)
	run := s.compile("gcc", "forbid.c") + " perf rankprof run --sample-rate 1000"
	r := s.run("%s -o R -- /usr/bin/python3 %s", run, source("transfers.py"))
	s.equal("short transfers", r.stdout, "sendfile 0\nsplice 0\nrecvmsg 0\n")
	reported := s.report("R")
	s.equal("the method", reported.Ranks[0].Sampling.Method, trace.ByProc)
	reported.function(0, "splice")
	s.contains(reported.finding(finding.StacksLimited).Summary, "--stop-threads")

	checked := s.compile("gcc", "leak_checked.c", "-fsanitize=address", "-pthread")
	r = s.run("%s -o L -- setarch -R sh -c 'for i in $(seq 10); do %s 2>&1 || exit; done'", run, checked)
	s.equal("what LeakSanitizer says", r.stdout, "")
}

func TestNamesSurviveAKillAndARebuild(t *testing.T) {
	t.Parallel()
	needPerfEvents(t)
	s := newSandbox(t)
	s.write("app.cpp",
		`namespace app { __attribute__((noinline)) void hot_loop() { for (volatile int i = N;; i = i + 1); } }
		int main() { app::hot_loop(); }`)
	s.run("g++ -g -O1 -DN=1 app.cpp -o app")
	p := s.start("rankprof run -o R -- ./app")
	recorder := s.recorderOf(p.Process.Pid)
	s.waitUntil("the function is sampled", func() bool { return strings.Contains(s.read("R/rank-0.rpl"), "hot_loop") })
	s.check(syscall.Kill(recorder, syscall.SIGSTOP))
	s.check(syscall.Kill(-p.Process.Pid, syscall.SIGKILL))
	p.finish()
	s.run("g++ -g -O0 -DN=2 app.cpp -o app")
	reported := s.report("R")
	s.equal("the first function", reported.Ranks[0].Functions[0].Name, "app::hot_loop")
	reported.function(0, "main")
}
