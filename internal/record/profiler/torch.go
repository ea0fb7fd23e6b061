package profiler

import (
	"embed"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"github.com/rankprof/rankprof/internal/base/environ"
	"github.com/rankprof/rankprof/internal/base/words"
)

//go:embed hook/*.py
var hookSources embed.FS

// hookSettings is what rankprof_torch.py reads from hookVariable.
type hookSettings struct {
	Folder    string `json:"folder"`
	Scratch   string `json:"scratch"`
	FirstStep int    `json:"first_step"` // 0 if steps do not count
	LastStep  int    `json:"last_step"`
	// Periods are in seconds from the first use of the GPU.
	Periods [][2]float64 `json:"periods"`
	// Rivals matches the libraries of other profilers.
	Rivals string `json:"rivals"`
	torchOptions
}

// torchOptions are what --tool-arg sets.
type torchOptions struct {
	Switches map[string]bool `json:"options"`
	// MaxSeconds limits a window of steps.
	MaxSeconds float64 `json:"max_seconds"`
	// MaxMegabytes limits how far the process grows within any window.
	MaxMegabytes float64 `json:"max_megabytes"`
}

const hookVariable = "RANKPROF_TORCH"

func invokeTorch(r Request, folder string, env []string) Invocation {
	scratch := filepath.Join(folder, Scratch)
	// A short script has ended before a long one has loaded its model, so several periods are tried, and the busiest is
	// kept.
	settings := hookSettings{Folder: folder, Scratch: scratch, Periods: [][2]float64{{0, 2}, {20, 22}, {120, 122}}}
	settings.Rivals = profilerLibraries
	settings.torchOptions, _ = parseTorchOptions(r.ToolArgs)
	if start, end, given := parseSeconds(r.Seconds); given {
		settings.Periods = [][2]float64{{start, end}}
	} else {
		settings.FirstStep, settings.LastStep, _ = parseSteps(r.Steps)
	}
	text, _ := json.Marshal(settings)
	searchPath := strings.TrimSuffix(scratch+":"+environ.Get(env, "PYTHONPATH"), ":")
	in := Invocation{
		Settings: []string{hookVariable + "=" + string(text), "PYTHONPATH=" + searchPath},
		Files:    map[string]string{},
		// This stands if the rank is killed before the hook has said which part.
		Window: "a part of the run",
	}
	sources, _ := hookSources.ReadDir("hook")
	for _, source := range sources {
		code, _ := hookSources.ReadFile("hook/" + source.Name())
		in.Files[filepath.Join(scratch, source.Name())] = string(code)
	}
	return in
}

func parseTorchOptions(args []string) (torchOptions, error) {
	// With PyTorch 2.13, 64 MB hold some 200,000 operators. Writing them takes 3 s, 450 MB and a file of 75 MB.
	options := torchOptions{Switches: map[string]bool{}, MaxSeconds: 30, MaxMegabytes: 64}
	switches := []string{"record_shapes", "profile_memory", "with_stack", "with_flops", "with_modules"}
	limits := map[string]*float64{"max_seconds": &options.MaxSeconds, "max_megabytes": &options.MaxMegabytes}
	for _, arg := range args {
		name, value, _ := strings.Cut(strings.ToLower(strings.TrimLeft(arg, "-")), "=")
		name = strings.ReplaceAll(name, "-", "_")
		number, _ := strconv.ParseFloat(value, 64)
		switch {
		case slices.Contains(switches, name) && slices.Contains([]string{"", "true", "1", "false", "0"}, value):
			options.Switches[name] = value != "false" && value != "0"
		case limits[name] != nil && number > 0 && number < 1e9:
			*limits[name] = number
		default:
			const message = "PyTorch's profiler has no option %s; --tool-arg takes %s, max_seconds=N and max_megabytes=N"
			return options, fmt.Errorf(message, words.Command(arg), strings.Join(switches, ", "))
		}
	}
	return options, nil
}

func checkTorchOptions(args []string) error {
	_, err := parseTorchOptions(args)
	return err
}

func (t *Target) checkTorch() error {
	if t.python == nil {
		return nil // a script may start any Python
	}
	for _, arg := range t.python[1:] {
		if !strings.HasPrefix(arg, "-") || strings.Trim(arg, "-bBdEIOPqsSuv") != "" {
			break
		}
		if strings.ContainsAny(arg, "EIS") {
			return fmt.Errorf(
				"python %s ignores PYTHONPATH, through which rankprof turns PyTorch's profiler on.\n"+
					"Leave that option out, or use --with none", arg)
		}
	}
	if t.Torch.Name != "" || t.Unclear {
		return nil
	}
	// An editable install is found only by the interpreter itself.
	const question = "import importlib.util as u; print('has torch:', bool(u.find_spec('torch')))"
	if answer, _ := output(t.env, t.python[0], "-c", question); strings.Contains(answer, "has torch: False") {
		return errors.New(t.python[0] +
			" has no PyTorch.\nActivate the environment that has it, or leave the choice to --with auto")
	}
	return nil
}

// TorchOutcome says what PyTorch's profiler recorded in a rank's folder, or else why it recorded nothing.
func TorchOutcome(folder string) (window, whyNothing string) {
	type status struct {
		Window, Reason string
		Progress       int
	}
	best := status{
		Reason: "no Python process imported torch, or it did so with -E, -I or a PYTHONPATH of its own", Progress: -1,
	}
	scratch := filepath.Join(folder, Scratch)
	if fault, _ := os.ReadFile(filepath.Join(scratch, "fault")); len(fault) > 0 {
		best.Reason = string(fault)
	}
	entries, _ := os.ReadDir(scratch)
	for _, entry := range entries {
		if !strings.HasSuffix(entry.Name(), ".status") {
			continue
		}
		var s status
		if text, _ := os.ReadFile(filepath.Join(scratch, entry.Name())); json.Unmarshal(text, &s) == nil &&
			s.Progress > best.Progress {
			best = s
		}
	}
	if best.Window != "" {
		return best.Window, ""
	}
	return "", best.Reason
}
