package test

import (
	"cmp"
	"encoding/json"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/rankprof/rankprof/internal/base/need"
	"github.com/rankprof/rankprof/internal/finding"
	"github.com/rankprof/rankprof/internal/site/explain"
)

func (s *sandbox) explain(status, log string) explain.Result {
	s.Helper()
	var result explain.Result
	s.check(json.Unmarshal([]byte(s.expect(status, "rankprof explain --format json %s", log).stdout), &result))
	return result
}

// The collection is not part of the project. cases.tsv gives each log, and a pattern that its cause or fix must match.
func TestCollectedLogs(t *testing.T) {
	t.Parallel()
	dir := cmp.Or(os.Getenv("RANKPROF_LOGS"), filepath.Join(need.Checkout(), "..", "shared", "logs"))
	table, err := os.ReadFile(filepath.Join(dir, "cases.tsv"))
	need.That(t, err == nil, "a collection of logs in $RANKPROF_LOGS")
	s := newSandbox(t)
	for _, row := range strings.Split(strings.TrimSpace(string(table)), "\n")[1:] {
		fields := strings.Split(row, "\t")
		if log := filepath.Join(dir, fields[0]); fields[2] == "-" {
			s.equal(fields[0], s.explain("0", log).Findings, []finding.Finding{})
		} else if f := s.explain("1", log).Findings; len(f) != 1 ||
			!regexp.MustCompile("(?i)"+fields[2]).MatchString(f[0].Summary+f[0].Fix) {
			t.Errorf("%s: got %+v", fields[0], f)
		}
	}
}

func TestExplainsWhatRealLaunchersPrint(t *testing.T) {
	for name, c := range map[string]struct {
		sandbox  func(*testing.T) *sandbox
		launcher string
	}{
		"openmpi": {doctorSandbox, "mpirun.openmpi --tag-output --mca orte_abort_on_non_zero_status 0"},
		"mpich":   {doctorSandbox, "mpirun.mpich -prepend-rank"},
		"srun":    {slurmSandbox, "srun --label -N2"},
	} {
		t.Run(name, func(t *testing.T) {
			s := c.sandbox(t)
			s.needMPI(map[string]mpi{"openmpi": openMPI, "mpich": mpich, "srun": mpich}[name])
			s.library("gone/libamdhip64.so.5000", "", "")
			s.cc("app", emptyMain, "gone/libamdhip64.so.5000")
			s.write("rank.sh",
				"#!/bin/sh\ncase ${OMPI_COMM_WORLD_RANK:-${PMI_RANK:-$SLURM_PROCID}} in 1|3) exec ./app;; esac\necho fine\n")
			s.try("%s -n 4 ./rank.sh >log 2>&1", c.launcher)
			findings := s.explain("1", "log").Findings
			s.equal("findings", []any{len(findings), findings[0].ID, findings[0].Ranks},
				[]any{1, finding.MissingLibrary, []int{1, 3}})
		})
	}
}

func TestExplainFromAPipe(t *testing.T) {
	t.Parallel()
	s := newSandbox(t)
	s.stdin = strings.NewReader("all is well\n")
	r := s.run("rankprof explain")
	s.contains(r.stderr, "2>&1")
	s.contains(r.stdout, "No failure found in 1 line")
	s.stdin = strings.NewReader("ok\nZeroDivisionError: \x1b]0;title\x07\n")
	s.contains(s.expect("1", "rankprof explain -").stdout, "unknown", `line 2: ZeroDivisionError: \x1b]0;title\a`)
	for _, arguments := range []string{"absent", ".", "/bin/sh", "a b"} {
		s.expect("2", "rankprof explain %s", arguments)
	}
}
