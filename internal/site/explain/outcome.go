package explain

import (
	"bytes"
	"slices"

	"github.com/rankprof/rankprof/internal/base/lazy"
)

// These tell whether a job failed, when no rule knows why.
var (
	// harmless lines quote an error that the program gets over.
	harmless = matcher{
		"warn|NCCL INFO|(ignored)|dlerror|Could not load dynamic|LD_PRELOAD cannot be preloaded|" +
			"falling back|dependency resolver",
		// A user or a folder may have "warn" in its name.
		`(?i)warn(?:ings?)?(?:[^a-z/]|$)|NCCL INFO|\(ignored\)|dlerror|Could not load dynamic|cannot be preloaded` +
			`|falling back|dependency resolver`,
	}
	failure = matcher{
		"error:|error :|error] |ERROR |error at|Exception:|fatal|fault|abort|core dumped|killed|terminate " +
			"called|terminated|exit code|exited with|" +
			"exit status|non-zero|traceback (most|*** |undefined reference|command not found|assertion|panic:|severe (|bus " +
			"error|illegal instruction|" +
			"failed with|job failed|panicked at|double free|error while|error in |point exception|FAILED|CANCELLED " +
			"AT|Permission denied|No such file",
		`(?:^|: )(?:fatal )?error(?: \w+)?: +[^\d\s.+-]|\b(?:ERROR|FATAL|Fatal|Error)(?: ` +
			`error)?(?:\] *|:? +)[^\d\s.=:+-]|^[\w.]*(?:Error|Exception): |` +
			`(?:HIP|CUDA|NCCL|MPI|rocBLAS) error|Segmentation (?:fault|violation)|\bAborted\b|MPI_ABORT was|called ` +
			`MPI_Abort|core dumped|\bKilled\b|terminate called|BAD TERMINATION|` +
			`exit(?:ed with)?(?: exit)? (?:code|status):? -?[1-9]|non-zero (?:exit )?status|Traceback ` +
			`\(most|make(?:\[\d+\])?: \*\*\*|undefined reference|command not found|` +
			`^fatal: |failed with (?:exit |error )?(?:code|status) -?[1-9]|(?i:job failed)|panicked at|double free|error ` +
			`while |Error in |` +
			`Assertion.* failed|^panic:|severe \(|Bus error|Illegal instruction|Floating point exception|(?:^|: ` +
			`|\s\s)FAILED\b|CANCELLED AT|^\S+: .*: (?:Permission denied|No such file or directory)$`,
	}
	success = matcher{
		"Successfully installed|exit code 0|exit status 0|finished successfully|completed successfully",
		`Successfully installed|exit (?:code|status) 0\b|(?i:job|training|run) (?:finished|completed) successfully`,
	}
	// A job script often ends with a line of success, whatever became of its program.
	crash = matcher{
		keys: "Segmentation fault|core dumped|Bus error|Illegal instruction|BAD TERMINATION|MPI_ABORT|CANCELLED AT|" +
			"non-zero status|ChildFailedError",
	}
	rocmPath = matcher{keys: "rocm-"}
)

// mayBeFatal picks, among the lines that look harmless, those that a rule may still know. RCCL and MIOpen
// call everything a warning, and the loader's last words can land in the middle of another rank's line.
func mayBeFatal(line []byte) bool {
	return slices.ContainsFunc([]string{
		"NCCL WARN", "MIOpen", "error while loading shared", "symbol lookup error", "Tool lib",
	},
		func(mark string) bool { return bytes.Contains(line, []byte(mark)) })
}

// Horovod's build tries to import every framework, and prints a traceback for each that is absent.
var absentFramework = lazy.Regexp(`No module named '(?:tensorflow|mxnet)'`)

var exceptionLine = lazy.Regexp(`^[A-Za-z_][\w.]*(?:Error|Exception|Exit|Interrupt)\b`)

// outcome follows the lines that tell how the job ended.
type outcome struct {
	first       place // the first error line that no later success outweighs
	inTraceback bool
	shape       []byte
	ranks       rankSet // that printed a line of that shape
	failedTasks rankSet
	hasCrashed  bool
	succeededAt int64
}

func (o *outcome) noteFailure(at func() place, rank int, message, shape []byte) {
	if o.first.number == 0 || o.inTraceback && exceptionLine().Match(message) {
		o.first = at()
		o.inTraceback = bytes.Contains(message, []byte("Traceback (most"))
		o.shape = bytes.Clone(shape)
		o.ranks = nil
	}
	if bytes.Equal(shape, o.shape) {
		o.ranks.addFrom(message, rank)
	}
}

// noteCaught forgets a traceback whose exception turns out to be harmless.
func (o *outcome) noteCaught(message []byte) {
	if o.inTraceback && exceptionLine().Match(message) {
		o.first = place{}
		o.inTraceback = false
		o.ranks = nil
	}
}

// noteSuccess lets a finished install or job outweigh what it printed on its way,
// but not a crash, or a launcher's word that ranks failed.
func (o *outcome) noteSuccess(number int64) {
	if len(o.failedTasks) == 0 && !o.hasCrashed {
		o.first = place{}
		o.inTraceback = false
		o.ranks = nil
		o.succeededAt = number
	}
}
