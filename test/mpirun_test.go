package test

import (
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/rankprof/rankprof/internal/base/need"
	"github.com/rankprof/rankprof/internal/finding"
)

var staleVariables = []string{"RANK=7", "WORLD_SIZE=8", "LOCAL_RANK=7", "MASTER_ADDR=127.0.0.1", "SLURM_PROCID=5"}

func TestMpirunOutside(t *testing.T) {
	t.Parallel()
	withEachMPI(t, func(s *sandbox, m mpi) {
		s.env = append(s.env, staleVariables...)
		r := s.run("rankprof run -o 'my run,1' -- %s -n 3 %s", m.run, s.mpiProgram(m, "steps.c"))
		s.equal("stdout", r.stdout, "3 ranks done\n")
		s.contains(r.stderr, "MPI_Init", "rankprof report 'my run,1'")
		s.equal("local ranks", column(s.report("'my run,1'").ranksKnowThemselves(3), localRank), []int{0, 1, 2})
		files, _ := filepath.Glob(s.path("my run,1/*"))
		files = slices.DeleteFunc(files, func(file string) bool { return filepath.Base(file) == "symbols.json" })
		s.equal("number of files", len(files), 3+2)
	})
}

func TestMpirunInside(t *testing.T) {
	t.Parallel()
	withEachMPI(t, func(s *sandbox, m mpi) {
		s.env = append(s.env, staleVariables...)
		line := m.run + " -n 3 rankprof run -o R -- " + s.mpiProgram(m, "steps.c")
		s.contains(s.run("%s", line).stderr, "MPI_Init")
		first := s.report("R").ranksKnowThemselves(3)

		for _, again := range []string{line, strings.Replace(line, "-n 3", "-n 4", 1)} {
			r := s.expect("2", "%s", again)
			s.contains(r.stderr, "never overwrites")
			s.equal("stdout", r.stdout, "")
			s.equal("the first run", s.report("R").Report, first.Report)
		}
	})
}

func TestRanksAgreeOnADefaultFolder(t *testing.T) {
	t.Parallel()
	withEachMPI(t, func(s *sandbox, m mpi) {
		for range 2 {
			s.run("%s -n 2 rankprof run -- %s", m.run, s.mpiProgram(m, "steps.c"))
		}
		folders, _ := filepath.Glob(s.path("rankprof-*"))
		s.equal("number of folders", len(folders), 2)
		for _, folder := range folders {
			s.report(folder).ranksKnowThemselves(2)
		}
	})
}

func TestMPMD(t *testing.T) {
	t.Parallel()
	withEachMPI(t, func(s *sandbox, m mpi) {
		s.run("cp %s here", s.mpiProgram(m, "steps.c"))
		s.run("rankprof run -o R -- %s -n 1 ./here : -np 2 %s", m.run, s.mpiProgram(m, "steps.c"))
		s.report("R").ranksKnowThemselves(3)
	})
}

func TestInnerRunIsLeftAsItIs(t *testing.T) {
	t.Parallel()
	s := newSandbox(t)
	// env stands for a launcher that we do not know.
	for folder, launcher := range map[string]string{"A": "mpirun.openmpi --tag-output", "B": "env mpirun.openmpi"} {
		s.run("rankprof run -o %s -- %s -n 2 rankprof run -- %s", folder, launcher, s.mpiProgram(openMPI, "steps.c"))
		s.report(folder).ranksKnowThemselves(2)
	}
}

func TestOpenMPI5(t *testing.T) {
	t.Parallel()
	s := newSandbox(t)
	m := mpi{run: need.Tool(t, "openmpi5/bin/mpirun"), cc: need.Tool(t, "openmpi5/bin/mpicc")}
	program := s.mpiProgram(m, "steps.c")
	s.run("rankprof run -o A -- %s --map-by :oversubscribe --mca pml ob1 -n 3 %s", m.run, program)
	s.report("A").ranksKnowThemselves(3)
	s.run("%s -n 3 rankprof run -o B -- %s", m.run, program)
	s.report("B").ranksKnowThemselves(3)
	s.write("job.sh", m.run+" -n 3 "+program+"\ntrue\n")
	s.run("rankprof run -o C -- bash job.sh")
	s.report("C").ranksKnowThemselves(3)
}

func TestRemoteRanksWithoutOurEnvironment(t *testing.T) {
	t.Parallel()
	s := newSandbox(t)
	s.write("ssh",
		"#!/bin/sh\nwhile case $1 in -*) true;; *) false;; esac; do shift; done\nshift\n"+
			"exec env -i PATH=/usr/bin:/bin sh -c \"$*\"\n")
	s.run("rankprof run -o R -- mpirun.mpich -launcher ssh -launcher-exec %s -genvnone -hosts 127.0.0.2,127.0.0.3 -n 2 %s",
		s.path("ssh"), s.mpiProgram(mpich, "steps.c"))
	s.equal("local ranks", column(s.report("R").ranksKnowThemselves(2), localRank), []int{0, 0})
}

func TestScriptThatStartsTheLauncher(t *testing.T) {
	t.Parallel()
	withEachMPI(t, func(s *sandbox, m mpi) {
		program := s.mpiProgram(m, "steps.c")
		s.write("job.sh", m.run+" --version >/dev/null\n"+m.run+" -n 1 "+program+"\ntimeout 100 "+m.run+" -n 3 "+program+
			" balanced\nexit 5\n")
		r := s.expect("5", "rankprof run -o R -- bash job.sh")
		s.equal("stdout", r.stdout, "1 ranks done\n3 ranks done\n")
		reported := s.report("R").hasRanks(3).everyRankCalls("MPI_Allreduce", 10).isFullyMatched()
		s.contains(reported.finding(finding.LauncherFailed).Summary, "status 5")
		other := reported.finding(finding.OtherLaunches).Fix
		s.report(other[strings.Index(other, "R --launch"):]).hasRanks(1).everyRankCalls("MPI_Allreduce", 10)
	})
}

func TestScriptWithALineThatCannotBeWrapped(t *testing.T) {
	t.Parallel()
	s := newSandbox(t)
	s.write("apps", "-n 2 "+s.mpiProgram(openMPI, "steps.c")+"\n")
	s.write("job.sh", "mpirun.openmpi --app apps\ntrue\n")
	r := s.run("rankprof run -o R -- bash job.sh")
	s.equal("stdout", r.stdout, "2 ranks done\n")
	f := s.report("R").finding(finding.SelfStartedRanks)
	s.contains(f.Fix, "rankprof run -o RUN -- PROGRAM")
	s.equal("the line", f.Evidence, []string{"mpirun.openmpi --app apps"})
}

func TestScriptThatNumbersRanksItself(t *testing.T) {
	t.Parallel()
	s := newSandbox(t, "WORLD_SIZE=2", "MASTER_ADDR=127.0.0.1")
	s.write("bare.sh", "for r in 0 1; do RANK=$r sleep 0.1 & done; wait\n")
	s.run("rankprof run -o A -- bash bare.sh")
	s.contains(s.report("A").finding(finding.SelfStartedRanks).Fix, "rankprof run --")
	s.write("cured.sh", "for r in 0 1; do RANK=$r rankprof run -- sleep 0.1 & done; wait\n")
	s.run("rankprof run -o B -- bash cured.sh")
	s.report("B").isHealthy(2)
}

func TestWrapperThatCopiesItsRankStartsNoRanks(t *testing.T) {
	t.Parallel()
	s := newSandbox(t)
	s.run(`rankprof run -o R -- mpirun.mpich -n 2 sh -c 'RANK=$PMI_RANK exec %s'`, s.mpiProgram(mpich, "steps.c"))
	s.report("R").ranksKnowThemselves(2)
}

func TestProgramThatOnlyLooksLikeALauncher(t *testing.T) {
	t.Parallel()
	s := newSandbox(t)
	s.run("cp %s flux-solver", s.gpuUser())
	_, reported := s.behavesAlike("sh -c './flux-solver loop 3; ./flux-solver loop 4'")
	reported.everyRankCalls("hipDeviceSynchronize", 7)
}

func TestLauncherMismatch(t *testing.T) {
	t.Parallel()
	for _, pair := range [][2]mpi{{openMPI, mpich}, {mpich, openMPI}} {
		t.Run(pair[0].name, func(t *testing.T) {
			s := newSandbox(t)
			need.Commands(t, pair[0].run)
			// Open MPI's lone ranks race to create one session folder.
			s.run(`rankprof run -o R -- %s -n 2 sh -c 'TMPDIR=$(mktemp -d -p $PWD) exec %s'`, pair[0].run,
				s.mpiProgram(pair[1], "steps.c"))
			f := s.report("R").hasRanks(2).finding(finding.LauncherMismatch)
			s.equal("ranks", f.Ranks, []int{0, 1})
			s.contains(f.Fix, map[string]string{"openmpi": "Open MPI", "mpich": "MPICH"}[pair[1].name])
		})
	}
}

func TestLineThatCannotBeParsed(t *testing.T) {
	t.Parallel()
	s := newSandbox(t)
	for _, line := range []string{
		"mpirun --frobnicate 3 touch started", "srun -n2 torchrun --frobnicate 3 x.py", "srun --multi-prog conf",
	} {
		s.contains(s.expect("2", "rankprof run -o R -- %s", line).stderr, "rankprof run -o RUN --")
	}
	files, _ := filepath.Glob(s.path("*"))
	s.equal("files made", len(files), 0)
}
