package cli

import (
	"fmt"
	"os"

	"github.com/spf13/cobra"

	"github.com/rankprof/rankprof/internal/job"
	"github.com/rankprof/rankprof/internal/render"
	"github.com/rankprof/rankprof/internal/words"
)

func runCommand() *cobra.Command {
	options, maxSize := job.Options{Report: printShortReport, Diagnose: printDiagnosis}, byteSize(256<<20)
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
