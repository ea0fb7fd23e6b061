package supervisor

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"syscall"
)

// Command is a process to start.
type Command struct {
	Args []string
	Env  []string
	// Path is the file to run. If empty, it is found from Args[0] as a shell would.
	Path string
	// Launcher is the launcher that started this supervisor, if any.
	Launcher string
	// Repeats is set if it may be started again, and must then get the same descriptors and the same input.
	Repeats bool
	// IsSampled lets the recorder read its stacks where only a process's forebears may.
	IsSampled bool
}

// TryEach follows execvp(3): it tries each folder of PATH, and hands a script without #! to sh.
func (c Command) TryEach(start func(path string, args []string) error) error {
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
