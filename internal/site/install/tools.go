package install

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/rankprof/rankprof/internal/system/rocm"
)

func release(major, minor int) rocm.Version { return rocm.Version{Major: major, Minor: minor} }

// productFor returns the generation that a ROCm has, or nil.
func productFor(tool string, version rocm.Version) *rocm.Profiler {
	for _, p := range rocm.Generations(tool) {
		if version.Compare(p.Since) >= 0 {
			return p
		}
	}
	return nil
}

// productIn returns the generation whose commands are in a root, or nil.
func productIn(root, tool string) *rocm.Profiler {
	for _, p := range rocm.Generations(tool) {
		if len(commandsIn(p, root)) > 0 {
			return p
		}
	}
	return nil
}

// below is filepath.Glob for a root whose own name may look like a pattern.
func below(root string, patterns ...string) (paths []string) {
	literal := strings.NewReplacer(`\`, `\\`, `*`, `\*`, `?`, `\?`, `[`, `\[`).Replace(root)
	for _, pattern := range patterns {
		matches, _ := filepath.Glob(filepath.Join(literal, pattern))
		for _, path := range matches {
			if _, err := os.Stat(path); err == nil && !slices.Contains(paths, path) {
				paths = append(paths, path)
			}
		}
	}
	return paths
}

func isCommand(path string) bool {
	info, err := os.Stat(path)
	return err == nil && info.Mode().IsRegular() && info.Mode()&0o111 != 0
}

func commandsIn(p *rocm.Profiler, root string) []string {
	return slices.DeleteFunc(below(root, p.Files...), func(path string) bool { return !isCommand(path) })
}

// A request is a tool, and the name by which it was asked for.
type request struct{ tool, name string }

func requestsFor(names []string) (requests []request, err error) {
	for _, typed := range strings.FieldsFunc(strings.Join(names, ","), func(r rune) bool { return r == ',' }) {
		name := strings.ToLower(typed)
		p := rocm.ProfilerNamed(name)
		if p == nil || p.Package == "" {
			return nil, fmt.Errorf("%q is no tool; name rocprofv3, systems (or omnitrace) or compute (or omniperf)", typed)
		}
		if name == p.Alias && name != p.Tool {
			name = p.Package
		}
		if !slices.ContainsFunc(requests, func(r request) bool { return r.tool == p.Tool }) {
			requests = append(requests, request{p.Tool, name})
		}
	}
	return requests, nil
}
