package profiler

import (
	_ "embed"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/rankprof/rankprof/internal/words"
)

var (
	//go:embed hook/sitecustomize.py
	startUpSource string
	//go:embed hook/rankprof_torch.py
	windowSource string
	//go:embed hook/rankprof_frames.py
	framesSource string
)

// hookSettings is what rankprof_torch.py reads from hookVariable.
type hookSettings struct {
	Folder    string `json:"folder"`
	Scratch   string `json:"scratch"`
	FirstStep int    `json:"first_step"` // 0 if steps do not count
	LastStep  int    `json:"last_step"`
	// Periods are in seconds from the first use of the GPU.
	Periods [][2]float64    `json:"periods"`
	Options map[string]bool `json:"options"`
}

const hookVariable = "RANKPROF_TORCH"

func invokeTorch(r Request, folder string, env []string) Invocation {
	scratch := filepath.Join(folder, Scratch)
	// A short script has ended before a long one has loaded its model, so several periods are tried, and the busiest is kept.
	settings := hookSettings{Folder: folder, Scratch: scratch, Periods: [][2]float64{{0, 2}, {20, 22}, {120, 122}}}
	settings.Options, _ = torchOptions(r.ToolArgs)
	if start, end, given := parseSeconds(r.Seconds); given {
		settings.Periods = [][2]float64{{start, end}}
	} else {
		settings.FirstStep, settings.LastStep, _ = parseSteps(r.Steps)
	}
	text, _ := json.Marshal(settings)
	return Invocation{
		Settings: []string{hookVariable + "=" + string(text), "PYTHONPATH=" + strings.TrimSuffix(scratch+":"+getter(env)("PYTHONPATH"), ":")},
		Files: map[string]string{
			scratch + "/sitecustomize.py": startUpSource, scratch + "/rankprof_torch.py": windowSource, scratch + "/rankprof_frames.py": framesSource,
		},
	}
}

func torchOptions(args []string) (map[string]bool, error) {
	known := []string{"record_shapes", "profile_memory", "with_stack", "with_flops", "with_modules"}
	options := map[string]bool{}
	for _, arg := range args {
		name, value, _ := strings.Cut(strings.ToLower(strings.ReplaceAll(strings.TrimLeft(arg, "-"), "-", "_")), "=")
		if !slices.Contains(known, name) || !slices.Contains([]string{"", "true", "1", "false", "0"}, value) {
			return options, fmt.Errorf("PyTorch's profiler has no option %s; --tool-arg takes %s", words.Command(arg), strings.Join(known, ", "))
		}
		options[name] = value != "false" && value != "0"
	}
	return options, nil
}

func checkTorchOptions(args []string) error {
	_, err := torchOptions(args)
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
			return fmt.Errorf("python %s ignores PYTHONPATH, through which rankprof turns PyTorch's profiler on.\nLeave that option out, or use --with none", arg)
		}
	}
	if t.Torch.Name != "" || t.Unclear {
		return nil
	}
	// An editable install is found only by the interpreter itself.
	const question = "import importlib.util as u; print('has torch:', bool(u.find_spec('torch')))"
	if answer, _ := output(t.env, t.python[0], "-c", question); strings.Contains(answer, "has torch: False") {
		return errors.New(t.python[0] + " has no PyTorch.\nActivate the environment that has it, or leave the choice to --with auto")
	}
	return nil
}

// TorchOutcome says what PyTorch's profiler recorded in a rank's folder, or else why it recorded nothing.
func TorchOutcome(folder string) (window, whyNothing string) {
	type status struct {
		Window, Reason string
		Progress       int
	}
	best := status{Reason: "no Python process imported torch, or it did so with -E, -I or a PYTHONPATH of its own", Progress: -1}
	scratch := filepath.Join(folder, Scratch)
	entries, _ := os.ReadDir(scratch)
	for _, entry := range entries {
		if !strings.HasSuffix(entry.Name(), ".status") {
			continue
		}
		var s status
		if text, _ := os.ReadFile(filepath.Join(scratch, entry.Name())); json.Unmarshal(text, &s) == nil && s.Progress > best.Progress {
			best = s
		}
	}
	if best.Window != "" {
		return best.Window, ""
	}
	return "", best.Reason
}
