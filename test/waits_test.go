package test

import (
	"testing"

	"github.com/rankprof/rankprof/internal/finding"
)

func (s *sandbox) scenario(m mpi, name string) reported {
	s.Helper()
	s.run("rankprof run -o R -- %s -n 4 %s %s", m.run, s.mpiProgram(m, "steps.c"), name)
	return s.report("R").isHealthy(4)
}

func TestPlantedStragglers(t *testing.T) {
	for name, want := range map[string]struct {
		rank, victims int
		call          string
	}{
		// The other team waits in the closing barrier, for which rank 2 or its partner comes last.
		"slow-in-team": {2, 1, "MPI_"}, "slow": {2, 3, "MPI_Allreduce"},
		"slow-beside-io": {2, 2, "MPI_Allreduce"}, "slow-root": {1, 3, "MPI_Bcast"},
	} {
		t.Run(name, func(t *testing.T) {
			withEachMPI(t, func(s *sandbox, m mpi) {
				reported := s.scenario(m, name).isFullyMatched()
				f := reported.finding(finding.Straggler)
				s.equal("ranks at fault", f.Ranks, []int{want.rank})
				s.contains(f.Summary, "arrives last at", want.call)
				// Each victim loses 150 ms in each of 10 steps, give or take the scheduler.
				if caused := *reported.Ranks[want.rank].CausedWaitNS; caused < int64(want.victims)*1e9 {
					reported.fatalf("too little waiting is blamed on rank %d", want.rank)
				}
			})
		})
	}
}

func TestNoStragglerWhereThereIsNone(t *testing.T) {
	for _, name := range []string{"", "balanced", "idle-io"} {
		t.Run("steps "+name, func(t *testing.T) {
			withEachMPI(t, func(s *sandbox, m mpi) { s.scenario(m, name).lacks(finding.Straggler, finding.LoadImbalance) })
		})
	}
}

func TestRankWithAJobOfItsOwnIsNoStraggler(t *testing.T) {
	withEachMPI(t, func(s *sandbox, m mpi) {
		r := s.scenario(m, "busy-io")
		r.lacks(finding.Straggler, finding.LoadImbalance)
		s.equal("ranks that work alone", r.finding(finding.SerialPhase).Ranks, []int{3})
	})
}

func TestSlowRankBehindPointToPointWaits(t *testing.T) {
	s := newSandbox(t)
	s.equal("ranks at fault", s.scenario(openMPI, "slow-sender").finding(finding.Straggler).Ranks, []int{2})
}
