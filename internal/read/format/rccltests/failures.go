package rccltests

import (
	"bytes"
	"fmt"
	"slices"
	"strings"

	"github.com/rankprof/rankprof/internal/report"
)

// crashes has the test's own messages, then Slurm's, Open MPI's, Hydra's, a shell's and the GPU runtime's.
var crashes = []string{
	"Test NCCL failure", "Test CUDA failure", "Test HIP failure", "Test failure", "Test timeout",
	"CANCELLED AT", "exited on signal", "exited with non-zero status", "BAD TERMINATION",
	"Segmentation fault", "core dumped", "Memory access fault",
}

// fail notes a failure with the latest row, since summaries keep only the rows of a file.
func (r *reader) fail(what string) {
	text := fmt.Sprintf("%q in line %d", what, r.line)
	rows := r.file.Benchmark
	switch {
	case len(rows) == 0 && len(r.file.Problems) == 0:
		r.file.Problems = []string{"says " + text}
	case len(rows) > 0 && rows[len(rows)-1].Failure == nil:
		rows[len(rows)-1].Failure = &text
	}
}

// readVerdict reads "# Out of bounds values : 4 FAILED" or "# Avg bus bandwidth : 61.0 FAILED".
func (r *reader) readVerdict(words []string) {
	const longest = 7
	if i := slices.Index(words, "FAILED"); 0 < i && i <= longest {
		r.fail(strings.Join(words[1:i+1], " "))
	}
}

// readLargestError reads the column that came before "#wrong". rccl-tests marks an error beyond its
// bound with a star, and takes NaN to be within it.
func (r *reader) readLargestError(word string) {
	if strings.HasSuffix(word, "*") || isImpossible(word) {
		r.fail(report.OutOfBounds + ": " + word)
	}
}

func (r *reader) readCrash(line []byte) {
	if words := crashIn(line); words != "" {
		r.fail(words)
	}
}

func crashIn(line []byte) string {
	has := func(text string) bool { return bytes.Contains(line, []byte(text)) }
	if i := slices.IndexFunc(crashes, has); i >= 0 {
		return crashes[i]
	}
	if has("srun: error") && has(": task") { // its other errors, such as a slow socket, end no task
		return "srun: error"
	}
	return ""
}

// Crash returns the words by which a log's start tells of a crash, or "" if it does not.
func Crash(head []byte) string {
	for line := range bytes.Lines(head) {
		if words := crashIn(line); words != "" {
			return words
		}
	}
	return ""
}
