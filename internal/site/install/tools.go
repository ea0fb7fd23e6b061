package install

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/rankprof/rankprof/internal/system/rocm"
	"github.com/rankprof/rankprof/internal/system/toolstore"
)

// A product is one generation of a tool. Its name is also its package's.
type product struct {
	tool, name string
	since      rocm.Version
	// commands are patterns below a root. The first that matches is the main command.
	commands []string
	// libraries are those without which it cannot profile. It opens them at run time, so no command names them.
	libraries []string
	// undeclared are the packages that it needs, though it does not say so.
	undeclared []string
}

func release(major, minor int) rocm.Version { return rocm.Version{Major: major, Minor: minor} }

// products has each tool's newest generation first.
var products = []product{
	{
		toolstore.Rocprofv3, "rocprofiler-sdk", release(6, 2), []string{"bin/rocprofv3", "bin/rocprofv3-*", "bin/rocpd*"},
		[]string{"librocprofiler-sdk.so*", "librocprofiler-sdk-roctx.so*", "rocprofiler-sdk/librocprofiler-sdk-tool.so*"},
		[]string{"hsa-amd-aqlprofile"},
	},
	{
		toolstore.Systems, "rocprofiler-systems", release(6, 3), []string{"bin/rocprof-sys-run", "bin/rocprof-sys*"},
		[]string{"librocprof-sys.so*", "librocprof-sys-dl.so*"}, nil,
	},
	{
		toolstore.Systems, "omnitrace", rocm.Version{}, []string{
			"bin/omnitrace-run", "bin/omnitrace-sample", "bin/omnitrace*",
		},
		[]string{"libomnitrace.so*", "libomnitrace-dl.so*"}, nil,
	},
	{
		toolstore.Compute, "rocprofiler-compute", release(6, 3), []string{"bin/rocprof-compute", "src/rocprof-compute"},
		nil, []string{"hsa-amd-aqlprofile"},
	},
	{
		toolstore.Compute, "omniperf", rocm.Version{}, []string{"bin/omniperf", "src/omniperf"}, nil,
		[]string{"hsa-amd-aqlprofile"},
	},
}

// productFor returns the generation that a ROCm has, or nil.
func productFor(tool string, version rocm.Version) *product {
	for n, p := range products {
		if p.tool == tool && version.Compare(p.since) >= 0 {
			return &products[n]
		}
	}
	return nil
}

// productIn returns the generation whose commands are in a root, or nil.
func productIn(root, tool string) *product {
	for n, p := range products {
		if p.tool == tool && len(p.commandsIn(root)) > 0 {
			return &products[n]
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

func (p *product) commandsIn(root string) []string {
	return slices.DeleteFunc(below(root, p.commands...), func(path string) bool { return !isCommand(path) })
}

// A request is a tool, and the name by which it was asked for.
type request struct{ tool, name string }

var commandNames = map[string]string{"rocprof-sys": "rocprofiler-systems", "rocprof-compute": "rocprofiler-compute"}

func requestsFor(names []string) (requests []request, err error) {
	for _, typed := range strings.FieldsFunc(strings.Join(names, ","), func(r rune) bool { return r == ',' }) {
		name := strings.ToLower(typed)
		if longer, found := commandNames[name]; found {
			name = longer
		}
		n := slices.IndexFunc(products, func(p product) bool { return p.tool == name || p.name == name })
		if n < 0 {
			return nil, fmt.Errorf("%q is no tool; name rocprofv3, systems (or omnitrace) or compute (or omniperf)", typed)
		}
		if !slices.ContainsFunc(requests, func(r request) bool { return r.tool == products[n].tool }) {
			requests = append(requests, request{products[n].tool, name})
		}
	}
	return requests, nil
}
