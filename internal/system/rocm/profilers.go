package rocm

import (
	"fmt"
	"slices"
	"strings"
)

// AMD's profilers, by their names for `run --with`. `rankprof install` takes the first three.
const (
	Rocprofv3 = "rocprofv3"
	Systems   = "systems"
	Compute   = "compute"
	Rocprofv2 = "rocprofv2"
	Rocprof   = "rocprof"
)

// Profiler is one generation of one of AMD's profilers.
type Profiler struct {
	Tool string
	// Package is what `rankprof install` fetches; "" for a tool that comes only with its ROCm.
	Package string
	// Title is its name in prose, and Alias another that users type.
	Title, Alias string
	// Since is the first ROCm that has it.
	Since Version
	// Commands are those by which it is known. The first runs a program under it.
	Commands []string
	// Files are the patterns of all its commands, below its root. The first that matches is the main command.
	Files []string
	// Libraries are those that it puts into the program, below a library folder. No command names them.
	Libraries []string
	// Undeclared are the packages that it needs, though it does not say so.
	Undeclared []string
}

// Profilers has each tool's newest generation first.
var Profilers = []Profiler{
	{
		Tool: Systems, Package: "rocprofiler-systems", Title: "rocprofiler-systems", Alias: "rocprof-sys",
		Since:     Version{Major: 6, Minor: 3},
		Commands:  []string{"rocprof-sys-run", "rocprof-sys-avail"},
		Files:     []string{"bin/rocprof-sys-run", "bin/rocprof-sys*"},
		Libraries: []string{"librocprof-sys-dl.so", "librocprof-sys.so"},
	},
	{
		Tool: Systems, Package: "omnitrace", Title: "Omnitrace",
		Commands:  []string{"omnitrace-run", "omnitrace-avail", "omnitrace"},
		Files:     []string{"bin/omnitrace-run", "bin/omnitrace-sample", "bin/omnitrace*"},
		Libraries: []string{"libomnitrace-dl.so", "libomnitrace.so"},
	},
	{
		Tool: Compute, Package: "rocprofiler-compute", Title: "rocprofiler-compute", Alias: "rocprof-compute",
		Since:      Version{Major: 6, Minor: 3},
		Commands:   []string{"rocprof-compute"},
		Files:      []string{"bin/rocprof-compute", "src/rocprof-compute"},
		Undeclared: []string{"hsa-amd-aqlprofile"},
	},
	{
		Tool: Compute, Package: "omniperf", Title: "Omniperf",
		Commands:   []string{"omniperf"},
		Files:      []string{"bin/omniperf", "src/omniperf"},
		Undeclared: []string{"hsa-amd-aqlprofile"},
	},
	{
		Tool: Rocprofv3, Package: "rocprofiler-sdk", Title: "rocprofv3", Alias: "rocprofv3",
		Since:      Version{Major: 6, Minor: 2},
		Commands:   []string{"rocprofv3"},
		Files:      []string{"bin/rocprofv3", "bin/rocprofv3-*", "bin/rocpd*"},
		Libraries:  []string{"rocprofiler-sdk/librocprofiler-sdk-tool.so", "librocprofiler-sdk.so"},
		Undeclared: []string{"hsa-amd-aqlprofile"},
	},
	{
		Tool: Rocprofv2, Commands: []string{"rocprofv2"},
		Libraries: []string{"rocprofiler/librocprofiler_tool.so", "librocprofiler64.so.2"},
	},
	{
		Tool: Rocprof, Commands: []string{"rocprof"},
		Libraries: []string{"librocprofiler64.so.1", "roctracer/libroctracer_tool.so"},
	},
}

// Generations lists a tool's, the newest first.
func Generations(tool string) (generations []*Profiler) {
	for i := range Profilers {
		if Profilers[i].Tool == tool {
			generations = append(generations, &Profilers[i])
		}
	}
	return generations
}

// ProfilerNamed takes any name under which a tool has been known. For the tool's own it gives the newest generation.
func ProfilerNamed(name string) *Profiler {
	return firstProfiler(func(p Profiler) bool {
		return name != "" && (name == p.Tool || name == p.Package || name == p.Alias)
	})
}

// ProfilerIn finds the profiler that a path or a line names, among those that can be installed.
func ProfilerIn(text string) *Profiler {
	// The system tracer spells itself so in its variables and messages.
	text = strings.ReplaceAll(strings.ToLower(text), "rocprofsys", "rocprof-sys")
	has := func(name string) bool { return name != "" && strings.Contains(text, name) }
	// Messages of a former generation may announce its successor, so the former name decides.
	named := firstProfiler(func(p Profiler) bool { return has(p.Package) || has(p.Alias) })
	if named != nil {
		for _, p := range slices.Backward(Generations(named.Tool)) {
			if has(p.Package) {
				return p
			}
		}
	}
	return named
}

func firstProfiler(matches func(Profiler) bool) *Profiler {
	if i := slices.IndexFunc(Profilers, matches); i >= 0 {
		return &Profilers[i]
	}
	return nil
}

// Replacement tells how to get the profiler, or its successor, for a site's ROCm, which may be unknown.
func (p *Profiler) Replacement(site Version) string {
	command := "rankprof install " + p.Tool
	release := "the site's ROCm"
	if site.IsKnown() {
		// Packages are made for one patch level.
		command = command + " --rocm " + strings.TrimSuffix(site.String(), ".0")
		release = "ROCm " + site.Short()
	}
	newest := Generations(p.Tool)[0]
	isTooOld := site.Before(newest.Since.Major, newest.Since.Minor, 0)
	switch {
	case p.Tool == Rocprofv3 && isTooOld:
		return fmt.Sprintf("rocprofv3 begins with ROCm %s: on %s, use its own rocprof.", p.Since.Short(), release)
	case p == newest || isTooOld:
		return fmt.Sprintf("Get the build for %s: `%s`.", release, command)
	case site.IsKnown():
		return fmt.Sprintf("On %s, %s's successor is %s: `%s` gets it.", release, p.Title, newest.Title, command)
	default:
		return fmt.Sprintf("From ROCm %s on, %s's successor is %s: `%s` gets the right one.",
			newest.Since.Short(), p.Title, newest.Title, command)
	}
}
