package procfs

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"pgregory.net/rapid"
)

func TestAKeptFileIsReadWholeAndAnew(t *testing.T) {
	kept := Kept{Path: filepath.Join(t.TempDir(), "file")}
	defer kept.Close()
	rapid.Check(t, func(t *rapid.T) {
		want := strings.Repeat("abc", rapid.IntRange(0, 4000).Draw(t, "size"))
		_ = os.WriteFile(kept.Path, []byte(want), 0o600)
		got, err := kept.Read(make([]byte, rapid.IntRange(0, 5000).Draw(t, "buffer")))
		if err != nil || string(got) != want {
			t.Fatalf("read %d of %d bytes: %v", len(got), len(want), err)
		}
	})
}

func TestAKeptFileClosesWithItsProcess(t *testing.T) {
	child := exec.Command("sleep", "100")
	if err := child.Start(); err != nil {
		t.Fatal(err)
	}
	kept := Kept{Path: fmt.Sprintf("/proc/%d/stat", child.Process.Pid)}
	alive, _ := kept.Read(nil)
	_ = child.Process.Kill()
	_ = child.Wait()
	if gone, err := kept.Read(nil); len(alive) == 0 || len(gone) > 0 || err == nil || kept.isOpen {
		t.Errorf("read %q, and after its end %q (%v)", alive, gone, err)
	}
}
