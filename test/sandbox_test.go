package test

import (
	"bytes"
	"encoding/json"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"github.com/rankprof/rankprof/internal/base/need"
	"github.com/rankprof/rankprof/internal/report"
)

// A sandbox is one test's folder and environment.
type sandbox struct {
	*testing.T
	dir   string
	env   []string
	stdin io.Reader
	user  *syscall.Credential
	// patience is how long a command may run.
	patience time.Duration
}

func newSandbox(t *testing.T, env ...string) *sandbox {
	t.Helper()
	dir, err := os.MkdirTemp(workDir, "t")
	s := &sandbox{T: t, dir: dir, patience: 150 * time.Second}
	s.check(err)
	s.check(os.Chmod(dir, 0o777))
	s.env = append([]string{
		"PATH=" + filepath.Dir(rankprof) + ":" + os.Getenv("PATH") + ":/usr/sbin:/sbin",
		"HOME=" + dir, "XDG_CACHE_HOME=" + filepath.Join(workDir, "cache"), "OMP_NUM_THREADS=1", "GLOO_SOCKET_IFNAME=lo",
		"OMPI_ALLOW_RUN_AS_ROOT=1", "OMPI_ALLOW_RUN_AS_ROOT_CONFIRM=1", "OMPI_MCA_rmaps_base_oversubscribe=1",
		"OMPI_MCA_oob_tcp_if_include=lo", "OMPI_MCA_btl_tcp_if_include=lo",
		"PRTE_MCA_rmaps_default_mapping_policy=:oversubscribe",
	}, env...)
	return s
}

func (s *sandbox) check(err error) {
	s.Helper()
	if err != nil {
		s.Fatal(err)
	}
}

func (s *sandbox) path(name string) string { return filepath.Join(s.dir, name) }

func (s *sandbox) write(name, text string) {
	s.Helper()
	s.check(os.MkdirAll(filepath.Dir(s.path(name)), 0o777))
	// A program cannot be started while another test's fork holds it open for writing.
	syscall.ForkLock.RLock()
	defer syscall.ForkLock.RUnlock()
	s.check(os.WriteFile(s.path(name), []byte(text), 0o755))
}

func (s *sandbox) read(name string) string {
	text, _ := os.ReadFile(s.path(name))
	return string(text)
}

// A process is a started shell line. The shell has replaced itself with the line's command.
type process struct {
	*exec.Cmd
	sandbox        *sandbox
	line           string
	stdout, stderr bytes.Buffer
}

func (s *sandbox) start(format string, args ...any) *process {
	s.Helper()
	p := &process{sandbox: s, line: fmt.Sprintf(format, args...)}
	p.Cmd = exec.Command("bash", "-c", "exec "+p.line)
	p.Dir = s.dir
	p.Env = s.env
	p.Stdin = s.stdin
	p.Stdout = &p.stdout
	p.Stderr = &p.stderr
	p.WaitDelay = 5 * time.Second
	p.SysProcAttr = &syscall.SysProcAttr{Setpgid: true, Credential: s.user}
	s.check(p.Start())
	s.Cleanup(func() {
		if p.ProcessState == nil {
			_ = syscall.Kill(-p.Process.Pid, syscall.SIGKILL)
			_ = p.Wait()
		}
	})
	return p
}

type result struct {
	stdout, stderr string
	status         string // "0", or a signal such as "killed"
	line           string
}

func (r result) String() string {
	return fmt.Sprintf("`%s` ended with %s\nstdout:\n%s\nstderr:\n%s", r.line, r.status, r.stdout, r.stderr)
}

func (p *process) finish() result {
	hung := time.AfterFunc(p.sandbox.patience, func() { _ = syscall.Kill(-p.Process.Pid, syscall.SIGKILL) })
	_ = p.Wait()
	r := result{
		stdout: p.stdout.String(), stderr: p.stderr.String(), status: fmt.Sprint(p.ProcessState.ExitCode()), line: p.line,
	}
	if status := p.ProcessState.Sys().(syscall.WaitStatus); status.Signaled() {
		r.status = status.Signal().String()
	}
	if !hung.Stop() {
		p.sandbox.Fatalf("hung: %v", r)
	}
	return r
}

func (s *sandbox) try(format string, args ...any) result {
	s.Helper()
	return s.start(format, args...).finish()
}

// expect runs a line that must end with the given status.
func (s *sandbox) expect(status, format string, args ...any) result {
	s.Helper()
	r := s.try(format, args...)
	if r.status != status {
		s.Fatalf("want %s, but %v", status, r)
	}
	return r
}

func (s *sandbox) run(format string, args ...any) result {
	s.Helper()
	return s.expect("0", format, args...)
}

func (s *sandbox) waitUntil(what string, holds func() bool) {
	s.Helper()
	for deadline := time.Now().Add(time.Minute); !holds(); time.Sleep(10 * time.Millisecond) {
		if time.Now().After(deadline) {
			s.Fatalf("gave up waiting until %s", what)
		}
	}
}

// pidIn waits for a process to write its id to a file.
func (s *sandbox) pidIn(file string) (pid int) {
	s.Helper()
	s.waitUntil(file+" is written", func() bool {
		_, err := fmt.Sscan(s.read(file), &pid)
		return err == nil && strings.HasSuffix(s.read(file), "\n")
	})
	return pid
}

func (s *sandbox) contains(text string, parts ...string) {
	s.Helper()
	for _, part := range parts {
		if !strings.Contains(text, part) {
			s.Errorf("want %q in:\n%s", part, text)
		}
	}
}

// equal compares values as their JSON, so that a pointer equals what it points to, and all integers are alike.
func (s *sandbox) equal(what string, got, want any) {
	s.Helper()
	if difference := cmp.Diff(s.asJSON(want), s.asJSON(got)); difference != "" {
		s.Errorf("%s differs (-want +got):\n%s", what, difference)
	}
}

func (s *sandbox) asJSON(value any) (plain any) {
	s.Helper()
	text, err := json.Marshal(value)
	s.check(err)
	decoder := json.NewDecoder(bytes.NewReader(text))
	decoder.UseNumber() // a float64 would round nanoseconds
	s.check(decoder.Decode(&plain))
	return plain
}

func source(name string) string { return filepath.Join(need.Checkout(), "test", "testdata", name) }

var compiled sync.Map

// compile builds a file of testdata, once for all tests, and returns the output's path.
func (s *sandbox) compile(compiler, file string, flags ...string) string {
	s.Helper()
	need.Commands(s, compiler)
	key := strings.Join(slices.Concat([]string{compiler, "-O1", "-Wall", "-Werror", source(file)}, flags), " ")
	if path, done := compiled.Load(key); done {
		return path.(string)
	}
	dir, err := os.MkdirTemp(workDir, "c")
	s.check(err)
	s.check(os.Chmod(dir, 0o755))
	path := filepath.Join(dir, strings.TrimSuffix(file, filepath.Ext(file)))
	if slices.Contains(flags, "-shared") {
		path = filepath.Join(dir, "lib"+filepath.Base(path)+".so")
	}
	s.run("env OMPI_CC=gcc %s -o %s", key, path)
	compiled.Store(key, path)
	return path
}

// An mpi is one of the installed MPI libraries.
type mpi struct{ name, run, cc, fc string }

var (
	openMPI = mpi{"openmpi", "mpirun.openmpi", "mpicc.openmpi", "mpif90.openmpi"}
	mpich   = mpi{"mpich", "mpirun.mpich", "mpicc.mpich", "mpif90.mpich"}
)

func (s *sandbox) needMPI(m mpi) {
	s.Helper()
	needLoopbackOnly(s.T)
	need.Commands(s, m.run)
}

func (s *sandbox) mpiProgram(m mpi, file string, flags ...string) string {
	s.Helper()
	s.needMPI(m)
	// gcc takes MPICH's MPI_STATUSES_IGNORE for an array that is too short.
	return s.compile(m.cc, file, append(flags, "-pthread", "-Wno-stringop-overflow")...)
}

func withEachMPI(t *testing.T, test func(s *sandbox, m mpi)) {
	for _, m := range []mpi{openMPI, mpich} {
		t.Run(m.name, func(t *testing.T) { test(newSandbox(t), m) })
	}
}

func (s *sandbox) report(arguments string) reported {
	s.Helper()
	r := reported{sandbox: s, text: s.run("rankprof report %s --all", arguments).stdout}
	s.check(json.Unmarshal([]byte(s.run("rankprof report %s --format json", arguments).stdout), &r.Report))
	return r
}

type reported struct {
	report.Report
	sandbox *sandbox
	text    string
}
