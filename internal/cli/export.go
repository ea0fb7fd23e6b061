package cli

import (
	"fmt"
	"io"
	"maps"
	"os"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/rankprof/rankprof/internal/analysis/clocks"
	"github.com/rankprof/rankprof/internal/analysis/outcome"
	"github.com/rankprof/rankprof/internal/present/export"
)

// exporters write to the path that -o names.
var exporters = map[string]func(path string, source *export.Source) error{
	"perfetto": streamed(export.Perfetto),
	"pprof":    streamed(export.Pprof),
	"sqlite":   exportSQLite,
}

func streamed(write func(io.Writer, *export.Source) error) func(string, *export.Source) error {
	return func(path string, source *export.Source) error {
		return writeOutput(path, func(out io.Writer) error { return write(out, source) })
	}
}

func exportSQLite(path string, source *export.Source) error {
	if info, err := os.Stat(path); path == "-" || err == nil && !info.Mode().IsRegular() {
		return fmt.Errorf("-o %s: a database needs a plain file; name one", path)
	}
	return replaceFile(path, func(scratch string) error {
		return export.SQLite(scratch, source)
	})
}

func exportCommand() *cobra.Command {
	var options inputOptions
	var to, output string
	formats := slices.Sorted(maps.Keys(exporters))
	command := &cobra.Command{
		Use:   "export PATH... --to FORMAT -o FILE",
		Short: "Write all ranks as one Perfetto timeline, pprof profile or SQLite database",
		Long: "Write what `report` reads in a format that other programs open: perfetto for ui.perfetto.dev,\n" +
			"pprof for `go tool pprof`, and sqlite for your own queries.",
		Example: "  rankprof export RUN --to perfetto -o run.pftrace\n  rankprof export traces/ --to sqlite -o run.db",
		RunE: func(command *cobra.Command, paths []string) error {
			switch {
			case len(paths) == 0:
				return usageError(command, "name the run or recording to export")
			case to == "":
				return usageError(command, "name a format with --to: %s", strings.Join(formats, ", "))
			case output == "" || output == "-" && isTerminal(os.Stdout):
				return usageError(command, "name the file to write with -o")
			}
			if err := checkChoice(command, "to", to, formats...); err != nil {
				return err
			}
			if err := checkOutput(output, paths); err != nil {
				return err
			}
			run, choice, err := options.load(paths)
			if err != nil {
				return err
			}
			options.warnOfGaps(run, outcome.RecordingFindings(run))
			return exporters[to](output, &export.Source{
				Run: run, Ranks: choice.Ranks, Clock: clocks.Align(run.Ranks), Warn: warn,
			})
		},
	}
	command.Flags().StringVar(&to, "to", "", "`FORMAT`: "+strings.Join(formats, ", "))
	command.Flags().StringVarP(&output, "output", "o", "", "the `FILE` to write")
	options.addFlags(command)
	return command
}
