package recorder

import (
	"slices"
	"testing"
)

func TestFaultsInLookingAtTheNodeReachTheLog(t *testing.T) {
	r := &recorder{observer: newObserver(nil)}
	r.observer.countFault(func() {})
	r.observer.countFault(func() { panic("first") })
	r.observer.countFault(func() { panic("second") })
	facts, _ := r.collect(nil)
	want := []string{"2 looks at the node's CPUs and GPUs failed because of a fault in rankprof: second"}
	if !slices.Equal(facts.Notes, want) {
		t.Errorf("got %q, want %q", facts.Notes, want)
	}
}
