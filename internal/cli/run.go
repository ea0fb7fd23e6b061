package cli

import (
	"bytes"
	"fmt"
	"os"
	"os/signal"
	"path/filepath"
	"syscall"
	"time"

	"github.com/spf13/cobra"

	"github.com/rankprof/rankprof/internal/analysis"
	"github.com/rankprof/rankprof/internal/ingest"
	"github.com/rankprof/rankprof/internal/job"
	"github.com/rankprof/rankprof/internal/render"
	"github.com/rankprof/rankprof/internal/supervise"
	"github.com/rankprof/rankprof/internal/words"
)

func runCommand() *cobra.Command {
	options, maxSize := job.Options{Report: printShortReport}, byteSize(256<<20)
	var dryRun bool
	var format string
	command := &cobra.Command{
		Use:   "run [flags] -- [LAUNCHER ...] PROGRAM [ARG ...]",
		Short: "Run a job and record every rank",
		Long: "Run a job, record every rank, and print a short report on stderr.\n" +
			"It works in front of the launcher or behind it, and ends as the command did.",
		Example: "  rankprof run -- mpirun -n 4 ./app\n" +
			"  rankprof run -o RUN -- srun -N2 torchrun --nnodes=2 train.py\n" +
			"  srun -n 512 rankprof run -o RUN -- ./app",
		DisableFlagsInUseLine: true,
		RunE: func(command *cobra.Command, args []string) error {
			if len(args) == 0 {
				return usageError(command, "nothing to run: put the job's command after --")
			}
			if err := checkChoice(command, "format", format, "text", "json"); err != nil {
				return err
			}
			options.Command, options.MaxSize = args, int64(maxSize)
			if dryRun {
				return printPlan(options, format)
			}
			ending, err := job.Run(options)
			if err == nil {
				ending.Reproduce()
			}
			return err
		},
	}
	flags := command.Flags()
	flags.SetInterspersed(false)
	flags.StringVarP(&options.Output, "output", "o", "", "new or empty `FOLDER` for the run, shared by all nodes (default rankprof-DATE-TIME)")
	flags.Var(&maxSize, "max-size", "most timeline to keep for a rank; totals stay complete beyond it")
	flags.BoolVar(&dryRun, "dry-run", false, "print the command that would be started, and stop")
	flags.StringVar(&format, "format", "text", "`FORMAT` of --dry-run: text or json")
	// For the lines that rankprof writes itself.
	flags.StringVar(&options.Join, "join", "", "")
	flags.IntVar(&options.Nested, "nested", 0, "")
	flags.StringVar(&options.Executable, "executable", "", "")
	for _, name := range []string{"join", "nested", "executable"} {
		flags.Lookup(name).Hidden = true
	}
	return command
}

func printPlan(options job.Options, format string) error {
	plan, err := job.DryRun(options)
	if err != nil {
		return err
	}
	if format == "json" {
		return render.JSON(os.Stdout, plan)
	}
	_, err = fmt.Println(words.Command(plan.Command...))
	return err
}

// reportPatience bounds how long a finished job keeps its allocation for the sake of the report.
const reportPatience = 20 * time.Second

// printShortReport cannot fail: whatever happens here, the run ends as its command did.
func printShortReport(dir string) {
	if cwd, err := os.Getwd(); err == nil {
		if relative, err := filepath.Rel(cwd, dir); err == nil && filepath.IsLocal(relative) && relative[0] != '-' {
			dir = relative
		}
	}
	interrupted := make(chan os.Signal, 1)
	signal.Notify(interrupted, syscall.SIGINT, syscall.SIGTERM)
	result := make(chan string, 1)
	go func() { result <- shortReport(dir) }()
	select {
	case text := <-result:
		_, _ = os.Stderr.WriteString(text)
	case <-interrupted:
	case <-time.After(reportPatience):
	}
	supervise.Warn("for the full report: %s", words.Command("rankprof", "report", dir))
}

func shortReport(dir string) (text string) {
	defer func() {
		if fault := recover(); fault != nil {
			text = fmt.Sprintf("rankprof: the run is recorded, but a fault in rankprof stopped the report: %v\n", fault)
		}
	}()
	run, err := ingest.Load([]string{dir}, "")
	if err != nil {
		return fmt.Sprintf("rankprof: %v\n", err)
	}
	var out bytes.Buffer
	_ = render.Text(&out, analysis.Report(run, nil), render.Style{Length: render.Short, Colour: wantsColour(os.Stderr)})
	return "\nrankprof: " + out.String() + "\n"
}
