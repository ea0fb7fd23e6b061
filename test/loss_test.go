package test

import (
	"fmt"
	"os"
	"slices"
	"strings"
	"syscall"
	"testing"

	"github.com/rankprof/rankprof/internal/finding"
	"github.com/rankprof/rankprof/internal/report"
)

func TestCallsSurviveARanksDeath(t *testing.T) {
	t.Parallel()
	launchers := map[string]func(*testing.T) (*sandbox, mpi){
		"openmpi": func(t *testing.T) (*sandbox, mpi) { return newSandbox(t), openMPI },
		"mpich":   func(t *testing.T) (*sandbox, mpi) { return newSandbox(t), mpich },
		"srun":    func(t *testing.T) (*sandbox, mpi) { return slurmSandbox(t), openMPI },
	}
	for name, open := range launchers {
		for scenario, cause := range map[string]string{
			"segv": "SIGSEGV", "kill": "SIGKILL", "abort": "MPI_Abort with code 42",
		} {
			t.Run(name+" "+scenario, func(t *testing.T) {
				s, m := open(t)
				program := s.mpiProgram(m, "steps.c")
				if name == "srun" {
					m.run = "srun --mpi=pmix -K -N2"
				}
				r := s.try("rankprof run -o R -- %s -n 3 %s %s", m.run, program, scenario)
				reported := s.report("R").hasRanks(3).everyRankCalls("MPI_Allreduce", 10)
				f := reported.finding(finding.RankFailed)
				if r.status == "0" || f.Ranks[0] != 1 || reported.Findings[0].ID != finding.RankFailed {
					reported.fatalf("want rank 1 as the first failure, but %v", r)
				}
				s.contains(f.Summary, "rank 1", cause)
				s.equal("where rank 0 was", reported.Ranks[0].InCall, "MPI_Barrier")
			})
		}
	}
}

func TestEachRankKeepsItsOwnStatus(t *testing.T) {
	s := newSandbox(t)
	s.try("rankprof run -o R -- mpirun.mpich -n 4 %s exits", s.mpiProgram(mpich, "steps.c"))
	reported := s.report("R").hasRanks(4)
	s.equal("failed ranks, in order", reported.finding(finding.RankFailed).Ranks, []int{3, 1})
	for rank, code := range []int{0, 11, 0, 13} {
		s.equal("status", reported.Ranks[rank].ExitCode, code)
	}
}

// awaitSteps waits until the run R of the steps program holds each rank's ten steps and rank 0's barrier.
func (s *sandbox) awaitSteps(ranks int) {
	s.Helper()
	s.awaitStatus(func(status report.Status) bool {
		return len(status.Ranks) == ranks && *orZero(status.Ranks[0].InCall) == "MPI_Barrier"
	})
	s.waitUntil("the steps are on disk", func() bool {
		r := s.report("R")
		for rank := range ranks {
			if r.call(rank, "MPI_Allreduce").Calls < 10 {
				return false
			}
		}
		return true
	})
}

func TestKillOfTheWholeJobKeepsWhatItsRanksHadDone(t *testing.T) {
	s := newSandbox(t)
	p := s.start("rankprof run -o R -- mpirun.mpich -n 2 %s hang", s.mpiProgram(mpich, "steps.c"))
	supervisors := []int{s.pidIn("pids-0"), s.pidIn("pids-1")}
	s.awaitSteps(2)
	for _, signal := range []syscall.Signal{syscall.SIGSTOP, syscall.SIGKILL} {
		for _, pid := range append(supervisors, -p.Process.Pid) {
			_ = syscall.Kill(pid, signal)
		}
	}
	p.finish()
	last := s.status("R").Ranks
	s.equal("the last status", []any{last[0].State, last[0].InCall, last[1].State}, []any{"lost", "MPI_Barrier", "lost"})
	reported := s.report("R").hasRanks(2).everyRankCalls("MPI_Allreduce", 10).isFullyMatched()
	s.equal("ranks without a status", reported.finding(finding.RankUnfinished).Ranks, []int{0, 1})
	rank := reported.Ranks[0]
	s.equal("rank 0", []any{rank.InCall, rank.ExitCode, rank.Signal, rank.CPUNS != nil, rank.PeakBytes != nil},
		[]any{"MPI_Barrier", nil, nil, true, true})
}

func TestRankKilledWithItsSupervisorIsTheFirstFailure(t *testing.T) {
	s := newSandbox(t)
	p := s.start("rankprof run -o R -- mpirun.openmpi -n 3 %s hang", s.mpiProgram(openMPI, "steps.c"))
	supervisor := s.pidIn("pids-1")
	s.awaitSteps(3)
	s.check(syscall.Kill(supervisor, syscall.SIGKILL))
	p.finish()
	reported := s.report("R").hasRanks(3).everyRankCalls("MPI_Allreduce", 10)
	if f := reported.finding(finding.RankFailed); !slices.Contains(f.Ranks, 1) ||
		strings.Contains(f.Summary, "stopped from outside") {
		reported.fatalf("want rank 1 at fault")
	}
}

func TestUnwritableFolderNeverStopsTheJob(t *testing.T) {
	s := newSandbox(t)
	program := s.mpiProgram(mpich, "steps.c")
	for _, line := range []string{
		"rankprof run -o /proc/R -- mpirun.mpich -n 2", "mpirun.mpich -n 2 rankprof run -o /proc/R --",
	} {
		r := s.run("%s %s", line, program)
		s.equal("stdout", r.stdout, "2 ranks done\n")
		s.contains(r.stderr, "runs unrecorded", "/proc/R")
	}
}

func (s *sandbox) smallDisk(size string) {
	s.Helper()
	needLoopbackOnly(s.T) // and with it, a mount namespace
	s.run("mkdir disk")
	s.check(syscall.Mount("tmpfs", s.path("disk"), "tmpfs", 0, "size="+size))
	s.Cleanup(func() { s.check(syscall.Unmount(s.path("disk"), syscall.MNT_DETACH)) })
}

func TestDiskThatFillsUpCostsOnlyTheTimeline(t *testing.T) {
	s := newSandbox(t)
	s.smallDisk("160k")
	r := s.run("rankprof run -o disk/R -- %s paced 20000", s.gpuUser())
	s.equal("stdout", r.stdout, "done\n")
	reported := s.report("disk/R").everyRankCalls("hipDeviceSynchronize", 20*20000)
	s.contains(reported.finding(finding.RecordingLost).Summary, "no space left")
	reported.lacks(finding.DamagedInput)
	if rank := reported.Ranks[0]; rank.DroppedEvents == 0 || rank.ExitCode == nil {
		reported.fatalf("want dropped events and an exit status")
	}
}

func TestDiskWithoutRoomForAThinnedLogKeepsTheOldOne(t *testing.T) {
	s := newSandbox(t)
	s.smallDisk("44k")
	s.run("rankprof run -o disk/R --max-size 100K -- %s paced 20000", s.gpuUser())
	reported := s.report("disk/R").everyRankCalls("hipDeviceSynchronize", 20*20000)
	reported.lacks(finding.DamagedInput)
	s.contains(reported.finding(finding.RecordingLost).Summary, "no space left")
	s.equal("unfinished editions", s.glob("disk/R/*.new"), nil)
}

func TestDiskThatIsFullFromTheStart(t *testing.T) {
	for _, size := range []string{"4k", "8k", "12k", "24k"} {
		t.Run(size, func(t *testing.T) {
			s := newSandbox(t)
			s.smallDisk(size)
			s.write("disk/filler", "x")
			r := s.run("rankprof run -o disk/R -- mpirun.mpich -n 2 %s", s.mpiProgram(mpich, "steps.c"))
			s.equal("stdout", r.stdout, "2 ranks done\n")
			s.contains(r.stderr, "no space left")
		})
	}
}

func TestMaxSizeThinsTheTimelineOutAndLosesNothingElse(t *testing.T) {
	s := newSandbox(t)
	s.smallDisk("124k") // the run's own files take three pages, and each of the rank's part of one
	r := s.run("rankprof run -o disk/R --max-size 100K -- %s paced 20000", s.gpuUser())
	s.equal("warnings", strings.Contains(r.stderr, "timeline stops"), false)
	reported := s.report("disk/R").everyRankCalls("hipDeviceSynchronize", 20*20000)
	reported.lacks(finding.RecordingLost, finding.DamagedInput)
	s.equal("the rank's files", s.glob("disk/R/rank-*"), []string{"disk/R/rank-0.rpl"})
	if dropped := reported.Ranks[0].DroppedEvents; dropped == 0 || dropped == 20*20000 {
		reported.fatalf("%d events were left out", dropped)
	}
}

func TestMaxSizeBelowTheLeastKeepsTotals(t *testing.T) {
	s := newSandbox(t)
	s.run("rankprof run -o R --max-size 1K -- %s paced 2000", s.gpuUser())
	reported := s.report("R").everyRankCalls("hipDeviceSynchronize", 20*2000)
	s.contains(reported.finding(finding.RecordingLost).Summary, "--max-size", "too small")
}

func TestDamagedFilesAreNamedAndTheRestIsReported(t *testing.T) {
	s := newSandbox(t)
	s.run("rankprof run -o whole -- mpirun.mpich -n 3 %s", s.mpiProgram(mpich, "steps.c"))
	s.run("rankprof run -o other -- mpirun.mpich -n 2 true")
	log := s.read("whole/rank-1.rpl")
	for name, c := range map[string]struct{ file, content string }{
		"cut":      {"rank-1.rpl", log[:len(log)-7]},
		"header":   {"rank-1.rpl", log[:20] + "XXXX" + log[24:]},
		"empty":    {"rank-1.rpl", ""},
		"garbage":  {"rank-1.rpl", strings.Repeat("\x89RPL garbage", 1000)},
		"foreign":  {"rank-1.rpl", s.read("other/rank-1.rpl")},
		"manifest": {"run.json", "{\"format\": 1, \"ke"},
		"key":      {"run.json", s.read("other/run.json")},
		"outcome":  {"outcome.json", "[]"},
	} {
		s.run("cp -r whole %s", name)
		s.write(name+"/"+c.file, c.content)
		reported := s.report(name)
		s.contains(reported.finding(finding.DamagedInput).Summary, name+"/"+c.file)
		s.equal(name+": calls of the last rank", reported.call(len(reported.Ranks)-1, "MPI_Allreduce").Calls, 10)
	}
	s.report("header").hasRanks(3).everyRankCalls("MPI_Allreduce", 10)

	s.check(os.Remove(s.path("whole/rank-1.rpl")))
	reported := s.report("whole")
	f := reported.finding(finding.RankMissing)
	s.equal("rank-missing", fmt.Sprint(f.Severity, f.Ranks), "error[1]")
	s.equal("waiting that cannot be known", []any{reported.Ranks[0].WaitNS, reported.Ranks[0].WaitCoverage}, []any{nil, 0})
}
