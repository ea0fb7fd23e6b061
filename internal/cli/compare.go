package cli

import (
	"fmt"
	"io"
	"math"
	"os"
	"strconv"
	"strings"

	"github.com/spf13/cobra"

	"github.com/rankprof/rankprof/internal/analysis"
	"github.com/rankprof/rankprof/internal/analysis/compare"
	"github.com/rankprof/rankprof/internal/base/words"
	"github.com/rankprof/rankprof/internal/finding"
	"github.com/rankprof/rankprof/internal/present/json"
	"github.com/rankprof/rankprof/internal/present/junit"
	"github.com/rankprof/rankprof/internal/present/text"
)

type compareOptions struct {
	inputOptions
	format, output, failAbove string
	all                       bool
}

func compareCommand() *cobra.Command {
	var options compareOptions
	command := &cobra.Command{
		Use:   "compare BASE NEW",
		Short: "Say what changed between two runs, and whether the new one is slower",
		Long: "List what differs between any two inputs that `report` reads, the largest effect first: " +
			"times, kernels, calls,\n" +
			"functions, metrics, bandwidth by size, libraries and settings. Exits 1 if NEW failed,\n" +
			"or with --fail-above if it is slower than that or lacks a part of BASE's work.",
		Example: "  rankprof compare BEFORE AFTER\n  rankprof compare rocm6/all_reduce.log rocm7/all_reduce.log " +
			"--fail-above 5% --format junit -o compare.xml",
		RunE: options.run,
	}
	flags := command.Flags()
	flags.StringVar(&options.format, "format", "text", "`FORMAT`: text, json or junit")
	flags.StringVarP(&options.output, "output", "o", "", "write to `FILE` instead of stdout")
	flags.StringVar(&options.failAbove, "fail-above", "", "exit 1 if NEW is slower by more than `PERCENT`, such as 5%")
	flags.BoolVar(&options.all, "all", false, "in text, show every change, however small")
	options.addFlags(command)
	options.addNarrowingFlags(command)
	return command
}

func parseLimit(text string) (float64, error) {
	number, hasSign := strings.CutSuffix(strings.TrimSpace(text), "%")
	percent, err := strconv.ParseFloat(strings.TrimSpace(number), 64)
	switch {
	case err != nil || percent < 0 || math.IsNaN(percent) || math.IsInf(percent, 0):
		return 0, fmt.Errorf("--fail-above %q is no percentage such as 5%%", text)
	case !hasSign && percent > 0 && percent < 1:
		return 0, fmt.Errorf("--fail-above %s could mean %[1]s%% or %.6g%%: write the one you want", number, 100*percent)
	}
	return percent, nil
}

func (o *compareOptions) check(command *cobra.Command, paths []string) (judging compare.Options, err error) {
	if len(paths) != 2 {
		return judging, usageError(command, "name two runs, BASE and NEW; for a run of several files, name their folder")
	}
	judging = compare.Options{LimitPercent: compare.DefaultLimit, Gate: command.Flags().Changed("fail-above")}
	if judging.Gate {
		if judging.LimitPercent, err = parseLimit(o.failAbove); err != nil {
			return judging, usageError(command, "%v", err)
		}
	}
	if err := checkChoice(command, "format", o.format, "text", "json", "junit"); err != nil {
		return judging, err
	}
	return judging, checkOutput(o.output, paths)
}

func (o *compareOptions) measure(path, launch string, isBase bool) (*compare.Run, error) {
	input := o.inputOptions
	input.launch = launch
	run, choice, err := input.load([]string{path})
	if err != nil {
		return nil, err
	}
	report := analysis.Report(run, choice)
	if err := checkNarrowing(report, run, choice); err != nil {
		return nil, err
	}
	// A mistyped pattern must not make a gate that always passes.
	if isBase && choice.Kernel != nil && len(report.Kernels) == 0 {
		return nil, fmt.Errorf("there is nothing to compare; `rankprof report %s` lists its kernels", words.Command(path))
	}
	run.Path = path // as typed, also for a folder of summaries
	return compare.Measure(run, report, choice), nil
}

func (o *compareOptions) result(basePath, nextPath string, judging compare.Options) (*compare.Result, error) {
	loadBase := func(launch string) (*compare.Run, error) { return o.measure(basePath, launch, true) }
	loadNext := func(launch string) (*compare.Run, error) { return o.measure(nextPath, launch, false) }
	// A user who names a part of a run means the largest launch, unless --launch names another.
	if judging.Gate && o.inputOptions == (inputOptions{ranks: "all"}) {
		return compare.EveryLaunch(loadBase, loadNext, judging)
	}
	base, err := loadBase(o.launch)
	if err != nil {
		return nil, err
	}
	next, err := loadNext(o.launch)
	if err != nil {
		return nil, err
	}
	return compare.Compare(base, next, judging), nil
}

func (o *compareOptions) run(command *cobra.Command, paths []string) error {
	judging, err := o.check(command, paths)
	if err != nil {
		return err
	}
	result, err := o.result(paths[0], paths[1], judging)
	if err != nil {
		return err
	}
	if err := writeOutput(o.output, func(out io.Writer) error { return o.write(out, result) }); err != nil {
		return err
	}
	// A CI's log should say why its step failed.
	if o.output != "" && o.output != "-" && finding.HasError(result.Findings) {
		warn(fmt.Sprintf("[%s] %s", result.Findings[0].ID, result.Findings[0].Summary))
	}
	return statusOf(result.Findings)
}

func (o *compareOptions) write(out io.Writer, result *compare.Result) error {
	switch o.format {
	case "json":
		return json.Write(out, result)
	case "junit":
		return junit.Write(out, "rankprof.compare", result.Findings)
	}
	return text.Comparison(out, result, o.all, out == os.Stdout && wantsColour(os.Stdout))
}
