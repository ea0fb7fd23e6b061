package test

import (
	"slices"
	"strings"
	"testing"

	"github.com/rankprof/rankprof/internal/base/need"
	"github.com/rankprof/rankprof/internal/read/ingest"
	"github.com/rankprof/rankprof/internal/report"
	"github.com/rankprof/rankprof/internal/trace"
)

// In late.c, this rank is late by this much each time.
const lateRank, lateNS = 2, 150e6

func withThreeMPIs(t *testing.T, test func(s *sandbox, m mpi)) {
	withEachMPI(t, test)
	t.Run("openmpi5", func(t *testing.T) {
		test(newSandbox(t), mpi{run: need.Tool(t, "openmpi5/bin/mpirun"), cc: need.Tool(t, "openmpi5/bin/mpicc")})
	})
}

func (s *sandbox) late(m mpi, scenes string) reported {
	s.Helper()
	s.run("rankprof run -o R -- %s -n 4 %s %s", m.run, s.mpiProgram(m, "late.c", "-g", "-w"), scenes)
	return s.report("R").hasRanks(4)
}

// waitsIn checks the waiting in some calls that one function makes, against a number of waits for the late rank.
// A crowded machine may take up to half of each away.
func (r reported) waitsIn(function, calls string, waits float64) {
	r.sandbox.Helper()
	var ns int64
	for _, site := range r.Sites {
		if *orZero(site.Function) == function && slices.Contains(strings.Fields(calls), site.Call[len("MPI_"):]) {
			ns += *orZero(site.WaitNS)
		}
	}
	if float64(ns) < waits*lateNS/2 {
		r.fatalf("%d ms of waiting in %s of %s, want about %v", ns/1e6, calls, function, waits*lateNS/1e6)
	}
}

func (r reported) blamesTheLateRank() {
	r.sandbox.Helper()
	var waited, caused int64
	for _, rank := range r.Ranks {
		waited += *orZero(rank.WaitNS)
		caused += *orZero(rank.CausedWaitNS)
	}
	if waited == 0 || waited != caused || *r.Ranks[lateRank].CausedWaitNS < waited/2 {
		r.fatalf("of %d ms of waiting, the late rank should have caused most", waited/1e6)
	}
}

func TestWaitingInEveryFamilyOfCalls(t *testing.T) {
	t.Parallel()
	withThreeMPIs(t, func(s *sandbox, m mpi) {
		r := s.late(m, "ends,communicators,windows,files,neighbours,persistent,two_groups").isFullyMatched()
		for function, waits := range map[string]map[string]float64{
			"main":          {"Init_thread": 15, "Finalize": 3},
			"communicators": {"Comm_dup": 3, "Comm_split": 3, "Comm_create_group": 3, "Wait": 3},
			"windows":       {"Win_allocate": 3, "Win_fence": 3, "Win_wait": 3, "Win_start Win_complete": 3, "Win_free": 3},
			"files": {
				"File_open": 3, "File_set_view": 3, "File_write_at_all": 3,
				// Open MPI lets a rank go on from the two forms that need not wait, and makes up for it at the close.
				"File_write_at_all_begin File_write_at_all_end Wait File_close": 9,
			},
			"neighbours": {"Neighbor_allgather": 2, "Wait": 2, "Waitall": 2},
			"persistent": {"Wait": 3, "Waitall": 3},
			"two_groups": {"Intercomm_create": 3, "Recv": 2, "Allreduce": 2, "Bcast": 2, "Intercomm_merge": 3},
		} {
			for calls, count := range waits {
				r.waitsIn(function, calls, count)
			}
		}
		r.blamesTheLateRank()
		if path := r.CriticalPath; path.Ranks[0].Rank != lateRank || path.Segments[0].Rank != lateRank ||
			path.Segments[0].EndNS < 5*lateNS {
			r.fatalf("the critical path should begin before MPI_Init, on the late rank")
		}
		s.equal("traffic to rank 0, without the signals of epochs and neighbours",
			slices.DeleteFunc(r.Traffic.Pairs, func(f report.Flow) bool { return f.To != 0 }),
			[]report.Flow{{From: 2, To: 0, Messages: 1, Bytes: 4}, {From: 3, To: 0, Messages: 1, Bytes: 4}})
		s.equal("whether rank 0's message was from any sender", receivedFromAny(s), []bool{true})
	})
}

func receivedFromAny(s *sandbox) (fromAny []bool) {
	run, err := ingest.Load([]string{s.path("R")}, "")
	s.check(err)
	rank := run.Ranks[0]
	query := trace.Query{Kinds: trace.AllKinds, Window: trace.Always, Requests: true}
	s.check(rank.Trace.Scan(query, func(e *trace.Record, parts []trace.RequestEvent) {
		if rank.Totals[e.Name].Name == "MPI_Recv" {
			fromAny = append(fromAny, parts[0].FromAny)
		}
	}))
	return fromAny
}

func TestOnlyTheDrivingThreadWaits(t *testing.T) {
	t.Parallel()
	for _, scene := range []string{"helper_thread", "in_a_thread"} {
		t.Run(scene, func(t *testing.T) {
			r := newSandbox(t).late(mpich, scene).isFullyMatched()
			r.waitsIn("reduce", "Allreduce", 9)
			r.blamesTheLateRank()
			late := r.Ranks[lateRank]
			if *late.OutsideNS < 3*lateNS || *orZero(late.LateSenderNS) > 0 {
				r.fatalf("the late rank's own time counts as time in MPI")
			}
		})
	}
}

func TestSurvivorsWaitForTheRankThatDied(t *testing.T) {
	t.Parallel()
	withEachMPI(t, func(s *sandbox, m mpi) {
		s.try("rankprof run -o R -- %s -n 4 %s death", m.run, s.mpiProgram(m, "late.c", "-g", "-w"))
		r := s.report("R").hasRanks(4)
		r.waitsIn("death", "Recv", 10)
		r.waitsIn("death", "Barrier", 5)
		r.blamesTheLateRank()
	})
}

func TestAskingForNeighboursRaisesNoError(t *testing.T) {
	t.Parallel()
	withEachMPI(t, func(s *sandbox, m mpi) {
		output, _ := s.oddMPI(m, "nobody")
		s.contains(output, "got 4", "no file: 1", "no window: 1")
	})
}
