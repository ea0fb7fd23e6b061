package test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/rankprof/rankprof/internal/finding"
)

func TestOldResultsOfNodesDoNotOutvoteNewOnes(t *testing.T) {
	t.Parallel()
	s := doctorSandbox(t)
	versions := map[string]string{"old1": "6.2.0", "old2": "6.2.0", "old3": "6.2.0", "new1": "6.4.0", "new2": "6.4.0"}
	for node, version := range versions {
		s.rocm(version, version)
		s.run("env SLURMD_NODENAME=%s rankprof doctor --rocm %s -o nodes /bin/sh", node, version)
	}
	// The first release's file has no time, and a copy has lost its file's.
	s.run(`sed -i 's/"saved_unix_ns":[0-9]*,//' nodes/old1.doctor.json`)
	s.run(`sed -i 's/"saved_unix_ns":[0-9]*/"saved_unix_ns":1700000000000000000/' nodes/old2.doctor.json`)
	s.run("touch -d '90 days ago' nodes/old1.doctor.json nodes/old3.doctor.json")
	d := s.doctor("", "--nodes nodes")
	d.finds(finding.Warning, "stale-result", "old1, old2, old3", "90 days")
	s.equal("nodes and findings", []any{d.Nodes, len(d.Findings)}, []any{[]string{"new1", "new2"}, 1})
}

// oddFiles has the commands that put something other than a small regular file at a path, and what a message calls it.
var oddFiles = map[string]string{
	"mkfifo %s": "FIFO", "ln -s /dev/zero %s": "device",
	"truncate -s 100G %s": "too large", "ln -sr %[1]s %[1]s": "links",
}

func TestDoctorNamesWhatIsNoRegularFile(t *testing.T) {
	t.Parallel()
	for command, says := range oddFiles {
		s := doctorSandbox(t)
		s.run("mkdir nodes modules")
		for _, path := range []string{"nodes/x.doctor.json", "modules/odd.py", "target"} {
			s.run(command, path)
		}
		s.contains(s.expect("2", "rankprof doctor --nodes nodes").stderr, "x.doctor.json", says)
		s.doctor("PYTHONPATH=@/modules", "--python /usr/bin/python3 --import odd").
			finds(finding.Warning, finding.DamagedInput, says)
		if says != "too large" {
			s.contains(s.expect("2", "rankprof doctor ./target").stderr, says)
			s.contains(s.expect("2", "rankprof explain target").stderr, says)
		}
	}
}

func TestExplainReadsANamedPipe(t *testing.T) {
	t.Parallel()
	s := newSandbox(t)
	s.run("mkfifo log")
	writer := s.start("sh -c 'echo $$ >writer; echo KeyError: 1 >log'")
	s.pidIn("writer")
	s.contains(s.expect("1", "rankprof explain log").stdout, "KeyError")
	writer.finish()
	s.contains(s.expect("1", "rankprof explain <(echo KeyError: 2)").stdout, "KeyError")
}

func TestDoctorShowsAndSavesNoSecret(t *testing.T) {
	t.Parallel()
	s := doctorSandbox(t)
	const secret = "made-up-value"
	s.env = append(s.env, "SITE_TOKEN="+secret, "HSA_TOOLS_LIB=/opt/"+secret+"/libtool.so")
	shown := fmt.Sprint(
		s.expect("1", "rankprof doctor -o nodes --format json /bin/sh").stdout, s.run("sh -c 'cat nodes/*'").stdout,
		s.expect("2", "rankprof doctor --build git+https://me:fakepw@example.org/horovod").stderr,
	)
	s.contains(shown, "/opt/REDACTED/libtool.so")
	if strings.Contains(shown, secret) || strings.Contains(shown, "fakepw") {
		t.Error(shown)
	}
}
