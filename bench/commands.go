package main

import (
	"cmp"
	"encoding/json"
	"fmt"
	"log"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"

	"github.com/rankprof/rankprof/internal/finding"
	"github.com/rankprof/rankprof/internal/report"
)

// The targets of the part `commands`.
const (
	mostGrowth = 12
	mostMB     = 500
)

// An input is a kind of recording, which write makes in a new folder, at a scale of 1 or 10.
type input struct {
	key, title string
	write      func(b *bench, folder string, scale int)
	// has names what some commands need.
	has string
	// peer is a Python program that reads each of the files, and does nothing with them.
	peer string
}

const (
	resnetTrace = "traces/mi300x-resnet-rccl/*.gz"
	rocprofCSV  = "formats/rocprof3-systrace-csv-and-pftrace/output_"

	jsonPeer   = `import json, sys; json.load(open(sys.argv[1], "rb"))`
	sqlitePeer = `
import sqlite3, sys
database = sqlite3.connect(sys.argv[1])
for name, in database.execute("SELECT name FROM sqlite_master WHERE type = 'table'").fetchall():
    for row in database.execute(f'SELECT * FROM "{name}"'):
        pass
`
)

var inputs = []input{
	{key: "recorded", title: "Recorded: 1 rank with stacks", has: "status stacks", write: (*bench).recordCalls},
	{key: "few", title: "Simulated: 4 ranks", has: "status", write: func(_ *bench, folder string, scale int) {
		simulate(folder, 4, 10_000*scale)
	}},
	{key: "wide", title: "Simulated: 3,000 ranks", has: "status many", write: func(_ *bench, folder string, scale int) {
		simulate(folder, 300*scale, 100)
	}},
	{key: "torch", title: "PyTorch trace", peer: jsonPeer, write: func(b *bench, folder string, scale int) {
		b.repeatTrace(folder, 2*scale, resnetTrace)
	}},
	{key: "perfetto", title: "Perfetto trace", write: func(_ *bench, folder string, scale int) {
		repeatPackets(folder, 100*scale, "formats/rocprof3-pftrace-taylor/*.pftrace")
	}},
	{key: "rocpd", title: "rocpd", peer: sqlitePeer, write: func(b *bench, folder string, scale int) {
		must(os.Mkdir(folder, 0o700))
		must(os.Rename(b.grownRocpd(int64(150_000*scale)), filepath.Join(folder, "results.db")))
	}},
	{key: "rocprofv3", title: "rocprofv3's CSV", peer: bareCSVPass, write: func(_ *bench, folder string, scale int) {
		repeatTables(folder, 4000*scale, rocprofCSV+"agent*", rocprofCSV+"hip*", rocprofCSV+"kernel*", rocprofCSV+"*copy*")
	}},
	{key: "counters", title: "rocprofv3's counters", peer: bareCSVPass, write: func(_ *bench, folder string, scale int) {
		repeatTables(folder, 1000*scale, "formats/rocprof3-counters-lds/*.csv")
	}},
	{key: "workload", title: "rocprof-compute", peer: bareCSVPass, write: func(_ *bench, folder string, scale int) {
		repeatTables(folder, 300*scale, "counters/mi300x-vcopy/*.csv")
	}},
}

// In a command's line, IN is the input. They run in this order, and only on inputs that have what they need.
var commands = []struct{ title, line, needs string }{
	{"text", "report IN -o out", ""},
	{"json", "report IN --format json -o out", ""},
	{"csv", "report IN --format csv -o out", ""},
	{"html", "report IN --format html -o out", ""},
	{"compare", "compare IN IN -o out", ""},
	{"perfetto", "export IN --to perfetto -o out", ""},
	{"sqlite", "export IN --to sqlite -o out", ""},
	{"pprof", "export IN --to pprof -o out", "stacks"},
	{"status", "status IN", "status"},
	{"summarize", "summarize IN -o summaries", ""},
	{"its report", "report summaries -o out", ""},
}

func (b *bench) recordCalls(folder string, scale int) {
	b.run(b.rankprof, "run", "-o", folder, "--", "mpirun.openmpi", "-n", "1", "./calls.openmpi", fmt.Sprint(400_000*scale))
}

// A usage is what a process and its children took.
type usage struct{ cpuSeconds, peakMB float64 }

// usageOf gives the run with the least CPU time, since other work on the machine only ever adds to it.
func (b *bench) usageOf(repeats int, args ...string) usage {
	var all []usage
	for range repeats {
		must(os.RemoveAll(filepath.Join(b.dir, "out")))
		if args[1] == "summarize" {
			must(os.RemoveAll(filepath.Join(b.dir, "summaries")))
		}
		// GNU time tells the peak, since a child's own figure starts from its parent's.
		command := exec.Command("/usr/bin/time", append([]string{"-f", "%M", "-o", "peak"}, args...)...)
		command.Dir = b.dir
		if output, err := command.CombinedOutput(); err != nil {
			log.Fatalf("%v: %v\n%s", args, err, output)
		}
		all = append(all, usage{
			(command.ProcessState.UserTime() + command.ProcessState.SystemTime()).Seconds(),
			number(string(value(os.ReadFile(filepath.Join(b.dir, "peak"))))) * 1024 / 1e6,
		})
	}
	return slices.MinFunc(all, func(a, b usage) int { return cmp.Compare(a.cpuSeconds, b.cpuSeconds) })
}

// countRecords stops the benchmark unless all of an input is read: a reader that gave up would look fast.
func (b *bench) countRecords(folder string) (records int64) {
	var rep report.Report
	must(json.Unmarshal([]byte(b.run(b.rankprof, "report", folder, "--format", "json").stdout), &rep))
	for _, f := range rep.Findings {
		if f.ID == finding.DamagedInput {
			log.Fatal(f.Summary)
		}
	}
	for _, c := range rep.Calls {
		records += c.Calls
	}
	for _, k := range rep.Kernels {
		records += k.Calls
	}
	for _, o := range rep.Operators {
		records += o.Calls
	}
	return records
}

// A result has the usage of each of commands, for the small and the large input. It is zero for one that did not run.
type result struct {
	input
	size         string
	small, large []usage
	ofPeer       usage
}

func (b *bench) timeCommands(in input) result {
	log.Printf("timing each command on: %s", in.title)
	r := result{input: in}
	folder := filepath.Join(b.dir, in.key)
	timeAll := func(repeats int) []usage {
		usages := make([]usage, len(commands))
		for i, c := range commands {
			if strings.Contains(in.has, c.needs) {
				line := strings.Fields(strings.ReplaceAll(c.line, "IN", in.key))
				usages[i] = b.usageOf(repeats, append([]string{b.rankprof}, line...)...)
			}
		}
		return usages
	}
	in.write(b, folder, 1)
	few := b.countRecords(folder)
	r.small = timeAll(3)
	must(os.RemoveAll(folder))
	in.write(b, folder, 10)
	many := b.countRecords(folder)
	if few == 0 || float64(many) < 9.9*float64(few) {
		log.Fatalf("%s: %d records were read of the small input, and %d of the large", in.title, few, many)
	}
	r.large = timeAll(1)
	if in.peer != "" {
		files := value(filepath.Glob(filepath.Join(folder, "*")))
		r.ofPeer = b.usageOf(1, append([]string{"python3", "-c", in.peer}, files...)...)
	}
	r.size = fmt.Sprintf("%.2g million records, %.0f MB", float64(many)/1e6, sizeAndRemove(folder)/1e6)
	return r
}

// everyCommand prints three tables in Markdown. The arguments may name some inputs by their keys.
func (b *bench) everyCommand() []row {
	chosen := slices.DeleteFunc(slices.Clone(inputs), func(in input) bool { return !slices.Contains(os.Args, in.key) })
	if len(chosen) == 0 {
		chosen = inputs
	}
	var results []result
	for _, in := range chosen {
		results = append(results, b.timeCommands(in))
	}
	printMatrix("CPU seconds", results, func(r result, i int) (string, bool) {
		return fmt.Sprintf("%.2f", r.large[i].cpuSeconds), true
	}, "Python", func(r result) string { return ifKnown("%.2f", r.ofPeer.cpuSeconds) })
	steep := printMatrix("Growth", results, func(r result, i int) (string, bool) {
		growth := r.large[i].cpuSeconds / r.small[i].cpuSeconds
		return fmt.Sprintf("%.1f", growth), growth <= mostGrowth
	}, "The large input", func(r result) string { return r.size })
	large := printMatrix("Peak MB", results, func(r result, i int) (string, bool) {
		return fmt.Sprintf("%.0f", r.large[i].peakMB), r.large[i].peakMB <= mostMB || strings.Contains(r.has, "many")
	}, "Python", func(r result) string { return ifKnown("%.0f", r.ofPeer.peakMB) })
	return []row{
		{fmt.Sprintf("commands that grow more than %d times", mostGrowth), fmt.Sprint(steep), "", "0", steep == 0},
		{fmt.Sprintf("commands over %d MB on few ranks", mostMB), fmt.Sprint(large), "", "0", large == 0},
	}
}

func ifKnown(format string, figure float64) string {
	if figure == 0 {
		return ""
	}
	return fmt.Sprintf(format, figure)
}

// printMatrix has a row for each input, and a column for each command and for one thing beside them.
// It sets in bold what misses its target, and returns how many do.
func printMatrix(title string, results []result, cell func(r result, command int) (text string, met bool),
	besideTitle string, beside func(result) string,
) (missed int) {
	fmt.Printf("| %s |", title)
	for _, c := range commands {
		fmt.Printf(" %s |", c.title)
	}
	fmt.Printf(" %s |\n|%s\n", besideTitle, strings.Repeat("---|", len(commands)+2))
	for _, r := range results {
		fmt.Printf("| %s |", r.title)
		for i := range commands {
			text, met := cell(r, i)
			if r.large[i] == (usage{}) {
				text = ""
			} else if !met {
				text = "**" + text + "**"
				missed++
			}
			fmt.Printf(" %s |", text)
		}
		fmt.Printf(" %s |\n", beside(r))
	}
	fmt.Println()
	return missed
}
