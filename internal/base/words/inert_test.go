package words

import (
	"strings"
	"testing"
	"unicode"

	"pgregory.net/rapid"
)

func TestInertTextHasNoControlsButLineFeedsAndTabs(t *testing.T) {
	acts := func(r rune) bool { return unicode.IsControl(r) && r != '\n' && r != '\t' }
	rapid.Check(t, func(t *rapid.T) {
		text := rapid.StringOf(rapid.RuneFrom(nil, unicode.Cc, unicode.Latin, unicode.Zs)).Draw(t, "text")
		got := Inert(text)
		if strings.ContainsFunc(got, acts) || strings.Count(got, "\n") != strings.Count(text, "\n") {
			t.Fatalf("%q becomes %q", text, got)
		}
	})
	if got := Inert("caf\xe9\u00a0\\"); got != "caf\xe9\u00a0\\" {
		t.Errorf("text without controls becomes %q", got)
	}
}
