package explain

import (
	"regexp"
	"strings"

	"github.com/rankprof/rankprof/internal/base/lazy"
	"github.com/rankprof/rankprof/internal/finding"
)

// A matcher picks lines. One of its keys must occur, in any case; the slower pattern, if any, is tried only then.
// The pattern's named groups become values.
type matcher struct {
	keys    string // separated by |
	pattern string
}

// A rule is one family of failures.
type rule struct {
	id finding.ID
	matcher
	// what says what happened. Here and in causes, {name} stands for a value.
	what   string
	causes []cause // the likeliest first
	weight weight
	// yieldsTo is a rule that names the same trouble better, if the log has both.
	yieldsTo finding.ID
}

// A rule without a weight always names a root cause.
type weight int

const (
	// mayBeHarmless is a root cause unless the job goes on to succeed.
	mayBeHarmless weight = iota + 1
	// symptom is reported only if nothing went wrong before it.
	symptom
)

// A cause is one explanation of a rule's message.
type cause struct {
	// given lists values that the log must yield for it to apply. The log then decides, and other causes are left out.
	given string
	// hinted lists values that put it first, without ruling out the others.
	hinted       string
	onlyIfHinted bool
	text, fix    string
	check        string     // how to tell it from the others
	id           finding.ID // if not the rule's
}

// A clue is a line that says nothing by itself, but helps to choose a cause. Its name becomes a value too.
type clue struct {
	name string
	matcher
}

type values map[string]string

func (v values) hasAll(names string) bool {
	for name := range strings.FieldsSeq(names) {
		if v[name] == "" {
			return false
		}
	}
	return true
}

var placeholder = lazy.Regexp(`\{(\w+)(?:\|([^}]*))?\}`)

// fill replaces each {name}, or {name|fallback}, in one pass, so that text from the log is never read as a template.
func (v values) fill(template string) string {
	return placeholder().ReplaceAllStringFunc(template, func(field string) string {
		match := placeholder().FindStringSubmatch(field)
		if value := v[match[1]]; value != "" {
			return value
		}
		return match[2]
	})
}

// A compiled matcher.
type compiled struct{ pattern func() *regexp.Regexp }

func (m matcher) compile() compiled {
	return compiled{lazy.Regexp(m.pattern)}
}

func (c compiled) match(line []byte) (values, bool) {
	match := c.pattern().FindSubmatch(line)
	if match == nil {
		return nil, false
	}
	found := values{}
	for i, name := range c.pattern().SubexpNames() {
		if name != "" && len(match[i]) > 0 {
			found[name] = string(match[i])
		}
	}
	return found, true
}
