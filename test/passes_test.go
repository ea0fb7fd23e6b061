package test

import (
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"syscall"
	"testing"

	"github.com/rankprof/rankprof/internal/finding"
	"github.com/rankprof/rankprof/internal/record/job"
	"github.com/rankprof/rankprof/internal/report"
)

// The texture addresser has room for two counters, so these take three passes.
const threePasses = "--gpu gfx90a --counters SQ_WAVES,GRBM_GUI_ACTIVE,TA_TA_BUSY_sum," +
	"TA_FLAT_WAVEFRONTS_sum,TA_BUFFER_WAVEFRONTS_sum," +
	"TA_FLAT_READ_WAVEFRONTS_sum,TA_FLAT_WRITE_WAVEFRONTS_sum"

func (s *sandbox) plan(format string, args ...any) (plan job.Plan) {
	s.Helper()
	s.check(json.Unmarshal([]byte(s.run("rankprof run --dry-run --format json "+format, args...).stdout), &plan))
	return plan
}

// hasMetrics checks for a metric from the last of threePasses.
func (r reported) hasMetrics() reported {
	r.sandbox.Helper()
	if !slices.ContainsFunc(r.Metrics, func(m report.Metric) bool {
		return m.Name == "Global/Generic Write Instructions" && m.Value != nil
	}) {
		r.fatalf("want metrics from the last pass")
	}
	return r
}

func TestPassesRepeatTheWholeLaunch(t *testing.T) {
	t.Parallel()
	for name, c := range map[string]struct {
		release, tool, launcher string
		mpi                     []mpi
	}{
		"openmpi":  {"6.4", "rocprofv3", "mpirun.openmpi -n 3", []mpi{openMPI}},
		"mpich":    {"6.2", "rocprofv3", "mpirun.mpich -n 3", []mpi{mpich}},
		"srun":     {"5.4", "rocprof", "srun -N2 -n3 --mpi=pmi2", []mpi{mpich}},
		"torchrun": {"6.1", "rocprofv2", "torchrun --nproc-per-node 3 " + loopbackMaster() + " --no-python", nil},
	} {
		t.Run(name, func(t *testing.T) {
			s := newSandbox(t)
			switch name {
			case "srun":
				s = slurmSandbox(t)
			case "torchrun":
				s.withTorch()
			}
			r := s.withROCm(c.release, c.tool).run("env LAUNCHING=1 rankprof run -o R %s -- %s %s", threePasses, c.launcher,
				s.kernels(c.mpi...))
			s.contains(r.stderr[:strings.Index(r.stderr, "pass 1 of 3")], "3 passes")
			s.equal("runs and profilers", []int{len(s.lines("runs")), len(s.lines("rocm/calls"))}, []int{3, 9})
			reported := s.report("R").isHealthy(3).hasMetrics()
			reported.lacks(finding.OtherLaunches)
			s.equal("kernels", column(reported, kernelCount), []int64{-1, 3, -1})
			s.equal("launches", reported.call(1, "hipLaunchKernel").Calls, 1)
			s.equal("ranks without kernels", reported.finding(finding.NoKernels).Ranks, []int{0, 2})
		})
	}
}

func TestEachPassReadsTheSameInput(t *testing.T) {
	t.Parallel()
	s := newSandbox(t, "READS=1").withROCm("6.4", "rocprofv3")
	s.write("input", strings.Repeat("0123456789\n", 20000))
	program := s.kernels(openMPI)
	for _, line := range []string{
		"%s " + s.kernels() + " <input", "cat input | %s " + s.kernels(), "{ read -r first; %s " + s.kernels() + "; } <input",
		"%s mpirun.openmpi -n 2 " + program + " <input", "cat input | %s mpirun.openmpi -n 2 " + program,
	} {
		s.write("runs", "")
		s.run("bash -c '"+line+"; "+line+"'", "", "rankprof run "+threePasses+" --")
		runs := s.lines("runs")
		if len(runs) != 4 || len(slices.Compact(runs)) != 1 || strings.HasPrefix(runs[0], "0 ") {
			t.Errorf("with %s the runs read %v", line, s.lines("runs"))
		}
	}
	// Input that never ends holds up nothing that does not read it.
	s.run("bash -c 'yes | rankprof run %s -- head -1 >heads'", threePasses)
	s.equal("output", s.read("heads"), "y\ny\ny\n")
}

func TestAFailedPassStopsTheRunAndResumeFinishesIt(t *testing.T) {
	t.Parallel()
	s := newSandbox(t).withROCm("6.4", "rocprofv3")
	command := "mpirun.openmpi -n 2 " + s.kernels(openMPI)
	s.contains(s.expect("7", "env FAILING_RUN=2 rankprof run -o R %s -- %s", threePasses, command).stderr,
		"stopping at pass 2 of 3", "--resume")
	reported := s.report("R")
	reported.lacks(finding.PassMismatch, finding.LauncherFailed)
	s.contains(reported.finding("pass-failed").Summary, "pass-2", "status 7", "1 of 3")
	s.equal("kernels", column(reported, kernelCount), []int64{3, 3})
	s.equal("failed ranks of that pass", s.report("R/pass-2").finding(finding.RankFailed).Ranks, []int{0})

	s.contains(s.refuses("rankprof run -o R %s -- %s", threePasses, command), "--resume")
	s.contains(s.refuses("rankprof run -o R --resume -- %s other", command), "another command")
	s.contains(s.refuses("rankprof run -o R --resume --counters sol -- %s", command), "other counters")
	s.equal("passes to run", len(s.plan("-o R --resume -- %s", command).Passes), 2)
	first := s.read("R/pass-1/rank-0.rpl")
	s.run("rankprof run -o R --resume %s -- %s", threePasses, command)
	s.equal("runs", len(s.lines("runs")), 4)
	s.equal("the first pass", s.read("R/pass-1/rank-0.rpl") == first, true)
	s.equal("the failed attempt", len(s.glob("R/abandoned-1-of-pass-2/*.rpl")), 2)
	s.equal("status", s.report("R").isHealthy(2).hasMetrics().Run.ExitCode, 0)

	s.run("rankprof run -o R --resume -- %s", command)
	s.run("rm -r R/pass-1")
	s.run("rankprof run -o R --resume -- %s", command)
	s.equal("runs", len(s.lines("runs")), 5)
	s.report("R").isHealthy(2)
}

func TestResumeTakesALineWithASecret(t *testing.T) {
	t.Parallel()
	s := newSandbox(t).withROCm("6.4", "rocprofv3")
	command := func(token string) string { return "env HF_TOKEN=" + token + " " + s.kernels() }
	advice := s.expect("7", "env FAILING_RUN=2 rankprof run -o R %s -- %s", threePasses, command("hush1")).stderr
	s.contains(advice, "--resume", "HF_TOKEN=REDACTED")
	s.contains(s.refuses("rankprof run -o R --resume -- %s", command("REDACTED")), "put the secret back")
	s.run("rankprof run -o R --resume -- %s", command("hush2"))
	s.equal("runs", len(s.lines("runs")), 4)
	s.expect("1", "grep -r hush R")
}

func TestPassesStopWhenTheProfilerFailsOrTheUserSaysSo(t *testing.T) {
	s := newSandbox(t).withROCm("6.4", "rocprofv3")
	second := s.plan("%s -- %s", threePasses, s.kernels()).Passes[1].Counters[0]
	s.run("env STANDIN_BREAKS=before:%s rankprof run -o R %s -- %s", second, threePasses, s.kernels())
	s.equal("runs", len(s.lines("runs")), 2)
	s.contains(s.report("R").finding("pass-failed").Summary, "pass-2", "the stand-in broke")

	s.write("graceful.sh", "trap 'exit 0' TERM; echo $$ >>started; while :; do sleep 0.05; done")
	p := s.start("rankprof run -o S %s -- sh graceful.sh", threePasses)
	s.pidIn("started")
	s.contains(s.refuses("rankprof run -o S --resume -- sh graceful.sh"), "another rankprof")
	s.check(p.Process.Signal(syscall.SIGTERM))
	s.equal("status", p.finish().status, "0")
	s.equal("runs", len(s.lines("started")), 1)
	s.contains(s.report("S").finding("pass-failed").Summary, "SIGTERM", "0 of 3")
}

func TestARankThatLosesItsKernelsInOnePass(t *testing.T) {
	t.Parallel()
	s := newSandbox(t).withROCm("6.4", "rocprofv3")
	s.write("job.sh", fmt.Sprintf("[ -e runs ] && export LAUNCHING=0\nmpirun.mpich -n 2 %s\n", s.kernels(mpich)))
	s.run("rankprof run -o R %s -- bash job.sh", threePasses)
	f := s.report("R").hasRanks(2).finding(finding.PassMismatch)
	s.equal("finding", []any{f.Severity, f.Ranks}, []any{finding.Error, []int{1}})
	s.contains(f.Summary, "rank 1 in pass 2")
}

func TestReplayInsideALauncherIsRefusedWithTheOuterCommand(t *testing.T) {
	s := slurmSandbox(t).withROCm("6.4", "rocprofv3", "rocprof-compute")
	program := s.kernels(mpich)
	for launcher, advice := range map[string]string{
		"mpirun.mpich -n 2": "mpirun.mpich -n 2", "mpirun.mpich -n 1": "mpirun.mpich -n 1",
		"srun -n2 --mpi=pmi2": "srun -n 2",
	} {
		s.contains(s.refuses("%s rankprof run -o R %s -- %s", launcher, threePasses, program),
			fmt.Sprintf("rankprof run -o R %s -- %s %s\n", threePasses, advice, program), "--spread")
	}
	s.contains(s.refuses("mpirun.mpich -n 2 rankprof run --with compute --gpu gfx90a -- %s", program),
		"-- mpirun.mpich -n 2")
	s.write("jobs.json", `{"jobs": [{"pmc": ["SQ_WAVES"], "kernel_include_regex": "a"}, {"pmc": ["GRBM_COUNT"]}]}`)
	s.contains(s.refuses("rankprof run --tool-arg '-i jobs.json' -- mpirun.mpich -n 2 %s", program), "2 jobs",
		"--counters")
	s.contains(s.refuses("rankprof run --with compute --gpu gfx90a --tool-arg '-d 3' -- mpirun.mpich -n 2 %s", program),
		"option -d")
	s.equal("run folders", slices.Concat(s.glob("R"), s.glob("rankprof-*")), nil)

	s.run("mpirun.mpich -n 2 rankprof run -o one --counters SQ_WAVES --gpu gfx90a -- %s", program)
	s.equal("kernels", column(s.report("one").isHealthy(2), kernelCount), []int64{3, 3})
}

func TestToolsThatWouldReplayBecomeOurPasses(t *testing.T) {
	t.Parallel()
	s := newSandbox(t).withROCm("6.4", "rocprofv3", "rocprof-compute")
	command := "mpirun.mpich -n 2 " + s.kernels(mpich)
	s.write("pmc.txt", "# two passes\r\npmc: SQ_WAVES\r\npmc: GRBM_COUNT GRBM_GUI_ACTIVE\r\n")
	s.run("rankprof run -o R --tool-arg=-i --tool-arg pmc.txt -- %s", command)
	s.equal("runs", len(s.lines("runs")), 2)
	s.contains(s.lines("rocm/calls")[3], "--pmc GRBM_COUNT GRBM_GUI_ACTIVE ")
	s.report("R").isHealthy(2)

	counters := func(plan job.Plan) (all [][]string) {
		for _, pass := range plan.Passes {
			all = append(all, pass.Counters)
		}
		return all
	}
	s.equal("passes", counters(s.plan("--with omniperf --gpu gfx942 -- %s", command)),
		counters(s.plan("--counters all --gpu gfx942 -- %s", command)))
	s.run("rankprof run -o S --with omniperf --gpu gfx90a --tool-arg '-b CPF -k vecCopy' -- %s", command)
	s.equal("runs", len(s.lines("runs"))-2, len(s.plan("--counters CPF --gpu gfx90a -- %s", command).Passes))
	s.contains(s.read("rocm/calls"), "--kernel-include-regex vecCopy")
	s.equal("rocprof-compute ran", strings.Contains(s.read("rocm/calls"), "rocprof-compute"), false)
}

func TestKernelLimitsCounters(t *testing.T) {
	t.Parallel()
	s := newSandbox(t).withROCm("6.4", "rocprofv3")
	const flags = "--counters SQ_WAVES --gpu gfx90a --kernel"
	s.run("rankprof run -o R %s '^vec.*y' -- %s", flags, s.kernels())
	s.report("R").isHealthy(1)
	s.run("rankprof run -o S %s gemm -- %s", flags, s.kernels())
	s.contains(s.report("S").finding("counters-missing").Summary, "--kernel gemm")
	s.contains(s.run("rankprof run %s '(?i)VEC' -- %s", flags, s.kernels()).stderr, "cannot be limited")
	s.equal("patterns passed on", strings.Count(s.read("rocm/calls"), "--kernel-include-regex"), 2)
}

func TestSpreadTakesOneLaunch(t *testing.T) {
	t.Parallel()
	s := newSandbox(t).withROCm("6.4", "rocprofv3")
	program := s.kernels(mpich)
	s.run("rankprof run -o R %s --spread --ranks 0,2-3 -- mpirun.mpich -n 4 %s", threePasses, program)
	s.equal("runs", len(s.lines("runs")), 1)
	for i, pass := range s.plan("%s --spread -- mpirun.mpich %s", threePasses, program).Passes {
		s.contains(s.read(s.glob(fmt.Sprintf("R/pass-1/rank-%d.profile/*counter*", []int{0, 2, 3}[i]))[0]), pass.Counters...)
	}
	s.contains(s.report("R").hasRanks(4).hasMetrics().text, "across ranks")

	s.run("env LAUNCHING=01 mpirun.mpich -n 3 rankprof run -o inside %s --spread -- %s", threePasses, program)
	reported := s.report("inside").hasRanks(3)
	reported.lacks(finding.PassMismatch, "pass-failed")
	s.contains(reported.text, "pass 3")
	s.contains(s.refuses("rankprof run %s --spread --ranks 0-1 -- mpirun.mpich -n 4 %s", threePasses, program),
		"3 passes for 2 ranks")
	s.contains(s.run("rankprof run %s --spread -- mpirun.mpich -n 2 %s", threePasses, program).stderr,
		"3 passes for 2 ranks")
}

func TestDryRunShowsThePlanAndItsCommands(t *testing.T) {
	t.Parallel()
	s := newSandbox(t)
	r := s.run("rankprof run --dry-run -o R %s -- srun -n 4 ./app", threePasses)
	s.contains(r.stderr, "3 passes", "a real run would be refused")
	s.contains(r.stdout, "# pass 1 of 3: ", "# pass 3 of 3: ", "TA_FLAT_WRITE_WAVEFRONTS_sum")
	s.equal("launches", strings.Count(r.stdout, "\nsrun -n 4 "), 3)
	s.equal("files", s.run("ls -A").stdout, "")
	plan := s.withROCm("6.2", "rocprofv3").plan("-o R %s -- srun -n 4 %s", threePasses, s.kernels())
	s.contains(strings.Join(plan.Passes[2].ProfilerCommand, " "), "rocm/bin/rocprofv3 -i ",
		"-d "+s.path("R/pass-3/rank-N.profile"))
	s.equal("files", s.run("ls -A").stdout, "rocm\n")
}
