package supervisor

import (
	"errors"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"testing"

	"golang.org/x/sys/unix"
	"pgregory.net/rapid"
)

func TestRequestsSurviveAnyBytesAndAnyCuts(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		var out encoder
		var stream []byte
		var want, got []string
		for _, text := range rapid.SliceOf(rapid.SliceOf(rapid.Byte())).Draw(t, "arguments") {
			want = append(want, string(text))
			stream = append(stream, out.encode(request{Kind: starting, Command: Command{Args: []string{string(text)}}})...)
		}
		var in decoder
		for part := range slices.Chunk(stream, rapid.IntRange(1, 300).Draw(t, "size")) {
			in.received = append(in.received, part...)
			for next := (request{}); in.decode(&next); next = (request{}) {
				got = append(got, next.Command.Args...)
			}
		}
		if !slices.Equal(got, want) {
			t.Fatalf("got %q, want %q", got, want)
		}
	})
}

// outcomeOf starts a command as the supervisor does, and returns its status as a shell would give it.
func outcomeOf(inherited inheritance, args ...string) int {
	runtime.LockOSThread()
	defer runtime.UnlockOSThread()
	p := &program{}
	err := Command{Args: args}.TryEach(func(path string, args []string) (err error) {
		p.pid, err = inherited.plan(path, args, os.Environ()).forkExec(nil)
		return err
	})
	switch {
	case errors.Is(err, syscall.ENOENT):
		return 127
	case err != nil:
		return 126
	}
	ending := p.reap()
	if ending.Killer != 0 {
		return 128 + int(ending.Killer)
	}
	return ending.Code
}

func TestCommandsAreFoundAsByExecvp(t *testing.T) {
	env, err := exec.LookPath("env")
	if err != nil {
		t.Fatal(err)
	}
	first := t.TempDir()
	second := t.TempDir()
	write := func(folder, name, text string, mode os.FileMode) {
		if err := os.WriteFile(filepath.Join(folder, name), []byte(text), mode); err != nil {
			t.Fatal(err)
		}
	}
	write(first, "shadowed", "#!/bin/sh\nexit 3\n", 0o600)
	write(second, "shadowed", "#!/bin/sh\nexit 4\n", 0o700)
	write(first, "forbidden", "#!/bin/sh\n", 0o600)
	write(second, "bare", "exit 5\n", 0o700)
	write(second, "orphan", "#!/no/such/interpreter\n", 0o700)
	t.Setenv("PATH", first+":"+second)
	for name, want := range map[string]int{"shadowed": 4, "forbidden": 126, "bare": 5, "orphan": 127, "absent": 127} {
		peer := exec.Command(env, name)
		_ = peer.Run()
		if got := outcomeOf(inheritance{}, name); got != want || peer.ProcessState.ExitCode() != want {
			t.Errorf("%s ends with %d, and behind env with %d; want %d", name, got, peer.ProcessState.ExitCode(), want)
		}
	}
}

func TestAProgramStartsWithWhatWasInherited(t *testing.T) {
	const killsItself = "kill -USR1 $$"
	for _, c := range []struct {
		inherited inheritance
		script    string
		want      int
	}{
		{inheritance{}, killsItself, 128 + int(unix.SIGUSR1)},
		{inheritance{ignored: bit(unix.SIGUSR1)}, killsItself, 0},
		{inheritance{}, "test -e /proc/$$/fd/0", 0},
		{inheritance{closedStreams: []int{0}}, "test -e /proc/$$/fd/0", 1},
	} {
		if got := outcomeOf(c.inherited, "/bin/sh", "-c", c.script); got != c.want {
			t.Errorf("with %+v, `%s` ends with %d, want %d", c.inherited, c.script, got, c.want)
		}
	}
}

func TestTheWitnessTellsOfEachSignalAndItsSender(t *testing.T) {
	runtime.LockOSThread()
	defer runtime.UnlockOSThread()
	w := startWitness()
	defer w.dismiss()
	if !w.isAlive() {
		t.Fatal("no witness started")
	}
	want := []syscall.Signal{unix.SIGTERM, 40, 40}
	for _, signal := range want {
		_ = unix.Kill(w.pid, signal)
	}
	var got []syscall.Signal
	w.catchUp(func(a arrival) {
		if a.sender() == os.Getpid() {
			got = append(got, a.signal())
		}
	})
	if !slices.Equal(got, want) {
		t.Errorf("got %v, want %v", got, want)
	}
}

func TestOnlyAStoppedSupervisorCountsAsStopped(t *testing.T) {
	// The state follows the name, which can look like one.
	odd := filepath.Join(t.TempDir(), "a) T (b")
	sleep, _ := exec.LookPath("sleep")
	_ = os.Symlink(sleep, odd)
	child := &exec.Cmd{Path: odd, Args: []string{"sleep", "100"}}
	if err := child.Start(); err != nil {
		t.Fatal(err)
	}
	defer func() { _ = child.Wait() }()
	defer func() { _ = child.Process.Kill() }()
	var w watch
	w.supervisorState.Path = "/proc/" + strconv.Itoa(child.Process.Pid) + "/stat"
	defer w.supervisorState.Close()
	before := w.isSupervisorStopped()
	_ = child.Process.Signal(unix.SIGSTOP)
	_, _ = unix.Wait4(child.Process.Pid, nil, unix.WUNTRACED, nil)
	if before || !w.isSupervisorStopped() {
		t.Errorf("stopped before the signal: %v, and after it: %v", before, w.isSupervisorStopped())
	}
}

func TestARecordersLastWordsBecomeOneLine(t *testing.T) {
	for lastWords, want := range map[string]string{
		"runtime: failed to create new OS thread (have 2 already)\nfatal error": "ulimit -u",
		"fatal error: runtime: out of memory\n\ngoroutine 1":                    "ran out of memory",
		"\npanic: oops\n\ngoroutine 1":                                          "failed (panic: oops)",
	} {
		got := (&recorder{lastWords: []byte(lastWords)}).causeOfDeath().Error()
		if !strings.Contains(got, want) || strings.Contains(got, "\n") {
			t.Errorf("%q gives %q, want %q in it", lastWords, got, want)
		}
	}
}
