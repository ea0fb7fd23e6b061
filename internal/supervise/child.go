// Package supervise runs one process as if rankprof were not there, and records it if it is a rank.
package supervise

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"runtime"
	"strings"
	"syscall"
	"time"

	"golang.org/x/sys/unix"

	"github.com/rankprof/rankprof/internal/model"
	"github.com/rankprof/rankprof/internal/telemetry"
)

// Command is a process to start.
type Command struct {
	Args []string
	Env  []string
	// Path is the file to run. If empty, it is found from Args[0] as a shell would.
	Path string
	// Launcher is the launcher that started this supervisor, if any.
	Launcher string
	// Input, if set, gives the process a stdin that can be given again.
	Input *Input
}

// Ending is how a process ended, or why it never started.
type Ending struct {
	model.Exit
	signal  syscall.Signal
	usage   syscall.Rusage
	traffic telemetry.Traffic
	witness *witness
}

// Child is a running process. Signals meant for it reach it exactly once.
type Child struct {
	pid   int
	relay *relay
}

// Start starts the command with this process's descriptors, limits and affinity, and with
// the signal settings that this process inherited. If it cannot, it returns the Ending.
func Start(command Command) (*Child, Ending) {
	// The kernel kills the child when the thread that made it ends, so that thread must last.
	runtime.LockOSThread()
	relay := catchSignals(command.Launcher)
	stdin := command.Input.open()
	defer stdin.started()
	var pid int
	err := withInheritedSignals(func() error {
		return command.tryEach(func(path string, args []string) (err error) {
			pid, err = syscall.ForkExec(path, args, &syscall.ProcAttr{
				Env: command.Env, Files: []uintptr{stdin.descriptor(), 1, 2}, Sys: &syscall.SysProcAttr{Pdeathsig: syscall.SIGKILL},
			})
			return err
		})
	})
	if err != nil {
		return nil, command.notStarted(err)
	}
	relay.forwardTo(pid, stdin.descriptors())
	return &Child{pid: pid, relay: relay}, Ending{}
}

// Exec replaces this process with the command. It returns only if that fails.
func Exec(command Command) Ending {
	runtime.LockOSThread()
	return command.notStarted(withInheritedSignals(func() error {
		return command.tryEach(func(path string, args []string) error { return syscall.Exec(path, args, command.Env) })
	}))
}

// tryEach follows execvp(3): it tries each folder of PATH, and hands a script without #! to sh.
func (c Command) tryEach(start func(path string, args []string) error) error {
	var failure error = syscall.ENOENT
	for _, path := range c.candidates() {
		_, err := os.Stat(path)
		if err == nil {
			err = start(path, c.Args)
		}
		if errors.Is(err, syscall.ENOEXEC) && isText(path) {
			err = start("/bin/sh", append([]string{"/bin/sh", path}, c.Args[1:]...))
		}
		switch {
		case errors.Is(err, fs.ErrNotExist), errors.Is(err, syscall.ENOTDIR):
		case errors.Is(err, fs.ErrPermission):
			if _, statErr := os.Stat(path); statErr == nil || path == c.Args[0] {
				failure = syscall.EACCES
			}
		default:
			return err
		}
	}
	return failure
}

func (c Command) candidates() []string {
	name := c.Args[0]
	switch {
	case c.Path != "":
		return []string{c.Path}
	case name == "" || strings.Contains(name, "/"):
		return []string{name}
	}
	search, isSet := os.LookupEnv("PATH")
	if !isSet {
		search = "/usr/local/bin:/bin:/usr/bin"
	}
	folders := strings.Split(search, ":")
	if c.Launcher != "" {
		folders = append(folders, ".") // as mpirun and srun do
	}
	paths := make([]string, len(folders))
	for i, folder := range folders {
		if folder == "" {
			folder = "."
		}
		paths[i] = strings.TrimSuffix(folder, "/") + string(filepath.Separator) + name
	}
	return paths
}

func isText(path string) bool {
	file, err := os.Open(path)
	if err != nil {
		return false
	}
	defer func() { _ = file.Close() }()
	start := make([]byte, 80)
	n, _ := file.Read(start)
	return !strings.Contains(string(start[:n]), "\x00")
}

// notStarted gives the statuses that a shell gives.
func (c Command) notStarted(err error) Ending {
	exit := model.Exit{Code: 126, UnixNS: time.Now().UnixNano(), StartError: fmt.Sprintf("cannot start %s: %v", c.Args[0], err)}
	if errors.Is(err, fs.ErrNotExist) {
		exit.Code = 127
		exit.StartError = fmt.Sprintf("cannot start %s: it, or its interpreter, was not found", c.Args[0])
	}
	Warn("%s", exit.StartError)
	return Ending{Exit: exit}
}

// Wait waits for the child to end.
func (c *Child) Wait() Ending {
	// The child stays a zombie until forwarding has stopped, so that its id cannot be reused meanwhile.
	for !c.hasEnded() {
		time.Sleep(time.Millisecond)
	}
	ending := Ending{Exit: model.Exit{UnixNS: time.Now().UnixNano()}, witness: c.relay.witness}
	c.relay.stopForwarding()
	var status syscall.WaitStatus
	ending.traffic = telemetry.TrafficDuring(func() {
		for {
			if _, err := syscall.Wait4(c.pid, &status, 0, &ending.usage); !errors.Is(err, syscall.EINTR) {
				return
			}
		}
	})
	if status.Signaled() {
		ending.signal, ending.Signal = status.Signal(), signalName(status.Signal())
	} else {
		ending.Code = status.ExitStatus()
	}
	if ending.Failed() {
		ending.Stopped = c.relay.stopSignal()
	}
	return ending
}

// hasEnded blocks until it has, or until the sampler has stopped it with ptrace, which Linux reports to any wait.
func (c *Child) hasEnded() bool {
	const exited, dumped = 1, 3 // CLD_EXITED, CLD_KILLED and CLD_DUMPED
	var info unix.Siginfo
	if err := unix.Waitid(unix.P_PID, c.pid, &info, unix.WEXITED|unix.WNOWAIT, nil); err != nil {
		return !errors.Is(err, unix.EINTR)
	}
	return info.Code >= exited && info.Code <= dumped
}

// Dismiss frees what Reproduce would, for an ending that another process follows.
func (e Ending) Dismiss() { e.witness.dismiss() }

// Reproduce ends this process in the same way.
func (e Ending) Reproduce() {
	e.witness.dismiss()
	if e.signal == 0 {
		os.Exit(e.Code)
	}
	dieOf(e.signal)
	// The first process of a container cannot be killed from within.
	os.Exit(128 + int(e.signal))
}

// Warn prints a line on stderr. One write keeps the lines of different ranks apart.
func Warn(format string, args ...any) {
	_, _ = os.Stderr.WriteString("rankprof: " + fmt.Sprintf(format, args...) + "\n")
}
