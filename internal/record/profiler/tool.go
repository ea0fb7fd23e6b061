package profiler

import (
	"cmp"
	"path/filepath"
	"slices"

	"github.com/rankprof/rankprof/internal/system/rocm"
	"github.com/rankprof/rankprof/internal/system/toolstore"
)

// Tool is a profiler that is ready to start. The zero Tool is none.
type Tool struct {
	Name string // its value for --with
	Path string // of its command; "" for PyTorch's
	// Prefix is where `rankprof install` set it up, if it did.
	Prefix string
	// Features are those that its --help shows, of the ones that releases differ in.
	Features []string
}

// Label names the tool as its user knows it.
func (t Tool) Label() string {
	if t.Name == Torch {
		return "PyTorch's profiler"
	}
	return filepath.Base(cmp.Or(t.Path, t.Name))
}

func (t Tool) has(feature string) bool { return slices.Contains(t.Features, feature) }

// commandsOf lists a tool's commands, the current generation's first.
func commandsOf(name string) (commands []string) {
	for _, p := range rocm.Generations(name) {
		commands = append(commands, p.Commands[0])
	}
	return commands
}

// root returns the folder above the tool's bin, below which it looks for its libraries.
func (t Tool) root() string {
	if install, found := t.install(); found {
		return install.Root
	}
	path, _ := filepath.EvalSymlinks(t.Path)
	return filepath.Dir(filepath.Dir(cmp.Or(path, t.Path)))
}

func (t Tool) install() (toolstore.Install, bool) {
	if t.Prefix != "" {
		installs, _ := toolstore.Read(t.Prefix)
		for _, install := range installs {
			if install.Commands[filepath.Base(t.Path)] == t.Path {
				return install, true
			}
		}
	}
	return toolstore.Install{}, false
}
