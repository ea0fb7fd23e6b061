package regular

import (
	"errors"
	"os"
	"path/filepath"
	"syscall"
	"testing"
)

func TestReplaceObeysTheUmaskAndLeavesNothingOfAFailure(t *testing.T) {
	defer syscall.Umask(syscall.Umask(0o027))
	path := filepath.Join(t.TempDir(), "out")
	if err := WriteFile(path, []byte("old"), 0o666); err != nil {
		t.Fatal(err)
	}
	err := Replace(path, 0o666, func(file *os.File) error {
		_, _ = file.WriteString("half")
		return syscall.ENOSPC
	})
	text, _ := os.ReadFile(path)
	left, _ := os.ReadDir(filepath.Dir(path))
	info, _ := os.Stat(path)
	if !errors.Is(err, syscall.ENOSPC) || string(text) != "old" || len(left) != 1 || info.Mode() != 0o640 {
		t.Errorf("got %v, the text %q with mode %v, and the files %v", err, text, info.Mode(), left)
	}
}
