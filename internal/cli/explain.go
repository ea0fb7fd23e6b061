package cli

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"time"

	"github.com/spf13/cobra"

	"github.com/rankprof/rankprof/internal/base/words"
	"github.com/rankprof/rankprof/internal/finding"
	"github.com/rankprof/rankprof/internal/present/render"
	"github.com/rankprof/rankprof/internal/site/explain"
)

func explainCommand() *cobra.Command {
	var format string
	command := &cobra.Command{
		Use:     "explain [LOG|-]",
		Short:   "Name the root cause in the output of a failed job or build",
		Long:    "Read the output of a job or a build, and give the root cause first. Exits 1 if it shows a failure.",
		Example: "  rankprof explain slurm-1234.out\n  pip install horovod 2>&1 | rankprof explain",
		RunE: func(command *cobra.Command, args []string) error {
			if err := checkChoice(command, "format", format, "text", "json"); err != nil {
				return err
			}
			if len(args) > 1 || len(args) == 0 && isTerminal(os.Stdin) {
				return usageError(command, "name one log, or pipe one in")
			}
			return explainLog(append(args, "-")[0], format)
		},
	}
	command.Flags().StringVar(&format, "format", "text", "`FORMAT`: text or json")
	return command
}

// openLog waits only a moment for a FIFO's writer. Once there is one, it may take as long as it likes.
func openLog(path string) (*os.File, error) {
	const patience = 2 * time.Second
	if path == "-" {
		return os.Stdin, nil
	}
	if info, err := os.Stat(path); err != nil || info.Mode()&fs.ModeNamedPipe == 0 {
		return os.Open(path)
	}
	var log *os.File
	opened := make(chan error, 1)
	go func() {
		var err error
		log, err = os.Open(path)
		opened <- err
	}()
	select {
	case err := <-opened:
		return log, err
	case <-time.After(patience):
		return nil, fmt.Errorf("it is a FIFO that nothing writes to; to wait for a writer, use `rankprof explain <%s`",
			words.Command(path))
	}
}

func readLog(path string) (*explain.Result, error) {
	log, err := openLog(path)
	if err != nil {
		return nil, err
	}
	defer func() { _ = log.Close() }()
	info, err := log.Stat()
	if err != nil {
		return nil, err
	}
	// Any other device would never end.
	if null, _ := os.Stat(os.DevNull); info.Mode()&fs.ModeDevice != 0 && !os.SameFile(info, null) {
		return nil, errors.New("it is a device; name the job's or the build's output, or pipe it in")
	}
	return explain.Read(log)
}

func explainLog(path, format string) error {
	result, err := readLog(path)
	if pathErr, is := errors.AsType[*fs.PathError](err); is {
		err = fmt.Errorf("%w; name the job's or the build's output", pathErr.Err)
	}
	if err != nil {
		return fmt.Errorf("cannot explain %s: %w", path, err)
	}
	if path == "-" && !finding.HasError(result.Findings) {
		fmt.Fprintln(os.Stderr,
			"rankprof: errors usually go to stderr, which a pipe leaves out; use `COMMAND 2>&1 | rankprof explain`")
	}
	switch {
	case format == "json":
		err = render.JSON(os.Stdout, result)
	case len(result.Findings) == 0:
		_, err = fmt.Printf("No failure found in %s.\n", words.Count(result.Lines, "line"))
	default:
		err = render.Findings(os.Stdout, result.Findings, wantsColour(os.Stdout))
	}
	if err != nil {
		return err
	}
	return statusOf(result.Findings)
}
