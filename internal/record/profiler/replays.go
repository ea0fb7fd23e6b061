package profiler

import (
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"github.com/rankprof/rankprof/internal/base/words"
)

// ErrReplays says that the tool would run the program several times by itself.
var ErrReplays = errors.New("the profiler would run the program again inside each rank, which breaks MPI")

// TakePasses moves the counters that ToolArgs name to Passes, so that rankprof repeats the job in the tool's stead.
// It fails with ErrReplays, and changes nothing, for passes that cannot be taken over.
func (r *Request) TakePasses() error {
	if r.With == Systems || r.With == Compute || r.With == Torch {
		return nil
	}
	rest, lists := takeOption(r.ToolArgs, "--pmc")
	withoutInput, inputs := takeOption(rest, "-i", "--input")
	var passes, filters []string
	for _, list := range lists {
		passes = append(passes, counterList(strings.Join(list, " ")))
	}
	for _, input := range inputs {
		if len(input) != 1 {
			return errors.New("--tool-arg -i takes one file, as in --tool-arg '-i pmc.txt'")
		}
		found, others, err := readCounterFile(input[0])
		if err != nil {
			return err
		}
		if len(found) > 0 {
			passes = append(passes, found...)
			filters = others
			rest = withoutInput
		}
	}
	if slices.Contains(passes, "") {
		return errors.New("--tool-arg asks for a pass without counters; name them after --pmc, or on each `pmc:` line")
	}
	r.ToolArgs = rest
	r.Passes = passes
	r.Filters = filters
	return nil
}

// NamesCounters reports whether ToolArgs choose counters.
func (r Request) NamesCounters() bool { return hasOption(r.ToolArgs, "--pmc", "-i", "--input") }

func counterList(text string) string {
	return strings.Join(strings.Fields(strings.ReplaceAll(text, ",", " ")), " ")
}

// readCounterFile returns no passes for a file that the tool can run in one go as it is.
func readCounterFile(path string) (passes, filters []string, err error) {
	if info, err := os.Stat(path); err != nil || !info.Mode().IsRegular() {
		return nil, nil, fmt.Errorf("--tool-arg names %s, which is no file; every rank must be able to read it", path)
	}
	data, err := os.ReadFile(path)
	if err != nil {
		return nil, nil, fmt.Errorf("--tool-arg: %w", err)
	}
	text := strings.NewReplacer("\uFEFF", "", "\r\n", "\n", "\r", "\n").Replace(string(data))
	switch filepath.Ext(path) {
	case ".json":
		passes, err = readJobs(path, text)
		return passes, nil, err
	case ".yaml", ".yml":
		if jobs := yamlJobs(text); jobs > 1 {
			return nil, nil, tooManyJobs(path, jobs)
		}
		return nil, nil, nil
	case ".xml":
		return nil, nil, nil
	}
	for line := range strings.Lines(text) {
		line, _, _ = strings.Cut(line, "#")
		switch key, value, _ := strings.Cut(line, ":"); strings.TrimSpace(key) {
		case "":
		case "pmc":
			passes = append(passes, counterList(value))
		case "range", "gpu", "kernel":
			filters = append(filters, strings.TrimSpace(line))
		case "hip", "hsa": // rocprof makes a run of each such line
			if strings.Count(text, ":") > 1 {
				return nil, nil, fmt.Errorf("%s mixes lists of calls with other lines: %w. Keep only its pmc: lines", path,
					ErrReplays)
			}
		default:
			return nil, nil, fmt.Errorf("%s has the line %q; write one line a pass, such as `pmc: SQ_WAVES GRBM_COUNT`", path,
				words.Printable(strings.TrimSpace(line)))
		}
	}
	return passes, filters, nil
}

func readJobs(path, text string) (passes []string, err error) {
	var file struct{ Jobs, Metrics []map[string]json.RawMessage }
	if err := json.Unmarshal([]byte(text), &file); err != nil {
		return nil, fmt.Errorf("%s is not the JSON that rocprofv3 takes: %w", path, err)
	}
	jobs := append(file.Jobs, file.Metrics...)
	for _, job := range jobs {
		var counters []string
		if json.Unmarshal(job["pmc"], &counters) == nil && len(job) == 1 {
			passes = append(passes, counterList(strings.Join(counters, " ")))
		}
	}
	switch {
	case len(passes) == len(jobs):
		return passes, nil
	case len(jobs) > 1:
		return nil, tooManyJobs(path, len(jobs))
	}
	return nil, nil
}

// yamlJobs counts the outermost list's items, or else the lists of counters.
func yamlJobs(text string) int {
	lists := len(regexp.MustCompile(`(?m)^[^#\n]*\bpmc["']?\s*:`).FindAllString(text, -1))
	first := regexp.MustCompile(`(?m)^ *-\s`).FindString(text)
	if first == "" {
		return lists
	}
	return max(lists, len(regexp.MustCompile(`(?m)^`+first[:len(first)-1]+`\s`).FindAllString(text, -1)))
}

func tooManyJobs(path string, jobs int) error {
	return fmt.Errorf(
		"%s holds %d jobs: %w.\nName the counters with --counters, or in a .txt file with a `pmc:` line for each pass; "+
			"rankprof then repeats the whole launch",
		path, jobs, ErrReplays)
}

// InPlaceOfCompute turns a request for rocprof-compute into one for rankprof's own passes, and returns what --counters
// would be.
func (r *Request) InPlaceOfCompute() (counters []string, err error) {
	rest, blocks := takeOption(r.ToolArgs, "-b", "--block", "--ipblocks")
	rest, kernels := takeOption(rest, "-k", "--kernel")
	rest, roofOnly := takeOption(rest, "--roof-only")
	rest, _ = takeOption(rest, "--no-roof", "-n", "--name")
	if len(rest) > 0 {
		return nil,
			fmt.Errorf("rankprof collects the counters in rocprof-compute's place here, and has nothing for its option %s.\n"+
				"Leave that out; -b, -k and --roof-only are understood", words.Command(rest[0]))
	}
	names := slices.Concat(kernels...)
	for i, name := range names {
		names[i] = regexp.QuoteMeta(name)
	}
	r.With = Auto
	r.ToolArgs = nil
	if r.Kernel == "" {
		r.Kernel = strings.Join(names, "|")
	}
	counters = slices.Concat(blocks...)
	if len(roofOnly) > 0 {
		counters = append(counters, "roofline")
	}
	return counters, nil
}
