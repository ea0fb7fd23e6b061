package cli

import (
	"errors"
	"fmt"
	"os"
	"runtime/debug"
	"syscall"

	"github.com/spf13/cobra"

	"github.com/rankprof/rankprof/internal/base/memguard"
	"github.com/rankprof/rankprof/internal/base/progress"
	"github.com/rankprof/rankprof/internal/base/words"
)

// guarded makes commands that read recordings show their progress, and stop with a message when memory runs short.
// Their arguments are the recordings. `run` must not be among them: nothing of ours may end a job.
func guarded(commands ...*cobra.Command) []*cobra.Command {
	for _, command := range commands {
		run := command.RunE
		command.RunE = func(command *cobra.Command, paths []string) (err error) {
			if isTerminal(os.Stderr) && os.Getenv("TERM") != "dumb" {
				progress.Start(os.Stderr)
				defer progress.Stop()
			}
			// Most of the memory is in large lists without pointers, which are cheap to collect around.
			debug.SetGCPercent(50)
			defer memguard.Watch(func(limit string) {
				progress.Stop()
				os.Exit(fail(outOfMemory(paths, limit)))
			})()
			// SQLite maps its memory by itself, and panics if it cannot.
			defer func() {
				fault := recover()
				if cause, isError := fault.(error); isError && errors.Is(cause, syscall.ENOMEM) {
					err = outOfMemory(paths, "what `ulimit -v` and `ulimit -d` allow")
				} else if fault != nil {
					panic(fault)
				}
			}()
			return run(command, paths)
		}
	}
	return commands
}

func outOfMemory(paths []string, limit string) error {
	return fmt.Errorf("%s needs more memory than %s, so there is no whole result; "+
		"give rankprof more (a higher limit, or `srun --mem`), name fewer ranks' files, or record a shorter run",
		words.List(paths, 3), limit)
}
