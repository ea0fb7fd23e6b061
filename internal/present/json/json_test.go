package json

import (
	"encoding/json"
	"strings"
	"testing"

	"pgregory.net/rapid"
)

func TestLongListsAreWrittenAsTheLibraryWould(t *testing.T) {
	type entry struct {
		Name  string `json:"name"`
		Ranks []int  `json:"ranks"`
	}
	type result struct {
		Title string   `json:"title"`
		First entry    `json:"first"`
		Ranks []entry  `json:"ranks"`
		Nodes []string `json:"nodes,omitempty"`
		Sizes []int    `json:"sizes"`
	}
	rapid.Check(t, func(t *rapid.T) {
		length := func() int { return rapid.SampledFrom([]int{0, 1, 101}).Draw(t, "length") }
		name := rapid.SampledFrom([]string{"", "<%s>", "\n  \"ranks\": []"}).Draw(t, "name")
		r := &result{name, entry{name, []int{}}, make([]entry, length()), make([]string, length()), make([]int, length())}
		for i := range r.Ranks {
			r.Ranks[i] = entry{name, make([]int, i%3)}
		}
		var got, want strings.Builder
		if err := Write(&got, r); err != nil {
			t.Fatal(err)
		}
		encoder := json.NewEncoder(&want)
		encoder.SetEscapeHTML(false)
		encoder.SetIndent("", "  ")
		if err := encoder.Encode(r); err != nil || got.String() != want.String() {
			t.Fatalf("%v: got\n%s", err, &got)
		}
	})
}
