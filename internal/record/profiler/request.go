// Package profiler chooses the GPU profiler for a program, and knows each profiler's command line and hazards.
package profiler

import (
	"cmp"
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/rankprof/rankprof/internal/model"
	"github.com/rankprof/rankprof/internal/system/rocm"
)

// The values of --with.
const (
	Auto      = "auto"
	None      = "none"
	Rocprofv3 = rocm.Rocprofv3
	Rocprofv2 = rocm.Rocprofv2
	Rocprof   = rocm.Rocprof
	Systems   = rocm.Systems
	Compute   = rocm.Compute
	Torch     = "torch"
)

// Names lists them.
func Names() []string {
	return []string{Auto, None, Rocprofv3, Rocprofv2, Rocprof, Systems, Compute, Torch}
}

// CurrentName returns the value of --with for any of the names under which a tool has been known.
func CurrentName(name string) string {
	if p := rocm.ProfilerNamed(name); p != nil {
		return p.Tool
	}
	return name
}

// DefaultSteps are those that PyTorch's profiler records unless others are asked for.
const DefaultSteps = "5-10"

// Request is what the ranks of one launch are to record of their GPUs. The zero value leaves all to rankprof.
type Request struct {
	With    string // "" for Auto
	Ranks   string
	Kernel  string
	Steps   string
	Seconds string
	// ToolArgs go to the profiler as they are.
	ToolArgs []string
	// Passes each hold counters' names, separated by spaces. Several are dealt out to the chosen ranks.
	Passes []string
	// Filters are the lines of the user's own counter file that name no counters.
	Filters []string
	// GPU is the processor that the passes were planned for; "" if they are the user's own.
	GPU string
}

// IsAuto reports whether the choice of tool is rankprof's.
func (r Request) IsAuto() bool { return r.With == "" || r.With == Auto }

// Insists reports whether it is an error if no profiler can be had.
func (r Request) Insists() bool { return len(r.Passes) > 0 || !r.IsAuto() && r.With != None }

// isUnasked reports whether a profiler would run although the user has named neither one nor counters.
func (r Request) isUnasked() bool { return r.IsAuto() && !r.wantsCounters() }

func (r Request) wantsCounters() bool { return len(r.Passes) > 0 || r.NamesCounters() }

// IsDefault reports whether the user asked for nothing.
func (r Request) IsDefault() bool {
	return r.With+r.Ranks+r.Kernel+r.Steps+r.Seconds == "" && len(r.ToolArgs)+len(r.Passes) == 0
}

func (r Request) ranks() model.RankSet {
	set, _ := model.ParseRankSet(cmp.Or(r.Ranks, "all")) // Check has seen it
	return set
}

// Chosen counts the ranks below a limit that are to be profiled.
func (r Request) Chosen(below int) (count int) {
	set := r.ranks()
	for rank := range below {
		if set.Has(rank) {
			count++
		}
	}
	return count
}

// Limit returns a number above all chosen ranks, if they are named.
func (r Request) Limit() (limit int, named bool) {
	const plausible = 1 << 22
	for _, word := range strings.FieldsFunc(r.Ranks, func(c rune) bool { return c < '0' || c > '9' }) {
		rank, _ := strconv.Atoi(word)
		limit = max(limit, min(rank, plausible)+1)
	}
	return limit, limit > 0
}

// Has reports whether a rank is to be profiled.
func (r Request) Has(rank int) bool { return r.With != None && r.ranks().Has(rank) }

// CountersOf returns the counters that a chosen rank collects.
func (r Request) CountersOf(rank int) []string {
	if len(r.Passes) == 0 {
		return nil
	}
	return strings.Fields(r.Passes[r.Chosen(rank)%len(r.Passes)])
}

// Check finds what is wrong with the flags themselves.
func (r Request) Check() error {
	if _, err := model.ParseRankSet(cmp.Or(r.Ranks, "all")); err != nil {
		return fmt.Errorf("--ranks: %w", err)
	}
	if _, err := regexp.Compile(r.Kernel); err != nil {
		return fmt.Errorf("--kernel is no regular expression: %w", err)
	}
	if _, _, ok := parseSteps(r.Steps); !ok {
		return fmt.Errorf("--steps %q is neither a step nor a rising range; write it as 5-10, counting from 1", r.Steps)
	}
	if _, _, ok := parseSeconds(r.Seconds); !ok && r.Seconds != "" {
		return fmt.Errorf("--seconds %q is not a rising range; write it as 30-35", r.Seconds)
	}
	switch takesSteps := r.IsAuto() || r.With == Torch; {
	case r.Steps != "" && r.Seconds != "":
		return fmt.Errorf("--steps and --seconds each say when to record; give one of them")
	case r.Steps != "" && !takesSteps:
		return fmt.Errorf("--steps is for --with torch, not for --with %s", r.With)
	case r.Seconds != "" && !takesSteps && r.With != Rocprofv3:
		return fmt.Errorf("--seconds is for --with torch and --with rocprofv3, not for --with %s", r.With)
	case r.With == None && len(r.ToolArgs) > 0:
		return fmt.Errorf("--with none starts no profiler that could take --tool-arg")
	}
	return nil
}

func parseSteps(text string) (first, last int, ok bool) {
	from, to, isSpan := strings.Cut(cmp.Or(text, DefaultSteps), "-")
	if !isSpan {
		to = from
	}
	first, errFirst := strconv.Atoi(from)
	last, errLast := strconv.Atoi(to)
	return first, last, errFirst == nil && errLast == nil && 1 <= first && first <= last
}

func parseSeconds(text string) (start, end float64, ok bool) {
	const year = 365 * 24 * 3600
	from, to, _ := strings.Cut(text, "-")
	start, errStart := strconv.ParseFloat(from, 64)
	end, errEnd := strconv.ParseFloat(to, 64)
	return start, end, errStart == nil && errEnd == nil && 0 <= start && start < end && end < year
}

// SplitToolArgs lets one --tool-arg hold an option with its values, as in "-i pmc.txt".
func SplitToolArgs(given []string) (args []string) {
	for _, arg := range given {
		if words := strings.Fields(arg); len(words) > 1 && arg[0] == '-' && !strings.Contains(words[0], "=") {
			args = append(args, words...)
		} else {
			args = append(args, arg)
		}
	}
	return args
}

// takeOption removes each use of an option from args, and returns the values of each.
func takeOption(args []string, names ...string) (rest []string, uses [][]string) {
	taking := false
	for _, arg := range args {
		name, value, hasValue := strings.Cut(arg, "=")
		switch {
		case slices.Contains(names, name):
			uses = append(uses, nil)
			taking = !hasValue
			if hasValue {
				uses[len(uses)-1] = []string{value}
			}
		case taking && !strings.HasPrefix(arg, "-"):
			uses[len(uses)-1] = append(uses[len(uses)-1], arg)
		default:
			rest = append(rest, arg)
			taking = false
		}
	}
	return rest, uses
}

func hasOption(args []string, names ...string) bool {
	_, uses := takeOption(args, names...)
	return len(uses) > 0
}
