package job

import (
	"fmt"
	"slices"
	"strings"

	"github.com/rankprof/rankprof/internal/base/redact"
	"github.com/rankprof/rankprof/internal/base/words"
	"github.com/rankprof/rankprof/internal/system/launch"
)

func (j *job) replayRefusal(id launch.Identity, inside bool) error {
	const otherWays = "Or add --spread, which gives different passes to different ranks of one launch"
	passes := len(j.profiling.plan.Passes)
	launcher := j.launcherLine(id)
	switch {
	case !inside:
		launcher = []string{"srun", "--ntasks-per-node=1"}
	case launcher == nil:
		return fmt.Errorf(
			"these counters take %d passes, and only the outermost `rankprof run` can repeat the job: "+
				"give them to that one.\n%s", passes, otherWays)
	}
	return fmt.Errorf(
		"these counters take %d passes, and running a rank again inside its launcher breaks MPI and torch.distributed.\n"+
			"Put rankprof in front of the launcher, so that it can repeat the whole launch:\n    %s\n%s",
		passes, words.Command(slices.Concat([]string{"rankprof", "run"}, j.Flags, []string{"--"}, redact.Command(launcher),
			redact.Command(j.Command))...), otherWays)
}

// launcherLine returns the launcher's own line up to rankprof where it runs on this node, and else one like it.
func (j *job) launcherLine(id launch.Identity) []string {
	for _, ancestor := range j.ancestors {
		at := slices.IndexFunc(ancestor.Args, func(arg string) bool {
			return arg == "rankprof" || strings.HasSuffix(arg, "/rankprof")
		})
		if line, _ := launch.Parse(ancestor.Args); line != nil && at > 0 {
			return ancestor.Args[:at]
		}
	}
	size := fmt.Sprint(id.Size)
	if id.Size == launch.Unknown {
		size = "N"
	}
	switch id.Launcher {
	case "":
		return nil
	case "srun":
		return []string{"srun", "-n", size}
	case "flux":
		return []string{"flux", "run", "-n", size}
	case "torchrun", "deepspeed", launch.ByHand:
		return []string{"torchrun", "--nproc-per-node", size, "--no-python"}
	}
	return []string{"mpiexec", "-n", size}
}
