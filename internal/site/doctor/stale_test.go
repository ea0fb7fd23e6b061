package doctor

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"pgregory.net/rapid"
)

// nodesOf names each node after its version and its age in minutes, as in "a90".
func nodesOf(text string) (nodes []nodeState) {
	for name := range strings.FieldsSeq(text) {
		age, _ := time.ParseDuration(name[1:] + "m")
		nodes = append(nodes, nodeState{name: name, age: age, facts: map[string]string{"ROCm": name[:1]}})
	}
	return nodes
}

func TestWhichNodesAreStaleAndWhichDiffer(t *testing.T) {
	for name, c := range map[string]struct{ nodes, stale, accused string }{
		"one round":                {"a0 a1 b2", "", "b2"},
		"an upgrade this morning":  {"a180 a181 a182 b0 b1", "a180 a181 a182", ""},
		"a minority from before":   {"a180 b0 b1", "a180", ""},
		"one node was passed over": {"a180 a181 a182 a2 b0 b1", "a180 a181 a182", "a2"},
		"a slow sweep":             {"a300 b200 a100 a0", "", "b200"},
		"alike, but from last May": {"a90000 a0", "a90000", ""},
	} {
		current, stale := withoutStale(nodesOf(c.nodes))
		var accused string
		for _, f := range differences(current) {
			accused, _, _ = strings.Cut(f.Summary, ":")
		}
		if got := strings.Join(namesOf(stale), " "); got != c.stale || accused != c.accused {
			t.Errorf("%s: stale %q, accused %q", name, got, accused)
		}
	}
}

func TestEarlierResultsNeverAccuseTheLatestWhenThoseAgree(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		text := "a0 a1"
		for _, age := range rapid.SliceOfDistinct(rapid.IntRange(11, 3000), rapid.ID).Draw(t, "ages") {
			text += fmt.Sprint(" ", rapid.SampledFrom([]string{"a", "b", "c"}).Draw(t, "version"), age)
		}
		current, _ := withoutStale(nodesOf(text))
		for _, f := range differences(current) {
			if strings.HasPrefix(f.Summary, "a") {
				t.Fatal(f.Summary)
			}
		}
	})
}
