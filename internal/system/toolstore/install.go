// Package toolstore keeps the profilers that `rankprof install` set up, and finds them again.
package toolstore

import (
	"path/filepath"
	"slices"
	"strings"

	"github.com/rankprof/rankprof/internal/system/rocm"
)

// Install is one tool, set up for one ROCm. All its paths are absolute.
type Install struct {
	Tool    string `json:"tool"`
	Product string `json:"product"` // such as omnitrace or rocprofiler-systems
	Version string `json:"version"` // the product's own
	// ROCm is the release that it is for.
	ROCm rocm.Version `json:"rocm"`
	OS   string       `json:"os"` // as --os takes it
	// Root is laid out like a ROCm: bin, lib, libexec, share.
	Root string `json:"root"`
	// Commands gives the path for each name, such as rocprof-sys-run. They need Environment.
	Commands    map[string]string `json:"commands"`
	Environment []Setting         `json:"environment"`
	// Packages are the files that it came from, the tool's own first. The site's own tool has none.
	Packages []Package `json:"packages"`
	Python   *Python   `json:"python"`
	// Folders are those that we made for it. Tools from one archive share one.
	Folders []string `json:"folders"`
	Prefix  string   `json:"-"`
}

// Package is a file that was fetched, as records and lock files store it.
type Package struct {
	Name    string `json:"name"`
	Version string `json:"version"`
	// Origin is a URL or an absolute folder, and Path lies below it.
	Origin       string `json:"origin"`
	Path         string `json:"path"`
	Size         *int64 `json:"size"`
	UnpackedSize *int64 `json:"unpacked_size"`
	SHA256       string `json:"sha256,omitempty"`
}

// Python is a virtual environment.
type Python struct {
	Version string `json:"version"` // such as 3.11
	// Requirements are lines for pip, each with an exact version and a hash.
	Requirements []string `json:"requirements"`
}

// How says what a Setting does to its variable.
type How string

// Prepend and Append are for lists that colons separate.
const (
	Set     How = "set"
	Default How = "default" // set, unless it has a value
	Prepend How = "prepend"
	Append  How = "append"
)

// Setting puts a path into an environment variable.
type Setting struct {
	Name string `json:"name"`
	How  How    `json:"how"`
	Path string `json:"path"`
	// InShell puts it in env.sh and the modulefile too, for what is used without a command, such as a Python module.
	InShell bool `json:"in_shell,omitempty"`
}

// Environ returns base, a list like os.Environ's, with what the commands need.
func (i Install) Environ(base []string) []string {
	environ := slices.Clone(base)
	for _, s := range i.Environment {
		var list []string
		environ = slices.DeleteFunc(environ, func(entry string) bool {
			value, named := strings.CutPrefix(entry, s.Name+"=")
			if named {
				list = filepath.SplitList(value)
			}
			return named
		})
		switch {
		case s.How == Set || len(list) == 0:
			list = []string{s.Path}
		case s.How == Default || slices.Contains(list, s.Path):
		case s.How == Prepend:
			list = slices.Insert(list, 0, s.Path)
		default:
			list = append(list, s.Path)
		}
		environ = append(environ, s.Name+"="+strings.Join(list, ":"))
	}
	return environ
}

// mapPaths returns a copy with each path changed.
func (i Install) mapPaths(change func(string) string) Install {
	commands := make(map[string]string, len(i.Commands))
	for name, path := range i.Commands {
		commands[name] = change(path)
	}
	i.Root = change(i.Root)
	i.Commands = commands
	i.Environment = slices.Clone(i.Environment)
	for n := range i.Environment {
		i.Environment[n].Path = change(i.Environment[n].Path)
	}
	i.Folders = slices.Clone(i.Folders)
	for n := range i.Folders {
		i.Folders[n] = change(i.Folders[n])
	}
	return i
}

// Module is its name for `module load`.
func (i Install) Module() string { return i.Product + "/rocm-" + i.ROCm.String() }
