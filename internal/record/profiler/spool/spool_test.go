package spool

import (
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"
)

func newSpool(t *testing.T, parent string) *Spool {
	t.Helper()
	s, err := create(parent)
	if err != nil {
		t.Fatal(err)
	}
	if err := os.WriteFile(s.Folder+"/trace", []byte("events"), 0o666); err != nil {
		t.Fatal(err)
	}
	return s
}

func holdsTrace(folder string) bool {
	text, _ := os.ReadFile(folder + "/trace")
	return string(text) == "events"
}

func TestFilesStayInTheSpoolIfTheyCannotBeMoved(t *testing.T) {
	stalled := make(chan struct{})
	defer close(stalled)
	for cause, prepare := range map[string]func(string){
		"not a directory": func(string) {},
		"does not answer": func(string) { <-stalled },
	} {
		m := &Mover{
			Spool: newSpool(t, t.TempDir()), Destination: "/dev/null/run",
			IsComplete: func(string) bool { return false }, Prepare: prepare,
		}
		m.Start()
		err := m.Finish(2*time.Second, false)
		if err == nil || !strings.Contains(err.Error(), cause) || !strings.Contains(err.Error(), m.Spool.Folder) {
			t.Errorf("want %q and the folder, but got %v", cause, err)
		}
		if !holdsTrace(m.Spool.Folder) {
			t.Error("the trace is lost")
		}
	}
}

func TestOnlyOldSpoolsWithoutARecorderAreSwept(t *testing.T) {
	parent := t.TempDir()
	running := newSpool(t, parent)
	recent := newSpool(t, parent)
	abandoned := newSpool(t, parent)
	for _, s := range []*Spool{recent, abandoned} {
		_ = s.owned.Close()
	}
	for _, s := range []*Spool{running, abandoned} {
		_ = os.Chtimes(filepath.Dir(s.Folder), time.Time{}, time.Now().AddDate(0, -1, 0))
	}
	sweep(parent)
	if !holdsTrace(running.Folder) || !holdsTrace(recent.Folder) || holdsTrace(abandoned.Folder) {
		t.Error("the wrong spools are left")
	}
	running.Remove()
}

func TestEachUnfitFolderIsNamed(t *testing.T) {
	_, err := New([]string{"/proc", "/absent"})
	if err == nil || !strings.Contains(err.Error(), "/proc: it is not on a local disk; /absent: no such file") {
		t.Errorf("got %v", err)
	}
}
