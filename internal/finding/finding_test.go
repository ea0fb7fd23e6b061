package finding

import (
	"slices"
	"testing"

	"github.com/rankprof/rankprof/internal/base/lists"
)

func TestFindingsSortBySeverityAndThenByGain(t *testing.T) {
	sorted := Sorted([]Finding{
		{ID: "note", Severity: Info},
		{ID: "large note", Severity: Info, GainNS: new(int64(90))},
		{ID: "gap", Severity: Warning},
		{ID: "nothing", Severity: Warning, GainNS: new(int64(0))},
		{ID: "small", Severity: Warning, GainNS: new(int64(10))},
		{ID: "further gap", Severity: Warning},
		{ID: "large", Severity: Warning, GainNS: new(int64(1) << 40)},
		{ID: "failure", Severity: Error},
	})
	got := lists.Map(sorted, func(f Finding) ID { return f.ID })
	want := []ID{"failure", "large", "small", "nothing", "gap", "further gap", "large note", "note"}
	if !slices.Equal(got, want) {
		t.Errorf("got %q, want %q", got, want)
	}
}
