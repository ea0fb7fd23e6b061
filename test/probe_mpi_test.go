package test

import (
	"fmt"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/rankprof/rankprof/internal/base/need"
	"github.com/rankprof/rankprof/internal/read/ingest"
	"github.com/rankprof/rankprof/internal/report"
	"github.com/rankprof/rankprof/internal/trace"
)

// counted is a call's count and bytes; bytes are -1 if it has none.
type counted struct{ Calls, Bytes int64 }

func countsOf(rank report.RankReport) map[string]counted {
	counts := map[string]counted{}
	for _, call := range rank.Calls {
		counts[call.Name] = (counted{call.Calls, -1})
		if call.Bytes != nil {
			counts[call.Name] = counted{call.Calls, *call.Bytes}
		}
	}
	return counts
}

func TestEveryKindOfMPICall(t *testing.T) {
	t.Parallel()
	withEachMPI(t, func(s *sandbox, m mpi) {
		s.run("rankprof run -o R -- %s -n 3 %s", m.run, s.mpiProgram(m, "every_call.c", "-Wno-stringop-overread"))
		rep := s.report("R").isHealthy(3).isFullyMatched()
		// Five messages and a put go one way round, and a get's data the other.
		s.equal("traffic", rep.Traffic.Pairs[2:4], []report.Flow{
			{From: 2, To: 0, Messages: 6, Bytes: 117}, {From: 0, To: 2, Messages: 1, Bytes: 24},
		})
		for _, rank := range rep.Ranks {
			want := map[string]counted{}
			for line := range strings.Lines(s.read(fmt.Sprint("expected-", rank.Rank))) {
				var name string
				var bytes int64
				_, err := fmt.Sscan(line, new(int), &name, &bytes)
				s.check(err)
				want[name] = counted{want[name].Calls + 1, max(-1, want[name].Bytes+bytes)}
			}
			s.equal(fmt.Sprint("calls of rank ", rank.Rank), countsOf(rank), want)
		}
		checkPeers(s)
	})
}

func checkPeers(s *sandbox) {
	run, err := ingest.Load([]string{s.path("R")}, "")
	s.check(err)
	rank := run.Ranks[1]
	got := map[string][3]int{}
	s.check(rank.Trace.Scan(trace.Everything, func(e *trace.Record, _ []trace.RequestEvent) {
		got[rank.Totals[e.Name].Name] = [3]int{int(e.Peer), int(e.Tag), rank.Comms[e.Comm].Size}
	}))
	for name, want := range map[string][3]int{
		"MPI_Send": {2, 7, 3}, "MPI_Irecv": {0, 7, 3}, "MPI_Recv": {0, 8, 3}, "MPI_Start": {2, 2, 3},
		"MPI_Reduce": {1, -1, 3}, "MPI_Put": {2, -1, 3}, "MPI_File_read": {-1, -1, 3}, "MPI_Wait": {-1, -1, 0},
	} {
		s.equal("peer, tag and communicator size of "+name, got[name], want)
	}
}

func TestFortran(t *testing.T) {
	t.Parallel()
	for _, binding := range []string{"USE_HEADER", "USE_MODULE", "USE_F08"} {
		t.Run(binding, func(t *testing.T) {
			withEachMPI(t, func(s *sandbox, m mpi) {
				s.needMPI(m)
				s.run("rankprof run -o R -- %s -n 2 %s", m.run, s.compile(m.fc, "bindings.F90", "-D"+binding, "-w"))
				for _, rank := range s.report("R").isHealthy(2).isFullyMatched().Ranks {
					s.equal("calls", countsOf(rank), map[string]counted{
						"MPI_Init": {1, -1}, "MPI_Comm_dup": {1, -1}, "MPI_Allreduce": {5, 160}, "MPI_Irecv": {1, 24},
						"MPI_Send": {1, 24},
						"MPI_Wait": {1, -1}, "MPI_Barrier": {1, -1}, "MPI_Comm_free": {1, -1}, "MPI_Finalize": {1, -1},
					})
				}
			})
		})
	}
}

func TestMPIFromThreads(t *testing.T) {
	t.Parallel()
	withEachMPI(t, func(s *sandbox, m mpi) {
		s.run("rankprof run -o R -- %s -n 2 %s", m.run, s.mpiProgram(m, "threads.c"))
		s.report("R").isHealthy(2).everyRankCalls("MPI_Allreduce", 40).isFullyMatched()
	})
}

func TestUsersOwnMPIWrapper(t *testing.T) {
	t.Parallel()
	withEachMPI(t, func(s *sandbox, m mpi) {
		tool := s.mpiProgram(m, "pmpi_tool.c", "-shared", "-fPIC")
		for folder, line := range map[string]string{
			"preloaded": fmt.Sprintf("env LD_PRELOAD=%s rankprof run -o preloaded -- %s -n 2 %s", tool, m.run,
				s.mpiProgram(m, "steps.c")),
			"linked": fmt.Sprintf("rankprof run -o linked -- %s -n 2 %s", m.run,
				s.mpiProgram(m, "steps.c", source("pmpi_tool.c"))),
		} {
			s.equal("ranks on which the tool saw every call", strings.Count(s.run("%s", line).stdout, "tool saw 10"), 2)
			s.report(folder).ranksKnowThemselves(2)
		}
	})
}

func TestLAMMPSCountsEqualEZTraces(t *testing.T) {
	t.Parallel()
	needLoopbackOnly(t)
	need.Commands(t, "lmp", "eztrace", "otf2-print", openMPI.run)
	s := newSandbox(t)
	lammps := "lmp -log none -in " + filepath.Join(need.Checkout(), "examples", "in.lj")
	s.contains(s.run("rankprof run -o R -- mpirun.openmpi -n 2 %s", lammps).stdout, "Total wall time")
	reported := s.report("R").isHealthy(2).isFullyMatched()
	s.run("mpirun.openmpi -n 2 eztrace -t openmpi %s", lammps)
	theirs := map[string]int64{}
	for _, match := range regexp.MustCompile(`(?m)^ENTER .*Region: "(MPI_\w+)"`).FindAllStringSubmatch(
		s.run("otf2-print lmp_trace/eztrace_log.otf2").stdout, -1) {
		theirs[match[1]]++
	}
	ours := map[string]int64{}
	for _, call := range reported.Calls {
		ours[call.Name] = call.Calls
	}
	if theirs["MPI_Send"] < 1000 {
		t.Fatalf("EZTrace counted only %v", theirs)
	}
	for name, count := range theirs {
		s.equal("calls of "+name, ours[name], count)
	}
}
