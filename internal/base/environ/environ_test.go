package environ

import (
	"slices"
	"testing"

	"pgregory.net/rapid"
)

func TestAnEditChangesOnlyItsOwnVariable(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		env := rapid.SliceOf(rapid.StringMatching(`(A|AB|B)(=[A=]{0,2})?`)).Draw(t, "env")
		before := slices.Clone(env)
		set := With(env, "A=first", "A=x=y")
		unset := Without(set, "A")
		if _, isSet := Lookup(unset, "A"); isSet || Get(set, "A") != "x=y" {
			t.Fatalf("set is %q, and unset %q", set, unset)
		}
		for _, other := range []string{"AB", "B"} {
			if Get(set, other) != Get(env, other) || Getter(unset)(other) != Get(env, other) {
				t.Fatalf("%s has changed in %q or %q", other, set, unset)
			}
		}
		if !slices.Equal(env, before) {
			t.Fatalf("the given list became %q", env)
		}
	})
}
