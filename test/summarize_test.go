package test

import (
	"fmt"
	"path/filepath"
	"strings"
	"testing"

	"github.com/rankprof/rankprof/internal/base/need"
	"github.com/rankprof/rankprof/internal/finding"
)

// writeTraces gives each of eight ranks a kernel trace and a HIP trace. Rank 5 holds up every allreduce.
func (s *sandbox) writeTraces() {
	for rank := range 8 {
		kernels := "Agent_Id,Kernel_Name,Correlation_Id,Start_Timestamp,End_Timestamp\n"
		calls := "Domain,Function,Thread_Id,Correlation_Id,Start_Timestamp,End_Timestamp\n"
		for step := 1; step <= 30; step++ {
			start := step * 10_000_000
			work := 2_000_000 + rank*step
			if rank == 5 {
				work = 8_000_000
			}
			kernels += fmt.Sprintf("2,solve,%d,%d,%d\n2,ncclDevKernel_Generic,0,%d,%d\n", step, start, start+work, start+work,
				start+9_000_000)
			calls += fmt.Sprintf("HIP_RUNTIME_API,hipLaunchKernel,1,%d,%d,%d\n", step, start-9000, start-2000)
		}
		s.write(fmt.Sprintf("traces/rank%d/9%03d_kernel_trace.csv", rank, rank), kernels)
		s.write(fmt.Sprintf("traces/rank%d/9%03d_hip_api_trace.csv", rank, rank), calls)
	}
}

func (s *sandbox) reportsAlike(summaries, recording string) {
	s.Helper()
	if got, want := s.run("rankprof report %s --format json", summaries), s.run("rankprof report %s --format json",
		recording); got.stdout != want.stdout {
		s.Fatalf("the reports differ:\n%v\n%v", got, want)
	}
}

func TestSummarizeOnTwoSlurmNodes(t *testing.T) {
	s := slurmSandbox(t)
	s.writeTraces()
	want := s.run("rankprof report traces --format json").stdout
	s.equal("tasks that read two ranks", strings.Count(s.run("srun -N2 -n4 rankprof summarize traces -o S").stdout,
		"-of-4.json.gz: 4 files"), 4)
	s.run("mv traces away")
	s.equal("the report without the recording", s.run("rankprof report S --format json").stdout, want)
	s.equal("the straggler", s.report("S").finding(finding.Straggler).Ranks, []int{5})
}

func TestSummarizeOurOwnRunOnTwoSlurmNodes(t *testing.T) {
	s := slurmSandbox(t)
	s.run("rankprof run -o R -- srun -N2 -n4 --mpi=pmi2 %s", s.mpiProgram(mpich, "steps.c"))
	printed := s.run("srun -N2 -n2 rankprof summarize R -o S").stdout
	s.contains(printed, "summary-0-of-2.json.gz: 2 files", "summary-1-of-2.json.gz: 2 files")
	s.reportsAlike("S", "R")
	s.report("S").isComplete(4)
}

func TestStaleAndMissingSummariesAreNamed(t *testing.T) {
	t.Parallel()
	s := newSandbox(t)
	s.needMPI(openMPI)
	s.writeTraces()
	isNamed := func(parts ...string) {
		t.Helper()
		r := s.report("S")
		s.contains(strings.Join(r.finding(finding.DamagedInput).Evidence, "\n"), parts...)
		s.equal("the ranks", r.Ranks, s.report("traces").Ranks)
	}
	s.run("%s -n 3 rankprof summarize traces -o S", openMPI.run)
	s.reportsAlike("S", "traces")
	s.run("rm S/summary-1-of-3.json.gz")
	s.run("truncate -s -9 S/summary-2-of-3.json.gz")
	isNamed("S/summary-1-of-3.json.gz is missing", "S/summary-2-of-3.json.gz is cut short", "rankprof summarize")

	s.run("rankprof summarize traces -o S")
	s.reportsAlike("S", "traces")
	const file = "traces/rank2/9002_kernel_trace.csv"
	s.write(file, strings.ReplaceAll(s.read(file), "solve", "sweep"))
	s.write("traces/rank8/9008_kernel_trace.csv", s.read(file))
	isNamed("summary-0-of-1.json.gz is stale: "+s.path(file)+" has changed",
		"no summary of traces/rank8/9008_kernel_trace.csv")

	s.contains(s.expect("2", "rankprof summarize traces/rank1 -o S").stderr, "holds the summaries of "+s.path("traces"))
	s.contains(s.expect("2", "rankprof summarize traces -o traces/rank1").stderr, "holds a recording")
	s.run(`bash -c 'echo "{\"format\": 2}" | gzip > S/summary-0-of-1.json.gz'`)
	s.contains(s.expect("2", "rankprof report S").stderr, "has format 2", "use a newer one")
}

func TestSummariesOfOurOwnRun(t *testing.T) {
	t.Parallel()
	s := newSandbox(t).withROCm("6.4", "rocprofv3")
	s.run("rankprof run -o R --with rocprofv3 -- %s -n 3 %s", mpich.run, s.kernels(mpich))
	s.run("%s -n 2 rankprof summarize R -o S", mpich.run)
	s.reportsAlike("S", "R")
	want := s.report("R").Kernels
	s.run("find R -name '*.csv' -delete")
	s.equal("kernels", []any{len(want) > 0, s.report("S").Kernels, len(s.report("R").Kernels)}, []any{true, want, 0})
	s.run("mv R away")
	s.contains(s.expect("2", "rankprof report S").stderr, "rank logs and counters must stay in place")
}

func TestSummariesStandInForOurOwnLogs(t *testing.T) {
	t.Parallel()
	s := newSandbox(t)
	s.run("rankprof run -o R -- %s -n 3 %s", mpich.run, s.mpiProgram(mpich, "slows_late.c")+" 1")
	s.run("%s -n 2 rankprof summarize R -o S", mpich.run)
	s.reportsAlike("S", "R")
	want := s.report("R").Ranks[2]
	// With its size and time unchanged, only a reader that opens the log can tell that it is void.
	s.run(`sh -c 'cp -p R/rank-2.rpl old && tr -c "" x < old > R/rank-2.rpl && touch -r old R/rank-2.rpl'`)
	r := s.report("S")
	got := r.Ranks[2]
	s.equal("rank 2", []any{got.Calls, got.Functions, got.Usage}, []any{want.Calls, want.Functions, want.Usage})
	s.contains(r.finding(finding.DamagedInput).Summary, "rank-2.rpl could not be read again")
}

func TestSummariesOfRealRecordings(t *testing.T) {
	t.Parallel()
	s := newSandbox(t)
	s.needMPI(mpich)
	for _, name := range []string{
		"traces/nvidia-2ranks-nccl", "formats/rocprof3-counters-12pass", "formats/rocprof1-systrace-matmul",
		"formats/horovod-timeline-shortened",
		"formats/rocprof3-22col-doc-samples", "formats/nccl-tests-allreduce-standin", "counters/mi200-vcopy",
	} {
		dir := filepath.Join(need.Recordings(t), name)
		s.run("%s -n 3 rankprof summarize %s -o %s", mpich.run, dir, name)
		s.reportsAlike(name, dir)
	}
}

// The fixture was written by the first release that had summaries. Never write it again.
func TestSummariesOfFormat1StillOpen(t *testing.T) {
	t.Parallel()
	s := newSandbox(t)
	r := s.report(source("summaries1")).hasRanks(8)
	r.lacks(finding.DamagedInput)
	g := r.Ranks[5].GPU
	s.equal("rank 5", []any{g.KernelCount, g.ComputeNS, g.IdleCauses.QueuedNS, r.finding(finding.Straggler).Ranks},
		[]any{60, 240_000_000, 29 * 2000, []int{5}})
}
