package cli

import (
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"github.com/spf13/cobra"

	"github.com/rankprof/rankprof/internal/base/parallel"
)

func TestAPanicIsAShortMessage(t *testing.T) {
	for fault, want := range map[any]string{
		"index \x1b[2J": `rankprof: stopped by a fault of its own (index \x1b[2J); `,
		syscall.ENOMEM:  "rankprof: trace.db needs more memory than ",
	} {
		dir := t.TempDir()
		command := guarded(&cobra.Command{RunE: func(*cobra.Command, []string) error {
			return replaceFile(filepath.Join(dir, "out"), func(scratch string) error {
				_ = os.WriteFile(scratch, []byte("half"), 0o600)
				parallel.Each(4, func(int) { panic(fault) })
				return nil
			})
		}, SilenceErrors: true, SilenceUsage: true})[0]
		command.SetArgs([]string{"trace.db"})
		var code int
		got := stderrOf(t, func() { code = execute(command) })
		left, _ := os.ReadDir(dir)
		if code != exitUsage || !strings.HasPrefix(got, want) || strings.Count(got, "\n") != 1 || len(left) > 0 {
			t.Errorf("status %d, files %v, and %q; want %q", code, left, got, want)
		}
	}
}

func stderrOf(t *testing.T, do func()) string {
	file, err := os.Create(filepath.Join(t.TempDir(), "stderr"))
	if err != nil {
		t.Fatal(err)
	}
	defer func(own *os.File) { os.Stderr = own }(os.Stderr)
	os.Stderr = file
	do()
	_ = file.Close()
	text, _ := os.ReadFile(file.Name())
	return string(text)
}
