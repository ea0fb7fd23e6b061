package cli

import (
	"bytes"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strings"

	"github.com/spf13/cobra"

	"github.com/rankprof/rankprof/internal/analysis"
	"github.com/rankprof/rankprof/internal/ingest"
	"github.com/rankprof/rankprof/internal/model"
	"github.com/rankprof/rankprof/internal/render"
	"github.com/rankprof/rankprof/internal/rundir"
)

type reportOptions struct {
	format, output, ranks, table, launch string
	all                                  bool
	panels                               []string
}

func reportCommand() *cobra.Command {
	var options reportOptions
	command := &cobra.Command{
		Use:     "report PATH...",
		Short:   "Say which rank and which call lose the time",
		Long:    "Report a run: findings first, then time by rank and by call.\nPATH is a run folder, a launch's subfolder, or rank logs of one run.",
		Example: "  rankprof report RUN\n  rankprof report RUN --format csv --table ranks -o ranks.csv",
		RunE:    options.run,
	}
	flags := command.Flags()
	flags.StringVar(&options.format, "format", "text", "`FORMAT`: text, json or csv")
	flags.StringVarP(&options.output, "output", "o", "", "write to `FILE` instead of stdout")
	flags.StringVar(&options.ranks, "ranks", "all", "show only the ranks in `LIST`, such as 0,4-7")
	flags.StringVar(&options.table, "table", render.CSVTables()[0], "`TABLE` for csv: "+strings.Join(render.CSVTables(), ", "))
	flags.StringVar(&options.launch, "launch", "", "`NAME` of the launch, if the run holds several (default the largest)")
	flags.BoolVar(&options.all, "all", false, "in text, show every finding, rank and call instead of one screen")
	addPanelFlag(command, &options.panels)
	return command
}

func (o *reportOptions) check(command *cobra.Command, paths []string) error {
	switch {
	case len(paths) == 0:
		return usageError(command, "name the run folder to report")
	case command.Flags().Changed("table") && o.format != "csv":
		return usageError(command, "--table needs --format csv")
	case isRecording(o.output):
		return fmt.Errorf("-o %s would overwrite part of a recording; name another file", o.output)
	}
	if err := checkPanels(command, o.panels); err != nil {
		return err
	}
	if err := checkChoice(command, "format", o.format, "text", "json", "csv"); err != nil {
		return err
	}
	return checkChoice(command, "table", o.table, render.CSVTables()...)
}

func isRecording(path string) bool {
	target, err := filepath.EvalSymlinks(path)
	if err != nil || !rundir.IsOwnFile(filepath.Base(target)) {
		return false
	}
	started, _ := rundir.Progress(filepath.Dir(target))
	var manifest rundir.Manifest
	return started > 0 || rundir.ReadJSON(filepath.Join(filepath.Dir(target), rundir.ManifestFile), &manifest) == nil && manifest.Key != ""
}

func (o *reportOptions) run(command *cobra.Command, paths []string) error {
	if err := o.check(command, paths); err != nil {
		return err
	}
	chosen, err := model.ParseRankSet(o.ranks)
	if err != nil {
		return fmt.Errorf("--ranks: %w", err)
	}
	run, err := ingest.Load(paths, o.launch)
	if err != nil {
		return err
	}
	report := analysis.Report(run, model.Choice{Ranks: chosen})
	if len(report.Ranks) == 0 && len(run.Ranks) > 0 {
		return fmt.Errorf("--ranks %s matches none of the ranks in %s, which go from %d to %d",
			o.ranks, run.Path, run.Ranks[0].Rank, run.Ranks[len(run.Ranks)-1].Rank)
	}
	if o.format != "text" {
		// Text names these in its findings; a table or a script might not.
		for _, damage := range run.Damage {
			fmt.Fprintf(os.Stderr, "rankprof: %s %s\n", damage.Path, damage.Problem)
		}
	}
	if o.output == "" || o.output == "-" {
		return o.write(os.Stdout, report, wantsColour(os.Stdout))
	}
	var text bytes.Buffer
	if err := o.write(&text, report, false); err != nil {
		return err
	}
	if err := os.WriteFile(o.output, text.Bytes(), 0o666); err != nil {
		return fmt.Errorf("cannot write the report: %w; name another file with -o", err)
	}
	return nil
}

func (o *reportOptions) write(out io.Writer, report *model.Report, colour bool) error {
	switch o.format {
	case "json":
		return render.JSON(out, report)
	case "csv":
		return render.CSV(out, report, o.table)
	}
	style := render.Style{Length: render.Screen, Colour: colour, Panels: o.panels}
	if o.all {
		style.Length = render.Everything
	}
	return render.Text(out, report, style)
}
