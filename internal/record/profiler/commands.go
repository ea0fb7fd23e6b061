package profiler

import (
	"fmt"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/rankprof/rankprof/internal/base/environ"
	"github.com/rankprof/rankprof/internal/system/counters"
)

// Scratch is the subfolder of a rank's folder that is removed once its profiler has finished well.
const Scratch = ".scratch"

// Invocation is how to profile one rank.
type Invocation struct {
	// Command is the tool's line up to the program; nil if it has no command.
	Command []string
	// Settings are NAME=value pairs for the tool and the program.
	Settings []string
	// Files are to be written first, by their paths.
	Files map[string]string
	// KeepsArguments is set if the tool hands on its program's arguments without a shell.
	KeepsArguments bool
	// Kernel is the pattern to which the tool limits its counters, if it does.
	Kernel string
	// Window is the part of the run that the tool records, if not all of it.
	Window string
	// WholeWithin is how long a program may run and still lie wholly in that window.
	WholeWithin time.Duration
}

func featuresOf(name string) []string {
	switch name {
	case Rocprofv3:
		return []string{"--pmc", "--rccl-trace", "--kernel-include-regex", "rocpd", periodOption, signalsOption}
	case Compute:
		return []string{"--output-directory"}
	}
	return nil
}

func outputOptions(tool Tool) []string {
	switch tool.Name {
	case Systems:
		return []string{"-o", "--output", "--output-path"}
	case Compute:
		if tool.has("--output-directory") {
			return []string{"-p", "--path", "--output-directory"}
		}
		return []string{"-p", "--path"}
	}
	return []string{"-d", "-o", "--output-directory", "--output-file", "--output-file-name"}
}

// IsPlainPath reports whether every tool takes a path literally. Their scripts split at spaces and evaluate,
// their libraries expand % and braces, and rocprof replaces ".csv" wherever it stands.
func IsPlainPath(path string) bool {
	return !strings.Contains(path, "..") && !strings.Contains(path, ".csv") && !strings.Contains(path, ".db") &&
		!strings.ContainsFunc(path, func(r rune) bool {
			return !strings.ContainsRune("/._-+", r) && (r < '0' || r > '9') && (r < 'a' || r > 'z') && (r < 'A' || r > 'Z')
		})
}

// Invoke says how the tool records a pass of counters, or else a trace, in a folder that nothing else uses.
func (t Tool) Invoke(r Request, pass []string, folder string, env []string) Invocation {
	in := Invocation{Command: []string{t.Path}, Files: map[string]string{}}
	scratch := filepath.Join(folder, Scratch)
	add := func(args ...string) { in.Command = append(in.Command, args...) }
	// The user's own settings win where they do not move the output.
	byDefault := func(name, value string) {
		if environ.Get(env, name) == "" {
			in.Settings = append(in.Settings, name+"="+value)
		}
	}
	counterFile := func(lines ...string) string {
		in.Files[scratch+"/counters.txt"] = strings.Join(slices.Concat([]string{"pmc: " + strings.Join(pass, " ")}, lines),
			"\n") + "\n"
		return scratch + "/counters.txt"
	}
	if t.CanLimit(r) {
		in.Kernel = r.Kernel
	}
	if len(pass) > 0 && t.Name != Rocprofv3 { // that one only warns
		pass = knownOf(pass, t.Knows(r, env))
	}
	switch t.Name {
	case Torch:
		return invokeTorch(r, folder, env)
	case Rocprofv3:
		if r.GPU != "" {
			pass = counters.ForSDK(pass, r.GPU)
		}
		if t.has(signalsOption) {
			add(signalsOption)
		}
		formats := []string{"csv"}
		switch {
		case len(pass) > 0 && t.has("--pmc"):
			add(append([]string{"--pmc"}, pass...)...)
		case len(pass) > 0:
			add("-i", counterFile())
		default:
			add(t.traceOptions(r)...)
			formats = t.traceFormats(r)
			// At its usual level it prints the program's arguments into the job's output.
			byDefault("ROCPROF_LOG_LEVEL", "error")
		}
		add("--kernel-trace")
		if strings.HasPrefix(in.Kernel, "-") {
			add("--kernel-include-regex=" + in.Kernel)
		} else if in.Kernel != "" {
			add("--kernel-include-regex", in.Kernel)
		}
		if !hasOption(r.ToolArgs, "-f", "--output-format") {
			add(append([]string{"--output-format"}, formats...)...)
		}
		add(r.ToolArgs...)
		in.limitToWindow(r)
		// With a fixed name, the program's children would overwrite its files.
		add("-d", folder, "-o", "%pid%", "--")
		byDefault("ROCPROF_TMPDIR", scratch)
		in.KeepsArguments = true
	case Rocprofv2:
		if len(pass) > 0 {
			add("-i", counterFile())
		} else {
			add("--kernel-trace", "--hip-trace", "--roctx-trace")
		}
		add(slices.Concat([]string{"--plugin", "file", "-d", folder}, r.ToolArgs)...)
	case Rocprof:
		switch {
		case len(pass) == 0 && !r.NamesCounters():
			add("--hip-trace", "--roctx-trace")
		case len(pass) == 0:
		case in.Kernel != "":
			add("-i", counterFile(append(slices.Clone(r.Filters), "kernel: "+strings.Join(literals(in.Kernel), " "))...))
		default:
			add("-i", counterFile(r.Filters...))
		}
		add(slices.Concat([]string{"--timestamp", "on", "-d", scratch, "-o", folder + "/results.csv"}, r.ToolArgs)...)
	case Systems:
		prefix := "ROCPROFSYS_"
		if strings.HasPrefix(t.Label(), "omnitrace") {
			prefix = "OMNITRACE_"
			byDefault(prefix+"USE_ROCTX", "ON")
		}
		in.Settings = append(in.Settings, prefix+"OUTPUT_PATH="+folder, prefix+"TIME_OUTPUT=OFF", prefix+"USE_PID=ON")
		// Its MPI wrappers would displace the probe's, and wait for ranks that it is not in.
		byDefault(prefix+"USE_MPIP", "OFF")
		byDefault(prefix+"ENABLE_SIGNAL_HANDLER", "OFF")
		add(append(slices.Clone(r.ToolArgs), "--")...)
		in.KeepsArguments = true
	case Compute:
		add("profile")
		if !hasOption(r.ToolArgs, "-n", "--name") {
			add("-n", "rankprof")
		}
		if in.Kernel != "" {
			add(append([]string{"-k"}, literals(in.Kernel)...)...)
		}
		// It deletes the folder that it is given, so that is one which does not exist yet.
		option := "-p"
		if t.has("--output-directory") {
			option = "--output-directory"
		}
		add(slices.Concat(r.ToolArgs, []string{option, folder + "/workload", "--"})...)
		// This is what rocprofv3, which it drives, makes of signalsOption.
		byDefault("ROCPROF_SIGNAL_HANDLERS", "0")
		byDefault("ROCPROF_TMPDIR", scratch)
	}
	return in
}

// CanLimit reports whether the tool can collect counters for the requested kernels alone.
func (t Tool) CanLimit(r Request) bool {
	switch {
	case r.Kernel == "" || len(r.Passes) == 0 && t.Name != Compute:
		return false
	case t.Name == Rocprofv3:
		// C++'s regular expressions lack these parts of Go's, and their error would abort the program.
		return t.has("--kernel-include-regex") &&
			!regexp.MustCompile(`\(\?[^:]|\\[pPAzQC]|\\x\{|\{[^0-9]|\{$`).MatchString(strings.ReplaceAll(r.Kernel, `\{`, ""))
	}
	return (t.Name == Rocprof || t.Name == Compute) && literals(r.Kernel) != nil
}

// literals returns the names in a pattern such as a|b, for tools that match parts of names. For any other it returns
// nil.
func literals(pattern string) []string {
	if !regexp.MustCompile(`^\w+(\|\w+)*$`).MatchString(pattern) {
		return nil
	}
	return strings.Split(pattern, "|")
}

// Caveats says which parts of a request the tool cannot honour.
func (t Tool) Caveats(r Request) (caveats []string) {
	if t.Name == "" && len(r.ToolArgs) > 0 {
		caveats = append(caveats, "--tool-arg is not used, since no profiler is")
	}
	if t.Name != Torch && r.Steps != "" {
		caveats = append(caveats, "--steps is not used: it is for --with torch")
	}
	if t.Name != Torch && r.Seconds != "" && t.Window(r) == "" {
		caveats = append(caveats, "--seconds is not used: it is for --with torch, and for traces of rocprofv3")
	}
	if t.Name == Rocprofv3 && t.has(periodOption) && !t.has(signalsOption) {
		caveats = append(caveats, "this rocprofv3 installs signal handlers of its own, and cannot be told not to")
	}
	if t.Name != "" && r.Kernel != "" && !t.CanLimit(r) {
		what := "this pattern"
		if len(r.Passes) == 0 && t.Name != Compute {
			what = "some kernels unless it collects counters"
		}
		caveats = append(caveats,
			fmt.Sprintf("%s cannot be limited to %s, so all are recorded; `rankprof report --kernel` narrows them", t.Label(),
				what))
	}
	if t.Name != Rocprof && len(r.Filters) > 0 {
		caveats = append(caveats, "only rocprof reads the range:, gpu: and kernel: lines of a counter file")
	}
	return caveats
}
