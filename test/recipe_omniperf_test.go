package test

import (
	"strings"
	"testing"

	"github.com/rankprof/rankprof/internal/finding"
)

// This follows docs/recipes/omniperf-under-mpi.md.
func TestRecipeOmniperfUnderMPI(t *testing.T) {
	t.Parallel()
	s := newSandbox(t, "LAUNCHING=0").withROCm("6.2", "omniperf", "rocprofv3")
	s.onPath(s.path("rocm/bin"))
	app := s.kernels(openMPI)

	s.write("wrapper.sh", "#!/bin/sh\nexec omniperf profile -n app -p workloads/rank-$OMPI_COMM_WORLD_RANK -- \"$@\"\n")
	broken := s.expect("1", "mpirun.openmpi -n 3 ./wrapper.sh %s", app)
	s.contains(broken.stdout, "MPI_Init")
	s.equal("runs that got past MPI_Init, and results", []int{len(s.lines("runs")), len(s.glob("workloads/*"))},
		[]int{1, 0})

	refusal := s.refuses("mpirun.openmpi -n 3 rankprof run -o RUN --counters roofline --gpu gfx90a -- %s", app)
	_, cure, _ := strings.Cut(refusal, "\n    ")
	cure, _, _ = strings.Cut(cure, "\n")
	s.equal("the advice", cure, "rankprof run -o RUN --counters roofline --gpu gfx90a -- mpirun.openmpi -n 3 "+app)

	s.contains(s.run("%s", cure).stderr, "3 passes, so the command runs 3 times", "memory bound: HBM")
	reported := s.report("RUN").isHealthy(3).everyRankCalls("MPI_Barrier", 2)
	idle := reported.finding(finding.NoKernels)
	s.equal("ranks without kernels", []any{idle.Severity, idle.Ranks}, []any{finding.Info, []int{1, 2}})
	s.contains(s.run("rankprof report RUN --panel roofline").stdout, "vecCopy", "AI HBM")
}
