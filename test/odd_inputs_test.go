package test

import (
	"fmt"
	"os"
	"strings"
	"syscall"
	"testing"

	"github.com/rankprof/rankprof/internal/base/need"
	"github.com/rankprof/rankprof/internal/finding"
	"github.com/rankprof/rankprof/internal/rundir/synthetic"
)

const (
	dispatchHeader = "Kind,Agent_Id,Queue_Id,Kernel_Id,Kernel_Name,Correlation_Id,Start_Timestamp,End_Timestamp\n"
	benchmarkLog   = "# nThread 1 nGpus 8 minBytes 1048576 maxBytes 2097152 step: 2(factor)\n" +
		"#  size count type redop time algbw busbw error time algbw busbw error\n" +
		" 1048576 262144 float sum 35.2 29.8 52.1 N/A 35.2 29.8 52.1 N/A\n" +
		" 2097152 524288 float sum 52.4 40.0 70.0 N/A 52.4 40.0 70.0 N/A\n# Avg bus bandwidth : 61.0\n"
)

// dispatchTable has a kernel of the given name, and then one named k.
func dispatchTable(name string) string {
	return dispatchHeader + "KERNEL_DISPATCH,1,1,1," + name + ",1,30,40\nKERNEL_DISPATCH,1,1,1,k,2,50,60\n"
}

// readingCommands have a %[1]s for the recording. Those that write a file name it "out".
var readingCommands = []string{
	"report %[1]s --all", "report %[1]s --format json", "report %[1]s --format csv",
	"report %[1]s --format html -o out", "compare %[1]s %[1]s", "compare %[1]s %[1]s --format json",
	"export %[1]s --to sqlite -o out", "export %[1]s --to perfetto -o out",
}

func (s *sandbox) lacksText(what, text string, parts ...string) {
	s.Helper()
	for _, part := range parts {
		if strings.Contains(text, part) {
			s.Errorf("%s has %q:\n%.2000q", what, part, text)
		}
	}
}

func TestAnEventAtTimeZeroIsSkipped(t *testing.T) {
	t.Parallel()
	s := newSandbox(t)
	const event = `{"ph": "X", "cat": "kernel", "name": "k", "pid": 0, "tid": 7, "ts": %d, "dur": %d},`
	events := fmt.Sprintf(event, 0, 0) + fmt.Sprintf(event, 0, 7)
	for i := range 100 {
		events += fmt.Sprintf(event, 1_700_000_000_000_000+i*2000, 1000)
	}
	s.write("zero.json", `{"traceEvents": [`+events+`{}]}`)
	r := s.report("zero.json")
	s.contains(r.finding(finding.DamagedInput).Summary, "zero.json has 2 records without usable times")
	s.equal("span and skipped records", []any{r.Ranks[0].GPU.SpanNS, r.Ranks[0].Recording.Skipped}, []int{199e6, 2})
}

func TestADeeplyNestedNameIsReported(t *testing.T) {
	t.Parallel()
	s := newSandbox(t)
	name := "_Z1f" + strings.Repeat("P", 2_000_000) + "i"
	s.write("deep.csv", dispatchTable(name))
	kernel := s.report("deep.csv").Kernels[0]
	s.equal("whole and short", []bool{kernel.Name == name, len(kernel.ShortName) < 2000}, []bool{true, true})
	s.run("rankprof export deep.csv --to sqlite -o out")
}

func TestALogIsReadInSpiteOfANULAndColours(t *testing.T) {
	t.Parallel()
	s := newSandbox(t)
	heading := strings.Split(benchmarkLog, "\n")[1]
	s.write("nul.log", "module loaded\x00\n"+benchmarkLog)
	s.write("colour.log", strings.Replace(benchmarkLog, heading, "\x1b[32m"+heading+"\x1b[0m", 1))
	for _, log := range []string{"nul.log", "colour.log"} {
		r := s.report(log)
		r.lacks(finding.DamagedInput)
		s.equal("rows of "+log, len(r.Benchmark), 4)
	}
}

func TestNULsAreNamed(t *testing.T) {
	t.Parallel()
	s := newSandbox(t)
	s.write("in/rank0.csv", dispatchTable("j\x00"))
	s.write("in/rank1.json", strings.Repeat("\x00", 300_000))
	r := s.report("in")
	s.equal("kernels and skipped rows",
		[]any{len(r.Kernels), r.Kernels[0].Name, r.Ranks[0].Recording.Skipped}, []any{1, "k", 1})
	s.contains(strings.Join(r.finding(finding.DamagedInput).Evidence, "\n"),
		"rank0.csv has NUL bytes in 1 place", "1 record broken by NUL bytes",
		"rank1.json does not start as a recording, and has NUL")
}

func TestWhatIsNoFileIsNamedAndNotOpened(t *testing.T) {
	t.Parallel()
	s := newSandbox(t)
	s.write("in/rank0.csv", dispatchTable("j"))
	s.write("workload/pmc_perf.csv", "Dispatch_ID,Kernel_Name,Start_Timestamp,End_Timestamp,SQ_WAVES\n0,a,100,110,1\n")
	s.run(`bash -c 'mkdir S; mkfifo S/summary-0-of-1.json.gz workload/sysinfo.csv in/rank1.csv in/control &&
		cd in && ln -s /dev/zero rank2.json && ln -s gone rank3 &&
		ln -s rank4.db rank4.db && ln -s . again && ln -s gone latest'`)
	s.check(syscall.Mknod(s.path("in/rank5.csv"), syscall.S_IFSOCK|0o600, 0))
	s.equal("what is named", s.report("in").finding(finding.DamagedInput).Evidence, []string{
		"in/rank1.csv cannot be read (it is a FIFO, not a regular file)",
		"in/rank2.json cannot be read (it is a device, not a regular file)",
		"in/rank3 cannot be read (no such file or directory)",
		"in/rank4.db cannot be read (too many levels of symbolic links)",
		"in/rank5.csv cannot be read (it is a socket, not a regular file)",
	})
	s.contains(s.report("workload").finding(finding.DamagedInput).Summary, "sysinfo.csv cannot be read (it is a FIFO")
	s.contains(s.expect("2", "rankprof report S").stderr, "summary-0-of-1.json.gz cannot be read (it is a FIFO")
	s.contains(s.expect("2", "rankprof report /dev/zero").stderr, "it is a device")
	s.contains(s.expect("2", "rankprof report in/control").stderr, "in/control is a pipe to which no program wrote")
	s.contains(s.run("rankprof summarize in -o S").stderr, "in/rank1.csv cannot be read")
}

func TestAPipeInPlaceOfAnyFileOfARun(t *testing.T) {
	t.Parallel()
	s := newSandbox(t)
	s.run("rankprof run -o R -- true")
	files, err := os.ReadDir(s.path("R"))
	s.check(err)
	names := []string{"symbols.json", "unwrapped.json", "rank-0.rpl.reserve", "rank-0.profile"}
	for _, file := range files {
		names = append(names, file.Name())
	}
	for _, name := range names {
		s.run("bash -c 'rm -rf C && cp -r R C && rm -f C/%[1]s && mkfifo C/%[1]s'", name)
		for _, command := range []string{"report C", "status C", "summarize C -o S"} {
			if r := s.try("rankprof %s", command); r.status != "0" && !strings.Contains(r.stderr, name) {
				t.Errorf("with a pipe for %s, %v", name, r)
			}
		}
	}
}

func TestANamedPipeIsReadAndGivesNoRank(t *testing.T) {
	t.Parallel()
	s := newSandbox(t)
	s.write("k.csv", dispatchTable("j"))
	for _, input := range []string{
		"<(cat k.csv)", "<(gzip < k.csv)", "/dev/stdin < <(cat k.csv)", "/dev/fd/7 7< k.csv",
	} {
		rank := s.report(input).Ranks[0]
		s.equal(input, []any{rank.Rank, rank.RankSource, rank.GPU.KernelCount}, []any{0, "assumed", 2})
	}
	s.report("<(cat k.csv) <(sed s/60/70/ k.csv)").hasRanks(2)
	// This writer is silent for longer than a pipe may be without one.
	s.contains(s.run("rankprof report <(sleep 2.2; cat k.csv) --format csv").stdout, "\nj,j,")
}

func TestNoControlCharacterReachesATerminal(t *testing.T) {
	t.Parallel()
	s := newSandbox(t)
	const controls = "a\x1b[2J\x1b]0;x\a\u009bb"
	s.write("in"+controls+"/k.csv", dispatchTable(controls))
	s.write("in"+controls+"/"+controls+".pt.trace.json", "")
	for _, command := range []string{
		"report in* --all", "report in* --format csv", "report in* --format csv --table findings",
		"report in* --kernel none", "report in*/*.json", "report in* --launch x", "status in*",
		"compare in* in*", "summarize in* -o S", "export in* --to perfetto -o out", `report --$'\e'`,
	} {
		r := s.try("rankprof %s", command)
		s.lacksText(command, r.stdout+r.stderr, "\x1b", "\a", "\u009b")
		s.contains(r.stdout+r.stderr, `\x1b`)
	}
}

func TestInputThatExpandsPastTheMemoryIsRefused(t *testing.T) {
	t.Parallel()
	s := newSandbox(t)
	s.write("header", dispatchHeader)
	s.write("rows", strings.Repeat("KERNEL_DISPATCH,1,1,1,k,1,30,40\n", 100_000))
	s.run("bash -c 'gzip header rows && cat header.gz $(yes rows.gz | head -500) > big.csv.gz'")
	s.write("small.csv", dispatchTable("j"))
	for command, limit := range map[string]string{
		"report big.csv.gz -o out":             "-v 1500000",
		"export big.csv.gz --to sqlite -o out": "-d 250000",
		"summarize big.csv.gz -o S":            "-d 250000",
		"compare small.csv big.csv.gz":         "-d 250000",
	} {
		s.run("bash -c 'ulimit %s; rankprof report small.csv'", limit)
		r := s.expect("2", "bash -c 'ulimit %s; rankprof %s'", limit, command)
		s.contains(r.stderr, "big.csv.gz needs more memory than", "ulimit "+limit[:2])
		s.equal("lines and output", []any{strings.Count(r.stderr, "\n"), r.stdout}, []any{1, ""})
	}
	s.equal("files left", s.run("find . -name out -o -name '.?*' -o -name 'summary*'").stdout, "")
}

func TestCSVAndExportsWarnOfIncompleteData(t *testing.T) {
	t.Parallel()
	s := newSandbox(t)
	s.run("rankprof run -o whole -- true")
	s.check(synthetic.WithStraggler(3, 1, false).Write(s.path("missing")))
	s.run("rm missing/rank-0.rpl missing/rank-2.rpl")
	s.run("rankprof run -o short --max-size 1KiB -- %s paced 2000", s.gpuUser())
	s.expect("3", "rankprof run -o failed -- sh -c 'exit 3'")
	s.write("part.json", `{"distributedInfo": {"rank": 1, "world_size": 2}, "traceEvents": []}`)
	s.write("cut.csv", dispatchTable("j")+"KERNEL_DISPATCH,1,1")
	s.write("tests/all_reduce.log", rcclTest("all_reduce_perf", 4, 50, 1))
	s.write("tests/all_gather.log", "n1: Test NCCL failure common.cu:958 unhandled system error\n")
	s.write("noted/all_reduce.log", rcclTest("all_reduce_perf", 4, 50, 1))
	s.write("noted/notes.txt", "The last release ended in a Segmentation fault.\n")
	s.write("two/before.csv", dispatchTable("j"))
	s.write("two/other.csv", dispatchHeader+"KERNEL_DISPATCH,1,1,1,i,1,900000000000,900000000001\n")
	for input, warning := range map[string]string{
		"whole": "", "two --launch other.csv": "", "two": "[other-launches] ",
		"missing": "[rank-missing] ranks 0, 2 of 3", "failed": "[rank-failed] ",
		"part.json": "[rank-missing] the job had 2 ranks", "cut.csv": "cut.csv is cut short",
	} {
		for _, command := range []string{"report %s --format csv", "export %s --to perfetto -o out"} {
			r := s.run("rankprof "+command, input)
			s.contains(r.stderr, warning)
			s.equal("warnings of "+r.line, strings.Count(r.stderr, "\n"), min(1, len(warning)))
			s.lacksText(r.line, r.stdout, "rankprof:")
		}
	}
	s.run("rankprof summarize tests -o summaries")
	for _, input := range []string{"tests", "tests/*.log", "summaries"} {
		warning := s.run("rankprof report %s --format csv", input).stderr
		s.contains(warning, "all_gather.log holds no measurement", "Test NCCL failure")
	}
	s.equal("warnings for a note", s.run("rankprof report noted --format csv").stderr, "")
	s.contains(s.run("rankprof report short --format csv").stderr, "[recording-lost] ", "--max-size")
	s.contains(s.run("rankprof export short --to sqlite -o out").stderr, "[recording-lost] ", "--max-size")
}

// Other tools store the program's command line, and the first release copied it into summaries.
func TestSecretsInOtherToolsFilesGoNoFurther(t *testing.T) {
	t.Parallel()
	s := newSandbox(t)
	need.Commands(t, "sqlite3")
	const command, trace = `train --api-key hunter2a --password "two hunter2b" --lr 3`, `{"rocprofiler-sdk-tool": [{
		"metadata": {"command": ["train", "--api-key", "hunter2a", "--password", "two hunter2b", "--lr", "3"]},
		"buffer_records": {"kernel_dispatch": [{"start_timestamp": 5, "end_timestamp": 9}]}}]}`
	s.write("sdk.json", trace)
	s.write("workload/pmc_perf.csv", "Dispatch_ID,Kernel_Name,Start_Timestamp,End_Timestamp,SQ_WAVES\n0,a,100,110,1\n")
	s.write("workload/sysinfo.csv", "gpu_arch,command\ngfx90a,\""+strings.ReplaceAll(command, `"`, `""`)+"\"\n")
	s.run("sqlite3 rocpd.db < %s/internal/read/format/anyfile/testdata/rocpd.sql", need.Checkout())
	const findTable = "SELECT MAX(name) FROM sqlite_master WHERE type = 'table' AND name LIKE 'rocpd_info_process%'"
	table := s.run(`sqlite3 rocpd.db "%s"`, findTable).stdout
	s.write("update.sql", "UPDATE "+table+" SET command = '"+command+"'")
	s.run("sqlite3 rocpd.db < update.sql")
	s.run("rankprof summarize sdk.json -o new")
	summary := s.run("zcat new/summary-0-of-1.json.gz").stdout
	s.lacksText("the summary", summary, "hunter2")
	s.write("old/summary-0-of-1.json", strings.ReplaceAll(summary, "REDACTED", "hunter2"))
	s.run("gzip old/summary-0-of-1.json")
	for _, input := range []string{"sdk.json", "rocpd.db", "workload", "old"} {
		s.equal("the command in "+input, strings.ReplaceAll(strings.Join(s.report(input).Run.Command, " "), `"`, ""),
			"train --api-key REDACTED --password REDACTED --lr 3")
		for _, command := range readingCommands {
			r := s.run("rankprof "+command, input)
			s.lacksText(r.line, r.stdout+r.stderr+s.read("out"), "hunter2")
		}
	}
}
