package install

import (
	"context"
	"fmt"
	"os"
	"os/exec"
	"slices"
	"strings"
	"syscall"
	"time"

	"github.com/rankprof/rankprof/internal/system/rocm"
)

// A python is an interpreter. Its path is "" if there is none.
type python struct{ path, version string }

// rocprof-compute needs this; RHEL 8 and SLES 15 have 3.6 as python3, and newer ones beside it.
func (p python) isRecent() bool { return rocm.ParseVersion(p.version).AtLeast(3, 8, 0) }

// askPython sees through wrappers such as pyenv's.
func askPython(ctx context.Context, name string) (python, error) {
	const question = `import sys; print("\n%d.%d %s" % (sys.version_info[0], sys.version_info[1], sys.executable))`
	output, err := runQuietly(ctx, os.Environ(), name, "-E", "-c", question)
	if err != nil {
		return python{}, err
	}
	version, path, _ := strings.Cut(lastLines(output, 1)[0], " ")
	if !versionForm().MatchString(version) || !isCommand(path) {
		return python{}, fmt.Errorf("it does not tell its version")
	}
	return python{path, version}, nil
}

func (j *job) findPython(ctx context.Context) (first python, err error) {
	if name := j.Python; name != "" {
		if j.files.IsDir(name + "/bin") {
			name += "/bin/python3"
		}
		if first, err = askPython(ctx, name); err != nil {
			err = fmt.Errorf("--python %s cannot be run: %w; name an interpreter", j.Python, err)
		}
		return first, err
	}
	names := []string{"python3", "python"}
	for minor := 14; minor >= 8; minor-- {
		names = append(names, fmt.Sprint("python3.", minor))
	}
	locked := j.lock.pythonVersion()
	if locked != "" {
		names = slices.Insert(names, 1, "python"+locked)
	}
	for _, name := range names {
		found, _ := askPython(ctx, name)
		if found.isRecent() && (locked == "" || found.version == locked) {
			return found, nil
		} else if first.path == "" {
			first = found
		}
	}
	return first, nil
}

// runQuietly returns all that a command prints. The command does not outlive us.
func runQuietly(ctx context.Context, environ []string, command ...string) (string, error) {
	process := exec.CommandContext(ctx, command[0], command[1:]...)
	process.Env = environ
	process.WaitDelay = time.Second
	process.SysProcAttr = &syscall.SysProcAttr{Pdeathsig: syscall.SIGKILL}
	output, err := process.CombinedOutput()
	return string(output), err
}

// lastLines returns at least one line, which is empty only if all are.
func lastLines(output string, count int) []string {
	lines := slices.DeleteFunc(strings.Split(strings.TrimSpace(output), "\n"), func(line string) bool {
		return strings.TrimSpace(line) == ""
	})
	if len(lines) == 0 {
		return []string{""}
	}
	return lines[max(0, len(lines)-count):]
}

func (p python) String() string {
	if p.path == "" {
		return "no Python"
	}
	return fmt.Sprintf("Python %s, %s", p.version, p.path)
}
