package test

import (
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"testing"

	"github.com/rankprof/rankprof/internal/base/need"
	"github.com/rankprof/rankprof/internal/base/words"
	"github.com/rankprof/rankprof/internal/rundir/synthetic"
)

// markup must come out of every page as it went in.
const markup = `</script><!--<img src=x id=injected>&amp;"{{.}}`

// browse writes a recording's page, and has Chromium go through a file of test/browser on it.
func (s *sandbox) browse(script, arguments string) {
	s.Helper()
	need.Commands(s, "chromium")
	node := need.Tool(s, "npm/bin/node")
	modules := need.Tool(s, "npm/node_modules")
	s.run("rankprof report %s --format html -o page.html", arguments)
	s.env = append(s.env, "NODE_PATH="+modules, "PAGE="+s.path("page.html"), "MARKUP="+markup)
	result := s.run("%s", words.Command(node, "--test-reporter=tap", filepath.Join(need.Checkout(), "test", "browser",
		script)))
	s.contains(result.stdout, "\nok 1 ", "\n# fail 0\n")
}

func TestPageOfAnMPIRun(t *testing.T) {
	s := newSandbox(t)
	s.run("rankprof run -o RUN -- %s -n 3 %s %s", openMPI.run, s.mpiProgram(openMPI, "uneven.c", "-g"),
		words.Command(markup))
	t.Parallel()
	s.browse("mpi.cjs", "RUN")
}

// In this trace kernel k of 30 runs k times for 10 us. One more, of 4 ms, has markup for a name, as has all around it.
func TestPageOfATrace(t *testing.T) {
	t.Parallel()
	s := newSandbox(t)
	var events []map[string]any
	add := func(category, name string, start, length, thread int, args map[string]any) {
		events = append(events, map[string]any{
			"ph": "X", "cat": category, "name": name, "ts": start, "dur": length, "pid": 0, "tid": thread, "args": args,
		})
	}
	onGPU := map[string]any{"device": 0, "stream": 7}
	now := 6000
	add("user_annotation", "range "+markup, 1000, 10000, 1, nil)
	add("cpu_op", "operator "+markup, 1500, 5000, 1, nil)
	add("kernel", "Cijk "+markup, 2000, 4000, 7, onGPU)
	for k := 1; k <= 30; k++ {
		for range k {
			add("kernel", fmt.Sprintf("void lib::kernel%d<float>(float*)", k), now, 10, 7, onGPU)
			now += 10
		}
	}
	trace, err := json.Marshal(map[string]any{"schemaVersion": 1, "traceEvents": events})
	s.check(err)
	s.write("<b>traces/rank0.pt.trace.json", string(trace))
	s.browse("trace.cjs", "'<b>traces'")
}

func TestPageOfCounters(t *testing.T) {
	t.Parallel()
	s := newSandbox(t)
	folder := words.Command(filepath.Join(need.Recordings(t), "counters", "mi200-mixbench-v1"))
	s.run("rankprof report %s --format json -o page.json", folder)
	s.browse("counters.cjs", folder)
}

func TestPageOfTenThousandRanks(t *testing.T) {
	t.Parallel()
	s := newSandbox(t)
	s.check(synthetic.WithStraggler(10_000, 6363, true).Write(s.path("RUN")))
	s.browse("scale.cjs", "RUN")
	info, err := os.Stat(s.path("page.html"))
	s.check(err)
	if info.Size() >= 10e6 {
		t.Errorf("the page has %d bytes", info.Size())
	}
}

func TestPageGoesToAFileOrAPipe(t *testing.T) {
	t.Parallel()
	s := newSandbox(t)
	run := words.Command(source("format1/run"))
	s.run("rankprof report %s --format html -o page.html", run)
	s.equal("the page in a pipe", s.run("rankprof report %s --format html", run).stdout, s.read("page.html"))
	s.contains(s.expect("2", "rankprof report %s --format html -o none/page.html", run).stderr,
		"cannot write none/page.html")
	need.Commands(t, "script")
	s.contains(s.expect("2", "script -qec %s /dev/null", words.Command("rankprof report "+run+" --format html")).stdout,
		"-o report.html")
}
