package profiler

import (
	"context"
	"errors"
	"fmt"
	"os/exec"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/rankprof/rankprof/internal/base/environ"
	"github.com/rankprof/rankprof/internal/base/redact"
	"github.com/rankprof/rankprof/internal/base/words"
	"github.com/rankprof/rankprof/internal/record/supervisor"
	"github.com/rankprof/rankprof/internal/system/loader"
	"github.com/rankprof/rankprof/internal/system/rocm"
)

// check finds why a candidate cannot serve. If it can, it fills in its features, and returns its help.
func (t *Target) check(c *candidate, mustMatch bool) (help string, err error) {
	sameRelease := c.release.Release() == t.ROCm.Version.Release()
	switch {
	case c.own:
	case t.Wheel != "" && (c.Prefix == "" || !sameRelease):
		return "", fmt.Errorf("%s would bring a second ROCm into the process: the wheel in %s has its own, %s", c.Path,
			t.ROCm.Root, t.ROCm.Version)
	case mustMatch && !sameRelease && c.release.IsKnown() && t.ROCm.Version.IsKnown():
		return "", fmt.Errorf("%s is for ROCm %s, and %s loads %s", c.Path, c.release.Short(), t.Name, t.ROCm)
	}
	if err := t.checkLibraries(c.Tool); err != nil {
		return "", fmt.Errorf("%s cannot load: %w", c.Path, err)
	}
	if help, err = t.helpOf(c.Tool); err != nil {
		return "", fmt.Errorf("%s cannot start: %w", c.Path, err)
	}
	if c.Name == Rocprofv2 && mentions(help, "--hip-activity") && !mentions(help, "--hip-trace") {
		return "", fmt.Errorf("%s is an early release, which writes no tables", c.Path)
	}
	c.Features = slices.DeleteFunc(featuresOf(c.Name), func(feature string) bool { return !mentions(help, feature) })
	if !c.own && !sameRelease && c.release.IsKnown() && t.ROCm.Version.IsKnown() {
		c.origin += fmt.Sprintf("; it is for ROCm %s, and may not work with %s", c.release.Short(), t.ROCm)
	}
	return help, nil
}

func mentions(help, word string) bool {
	return regexp.MustCompile(`(^|[^\w-]|\[\d+m)` + regexp.QuoteMeta(word) + `($|[^\w-])`).MatchString(help)
}

func (t *Target) checkLibraries(tool Tool) error {
	var bundled []string
	if t.Wheel != "" {
		for _, pattern := range []string{"libamdhip64*.so*", "libhsa-runtime64*.so*", "libamd_comgr*.so*"} {
			bundled = append(bundled, t.system.List(t.ROCm.Root+"/lib", pattern)...)
		}
	}
	return rocm.Trial{
		Tool: tool.Name, Command: tool.Path, Root: tool.root(), Getenv: environ.Getter(tool.environ(t.env)),
		Program: t.program, Opens: bundled,
	}.Check()
}

// CheckPreloads finds what would stop a program from starting with the settings that its profiler gave.
func CheckPreloads(program string, before, after []string) error {
	added := addedEntries(environ.Get(before, "LD_PRELOAD"), environ.Get(after, "LD_PRELOAD"))
	if len(added) == 0 {
		return nil
	}
	t := &Target{env: after, system: loader.NewSystem("", environ.Getter(after))}
	process := rocm.StartAny(t.system, t.lookPath(program))
	if process == nil {
		return nil
	}
	return rocm.CheckLinks(process, slices.DeleteFunc(slices.Clone(process.Preloads), func(l *loader.Link) bool {
		return !slices.Contains(added, l.Name)
	}))
}

func (t *Target) helpOf(tool Tool) (string, error) {
	args := []string{"--help"}
	switch tool.Name {
	case Rocprof:
		args = []string{"-h"}
	case Compute:
		args = []string{"profile", "--help"}
	}
	help, err := output(tool.environ(t.env), tool.Path, args...)
	// Some end with 1 after their help, and rocprof ends with 0 if it lacks a part.
	isHelp := regexp.MustCompile(`(?im)^\W*(usage|options)\b|^\s*(\x1b\[[\d;]*m)?--?[a-z][\w-]*\b`).MatchString(help) &&
		!strings.Contains(help, "Traceback (")
	switch {
	case isHelp, err == nil && !strings.Contains(help, "Missing"):
		return help, nil
	case help == "":
		return "", err
	}
	return "", errors.New(LastWords(help))
}

// output runs a command that only prints. It has no stdin, which is the job's.
func output(env []string, path string, args ...string) (string, error) {
	const patience = time.Minute
	supervisor.Expect(patience + supervisor.Patience)
	defer supervisor.Expect(0)
	ctx, cancel := context.WithTimeout(context.Background(), patience)
	defer cancel()
	command := exec.CommandContext(ctx, path, args...)
	command.Env = env
	command.WaitDelay = time.Second
	text, err := command.CombinedOutput()
	if ctx.Err() != nil {
		return "", fmt.Errorf("`%s` gave no answer in %v", words.Command(command.Args...), patience)
	}
	return strings.TrimSpace(string(text)), err
}

// LastWords picks from a tool's output the line that most likely says why it stopped.
func LastWords(text string) string {
	text = regexp.MustCompile(`\x1b\[[\d;]*m`).ReplaceAllString(text, "")
	lines := strings.Split(strings.TrimSpace(text), "\n")
	line := lines[len(lines)-1]
	complaint := regexp.MustCompile(`(?i)error\b|fatal|wrong|missing|not found`)
	for _, candidate := range slices.Backward(lines) {
		if complaint.MatchString(candidate) {
			line = candidate
			break
		}
	}
	const enough = 300
	line = redact.Text(strings.TrimRight(strings.TrimSpace(line), "."))
	return words.Printable(line[:min(len(line), enough)])
}

// checkToolArgs refuses what would move the output, and what the tool's own parser would refuse after the wait in a
// queue.
func checkToolArgs(tool Tool, args []string, help string) error {
	for _, option := range outputOptions(tool) {
		if hasOption(args, option) {
			return fmt.Errorf(
				"--tool-arg %s would move %s's files out of each rank's folder; name the run folder with rankprof's -o", option,
				tool.Label())
		}
	}
	if slices.Contains(args, "--") {
		return errors.New("--tool-arg takes the profiler's options only; rankprof adds the -- and the program")
	}
	// The system tracers take any setting as an option, and list only some.
	if tool.Name == Systems || !mentions(help, "-h") && !mentions(help, "--help") {
		return nil
	}
	for _, arg := range args {
		if name, _, _ := strings.Cut(arg, "="); strings.HasPrefix(name, "--") && !strings.Contains(help, name) {
			return fmt.Errorf("%s has no option %s; `%s --help` lists those of this release", tool.Label(),
				words.Printable(name), tool.Path)
		}
	}
	return nil
}
