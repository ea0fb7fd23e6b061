package test

import "testing"

// Runs a command with its stderr on a pseudo-terminal. The pipe that it reads or writes stays idle until the
// terminal has shown a phase, so the command is as slow as it needs to be. Prints all that the terminal got.
const onTerminal = `
import os, pty, subprocess, sys
phase, release, *command = sys.argv[1:]
os.mkfifo("pipe")
writer = os.open("pipe", os.O_RDWR) if phase != "writing" else None
terminal, stderr = pty.openpty()
child = subprocess.Popen(command, stderr=stderr, stdout=subprocess.DEVNULL, env={**os.environ, "TERM": "xterm"})
os.close(stderr)
seen = b""
while b"rankprof: " + phase.encode() not in seen:
    seen += os.read(terminal, 4096)
subprocess.run(release, shell=True, check=True)
if writer:
    os.close(writer)
try:
    while True:
        seen += os.read(terminal, 4096)
except OSError:
    print(child.wait(), seen)
`

func TestProgressIsShownOnATerminalAndTakenBack(t *testing.T) {
	t.Parallel()
	run := source("format1/run")
	const drain = "writing 'cat pipe > out' rankprof "
	const feed = " 'cat trace.json > pipe' rankprof "
	for name, arguments := range map[string]string{
		"a trace":  "reading" + feed + "report pipe",
		"report":   drain + "report -o pipe --format json " + run,
		"page":     drain + "report -o pipe --format html " + run,
		"compare":  drain + "compare -o pipe " + run + " " + run,
		"perfetto": drain + "export -o pipe --to perfetto " + run,
		"pprof":    drain + "export -o pipe --to pprof R",
		// These two write only plain files.
		"sqlite":    "reading" + feed + "export pipe --to sqlite -o run.db",
		"summarize": "summarising" + feed + "summarize pipe -o S",
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			s := newSandbox(t)
			if name == "pprof" {
				s.run("rankprof run -o R -- python3 -c 'import time\nwhile time.process_time() < 0.5: pass'")
			}
			s.write("terminal.py", onTerminal)
			s.write("trace.json", `{"traceEvents": [{"ph": "X", "cat": "kernel", "name": "k", "ts": 1, "dur": 2}]}`)
			s.contains(s.run("python3 terminal.py %s", arguments).stdout, `0 b'\r\x1b[K`, ` s\x1b[?7h\r\x1b[K'`)
		})
	}
}

func TestNoProgressReachesALog(t *testing.T) {
	t.Parallel()
	s := newSandbox(t, "TERM=xterm")
	s.run("mkfifo pipe")
	got := s.run("sh -c '(sleep 1; cat pipe > out) & rankprof report %s -o pipe'", source("format1/run"))
	s.equal("stderr", got.stderr, "")
}
