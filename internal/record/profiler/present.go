package profiler

import (
	"cmp"
	"path/filepath"
	"slices"
	"strings"

	"github.com/rankprof/rankprof/internal/base/environ"
	"github.com/rankprof/rankprof/internal/base/lazy"
	"github.com/rankprof/rankprof/internal/system/launch"
)

// This file finds a profiler that the user has put on the line. Two would claim the same hooks of the runtime.
// Each function returns a clause for a message, or "" if it finds none.

// profilerLibraries matches what the profilers put into a program, and not the libraries below them, which PyTorch
// links too. The hook uses it as well, so it keeps to what Go's and Python's expressions share.
const profilerLibraries = `lib(?:rocprofiler-sdk-tool|rocprofiler_tool|rocprof-tool|roctracer_tool|rpd_tracer` +
	`|(?:rocprof-sys|omnitrace)(?:-dl)?)\.so`

var (
	profilerLibrary = lazy.Regexp(profilerLibraries)
	// runTracer.sh and loadTracer.sh are rpd's commands.
	profilerName = lazy.Regexp(`^(rocprof(v2|v3|-compute|sys)?|omniperf|omnitrace|rpd|(run|load)Tracer\.sh` +
		`|(rocprof-sys|omnitrace)-(run|sample|instrument|causal|python[\d.-]*))(\.py)?$`)
)

// PreloadedProfiler looks at the variables through which profilers get into a program.
func PreloadedProfiler(env []string) string {
	for _, name := range []string{"LD_PRELOAD", "HSA_TOOLS_LIB", "ROCP_TOOL_LIBRARIES", "ROCP_TOOL_LIB"} {
		for _, entry := range listEntries(environ.Get(env, name)) {
			// The first two also load other things, such as a debugger's agent.
			isProfiler := strings.HasPrefix(name, "ROCP_") || strings.Contains(entry, "librocprofiler64.so")
			if isProfiler || profilerLibrary().MatchString(entry) {
				return name + " already loads " + filepath.Base(entry)
			}
		}
	}
	return ""
}

// profilerCommand looks at what a command starts: its program, or Python's script or module.
func profilerCommand(command []string) string {
	name := command[0]
	if launch.IsPython(name) {
		name = cmp.Or(launch.PythonScript(command))
	}
	name = filepath.Base(name)
	if profilerName().MatchString(name) {
		return "the command already runs under " + name
	}
	return ""
}

// profilerBehindWrapper looks at the first of some words that follow a wrapper such as numactl or env.
// A folder or a module may have a profiler's name too, so it must have an option, or be found and have arguments.
func (t *Target) profilerBehindWrapper(rest []string) string {
	if library := profilerLibrary().FindString(rest[0]); library != "" {
		return "the command already loads " + library
	}
	if len(rest) > 1 && (strings.HasPrefix(rest[1], "-") || t.lookPath(rest[0]) != "") {
		return profilerCommand(rest)
	}
	return ""
}

// mentioners take a command's name without running it.
const mentioners = "echo printf module ml spack which type command test [ [[ mkdir cd ls rm cp mv tar"

var (
	assignment = lazy.Regexp(`\b(\w+)\+?=("[^"\n]*"|'[^'\n]*'|\$?\([^)]*\)|` + "`[^`\n]*`" + `|[^\s;]*)`)
	variable   = lazy.Regexp(`\$(\w+)|\$\{(\w+)(?:\[[@*]\])?(?::?[-=]([^}]*))?\}`)
)

// withProfilerVariables writes out those variables of a script that may hold a profiler's name, by any of its
// assignments, by a default or by the environment.
func (t *Target) withProfilerVariables(text string) string {
	profilerIn := func(value string) string {
		for _, word := range slices.Concat(scriptCommands(value)...) {
			if profilerName().MatchString(filepath.Base(word)) {
				return word
			}
		}
		return ""
	}
	held := map[string]string{}
	expand := func(use string) string {
		parts := variable().FindStringSubmatch(use)
		name := parts[1] + parts[2]
		return cmp.Or(held[name], profilerIn(environ.Get(t.env, name)), profilerIn(parts[3]), use)
	}
	for _, parts := range assignment().FindAllStringSubmatch(text, -1) {
		value := variable().ReplaceAllStringFunc(parts[2], expand)
		held[parts[1]] = cmp.Or(held[parts[1]], profilerIn(value))
	}
	return variable().ReplaceAllStringFunc(text, expand)
}

func (t *Target) profilerInScript(text string) string {
	for _, words := range scriptCommands(t.withProfilerVariables(text)) {
		for len(words) > 0 && slices.Contains(strings.Fields("if then else elif do ! { exec time"), words[0]) {
			words = words[1:]
		}
		if len(words) == 0 || slices.Contains(strings.Fields(mentioners), words[0]) {
			continue
		}
		found := profilerCommand(words)
		for i := range words {
			found = cmp.Or(found, t.profilerBehindWrapper(words[i:]))
		}
		if found != "" {
			return found
		}
	}
	return ""
}
