package test

import (
	"fmt"
	"os"
	"strings"
	"testing"

	"github.com/rankprof/rankprof/internal/finding"
)

func TestStepsOfOneBatchJobShareAFolder(t *testing.T) {
	t.Parallel()
	s := slurmSandbox(t)
	s.write("job.sh", fmt.Sprintf(`#!/bin/bash -e
rankprof run -o R -- srun echo first
rankprof run -o R -- srun --mpi=pmi2 sh -c '%s; sleep 1'
srun rankprof run -o R -- echo third
`, s.mpiProgram(mpich, "steps.c")))
	s.run("sbatch --wait -N2 --ntasks-per-node=1 -o out -e err job.sh")
	s.equal("output", s.read("out"), "first\nfirst\n2 ranks done\nthird\nthird\n")
	s.contains(s.read("err"), "rankprof report R\n", "rankprof report R/run-2\n")
	others := s.report("R").ranksKnowThemselves(2).finding(finding.OtherLaunches)
	s.contains(others.Summary, `3 launches, and this report is of "run-2"`)
	s.contains(others.Fix, "rankprof report R --launch .")
	s.contains(s.report("R --launch .").isHealthy(2).text, "echo first")
	s.contains(s.report("R --launch run-3").isHealthy(2).text, "echo third")
	s.equal("the latest launch", s.status("R").Run.Command, []string{"echo", "third"})

	s.write("other.sh", "#!/bin/bash\nrankprof run -o R -- touch started\n")
	s.expect("2", "sbatch --wait -o out other.sh")
	s.expect("2", "ls started")
}

func TestJobThatAScriptSubmitsGetsNoProbe(t *testing.T) {
	t.Parallel()
	s := slurmSandbox(t)
	s.write("job.sh", "#!/bin/sh\n#SBATCH --wait -o out\necho preload=$LD_PRELOAD\n")
	for i, submit := range []string{"sbatch job.sh", "sbatch <job.sh"} {
		s.run("rankprof run -o R%d -- sh -c '%s; true'", i, submit)
		s.equal("what the job saw", s.read("out"), "preload=\n")
	}
}

func TestSimultaneousRunsOfOneBatchJob(t *testing.T) {
	t.Parallel()
	s := newSandbox(t, "PBS_JOBID=12.server")
	s.run(`bash -c 'for i in 1 2 3 4 5 6; do rankprof run -o R -- touch ran-$i & done; wait'`)
	s.equal("programs that ran", len(s.glob("ran-*")), 6)
	s.contains(s.report("R").finding(finding.OtherLaunches).Summary, "6 launches")
}

func TestLaunchThatRecordedNothingDoesNotBlockItsFolder(t *testing.T) {
	t.Parallel()
	s := newSandbox(t)
	program := s.mpiProgram(mpich, "steps.c")
	for i, c := range []struct{ failing, next string }{
		{"./typo", "rankprof run -o %s -- mpirun.mpich -n 2"},
		{"mpirun.mpich -f absent -n 2 true", "rankprof run -o %s -- mpirun.mpich -n 2"},
		{"mpirun.mpich -n 2 ./typo", "mpirun.mpich -n 2 rankprof run -o %s --"},
	} {
		folder := fmt.Sprint("R", i)
		s.equal("a failure", s.try("rankprof run -o %s -- %s", folder, c.failing).status != "0", true)
		s.run(c.next+" %s", folder, program)
		s.report(folder).ranksKnowThemselves(2).lacks(finding.OtherLaunches)
		s.expect("2", "rankprof run -o %s -- true", folder)
	}
}

func TestRunFolderIsClosedToOthers(t *testing.T) {
	t.Parallel()
	s := newSandbox(t)
	s.run(`sh -c 'umask 002; mkdir made; rankprof run -o made -- true && rankprof run -o above/new -- true'`)
	for path, want := range map[string]os.FileMode{
		"made": 0o770, "above/new": 0o770, "above": 0o775, "made/rank-0.rpl": 0o660,
	} {
		info, err := os.Stat(s.path(path))
		s.check(err)
		s.equal("the mode of "+path, info.Mode().Perm().String(), want.String())
	}
}

// showsNoSecret tries each command that shows a run. All secrets in these tests begin with "hush".
func (s *sandbox) showsNoSecret(run, other string) {
	s.Helper()
	for _, line := range []string{
		"report R --all", "report R --format json", "report R --format html", "status R", "status R --format json",
		"compare R OTHER --all", "compare R OTHER --format json",
	} {
		r := s.try("rankprof %s", strings.NewReplacer(" R", " "+run, "OTHER", other).Replace(line))
		if r.stdout == "" || strings.Contains(r.stdout+r.stderr, "hush") {
			s.Errorf("want a result without the secret, but %v", r)
		}
	}
}

func TestSecretsOnTheLineAreNeitherStoredNorShown(t *testing.T) {
	t.Parallel()
	s := slurmSandbox(t)
	s.env = append(s.env, "MY_TOKEN=hush-by-value")
	for _, run := range []string{"A", "B"} {
		line := "-- srun --export=ALL,HF_TOKEN=hush1%[1]s sh -c 'echo $HF_TOKEN $*; " +
			"sbatch --export=KEY=hush2 absent; true' x " +
			"--api-key hush3 https://me:hush4@host.test $MY_TOKEN"
		r := s.run("rankprof run -o %[1]s "+line, run)
		s.equal("what the job got", r.stdout, "hush1"+run+" --api-key hush3 https://me:hush4@host.test hush-by-value\n")
		s.equal("a secret on stderr", strings.Contains(r.stderr, "hush"), false)
		s.equal("a secret in a plan", strings.Contains(s.run("rankprof run --dry-run "+line, run).stdout, "hush"), false)
	}
	s.run("rankprof run -o C -- srun --export=NONE /bin/echo $MY_TOKEN")
	s.expect("1", "grep -r hush A B C")
	s.contains(s.report("A").text, "HF_TOKEN=REDACTED")
	s.showsNoSecret("A", "B")
}

func TestSecretsInARunOfTheFirstReleaseAreNotShown(t *testing.T) {
	t.Parallel()
	s := newSandbox(t)
	s.run("rankprof run -o new -- true")
	s.showsNoSecret(source("format1/with_secret"), "new")
	s.contains(s.report(source("format1/with_secret")).text, "--api-key REDACTED")
}
