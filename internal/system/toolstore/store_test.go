package toolstore

import (
	"errors"
	"os"
	"testing"

	"github.com/rankprof/rankprof/internal/system/rocm"
)

func TestAStoreThatWasOvertakenChangesNothing(t *testing.T) {
	prefix := t.TempDir()
	begin := func(tool string) (*Store, []Install) {
		store, err := Open(t.Context(), prefix, func() { t.Error("had to wait") })
		if err != nil {
			t.Fatal(err)
		}
		root, _ := store.NewFolder(tool)
		return store, []Install{{Tool: tool, Product: tool, Root: root, Folders: []string{root}}}
	}
	slow, ofSlow := begin(rocm.Systems)
	slow.lock.Release() // as another node sees it, where locks hold on one only
	fast, ofFast := begin(rocm.Compute)
	if err := fast.Replace(ofFast); err != nil {
		t.Fatal(err)
	}
	fast.Close()
	if err := slow.Replace(ofSlow); !errors.Is(err, ErrOvertaken) {
		t.Errorf("the slow one ended with %v", err)
	}
	slow.Close()
	installs, err := Read(prefix)
	if _, gone := os.Stat(ofFast[0].Root); err != nil || gone != nil || len(installs) != 1 ||
		installs[0].Tool != rocm.Compute {
		t.Errorf("left %v, %v, %v", installs, err, gone)
	}
}
