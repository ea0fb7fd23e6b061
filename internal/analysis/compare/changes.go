package compare

import (
	"cmp"
	"math"
	"path/filepath"
	"slices"
	"strings"

	"github.com/rankprof/rankprof/internal/base/lists"
	"github.com/rankprof/rankprof/internal/base/mangled"
	"github.com/rankprof/rankprof/internal/base/scalar"
	"github.com/rankprof/rankprof/internal/trace/kernelname"
)

// A change is minor if it is below these shares of the entry itself, or of the whole run.
const (
	minorOfItself = 0.01
	minorOfWhole  = 0.001
)

func changes(base, next *Run, kind kind) []Change {
	list := []Change{}
	if len(base.entries[kind]) == 0 || len(next.entries[kind]) == 0 {
		return list
	}
	whole := max(base.whole(kind), next.whole(kind))
	for _, c := range paired(base.entries[kind], next.entries[kind], keysOf(kind)) {
		if scalar.OrZero(c.ChangeNS) == 0 && c.base.calls == c.new.calls {
			continue
		}
		chance := 3 * math.Sqrt(c.base.variance+c.new.variance)
		c.Minor = c.ChangeNS != nil && size(c.grownNS()) <= max(minorOfItself*c.base.ns, minorOfWhole*whole, chance)
		list = append(list, c)
	}
	slices.SortFunc(list, func(a, b Change) int {
		return cmp.Or(
			cmp.Compare(size(b.grownNS()), size(a.grownNS())),
			cmp.Compare(size(b.new.calls-b.base.calls), size(a.new.calls-a.base.calls)),
			cmp.Compare(a.languageOrder(), b.languageOrder()),
			cmp.Compare(a.Name, b.Name), cmp.Compare(a.new.source, b.new.source), cmp.Compare(a.base.source, b.base.source),
		)
	})
	return list
}

// whole is the time of which an entry is a part.
func (m *Run) whole(kind kind) float64 {
	if kind == kernels {
		return m.totals[kernelTime]
	}
	return cmp.Or(m.totals[wallTime], m.totals[gpuSpan], m.totals[longestRange], sum(m.entries[kind]).ns)
}

// A key says which entries of two runs are the same thing.
type key func(entry) string

// keysOf goes from the strict to the loose.
func keysOf(kind kind) []key {
	byName := func(e entry) string { return e.name }
	switch kind {
	case kernels:
		bySignature := func(e entry) string { return plainSignature(e.name) }
		return []key{byName, bySignature, func(e entry) string { return kernelname.Short(e.name) }}
	case functions:
		// The runs may have the same code in other folders, or in a program of another name.
		return []key{
			func(e entry) string { return e.name + " " + e.source },
			func(e entry) string {
				return e.name + " " + filepath.Base(filepath.Dir(e.source)) + "/" + filepath.Base(e.source)
			},
			func(e entry) string { return e.name + " " + libraryName(e.source) },
			byName,
		}
	default:
		return []key{byName}
	}
}

// paired tries each key in turn on what is still single. A key that several entries share pairs none of them.
func paired(base, next []entry, keys []key) (list []Change) {
	for _, key := range keys {
		baseByKey, _ := lists.GroupBy(base, key)
		nextByKey, _ := lists.GroupBy(next, key)
		base = nil
		next = nil
		for k, group := range baseByKey {
			if len(group) == 1 && len(nextByKey[k]) == 1 {
				list = append(list, changeOf(group[0], nextByKey[k][0]))
				delete(nextByKey, k)
			} else {
				base = append(base, group...)
			}
		}
		for _, group := range nextByKey {
			next = append(next, group...)
		}
	}
	for _, e := range base {
		list = append(list, changeOf(e, entry{name: e.name, short: e.short, source: e.source, counted: e.counted}))
	}
	for _, e := range next {
		list = append(list, changeOf(entry{counted: e.counted}, e))
	}
	return list
}

// plainSignature undoes the ways in which AMD's tools and their releases spell one kernel.
func plainSignature(name string) string {
	name = strings.Trim(name, `"`)
	for _, descriptor := range []string{" [clone .kd]", " (.kd)", ".kd"} {
		name = strings.TrimSuffix(name, descriptor)
	}
	name = mangled.Demangle(name, 16)
	return strings.ReplaceAll(strings.TrimPrefix(name, "void "), " ", "")
}

func changeOf(base, next entry) Change {
	c := Change{
		Name: next.name, ShortName: cmp.Or(next.short, next.name), BaseNS: base.wholeNS(), NewNS: next.wholeNS(), base: base,
		new: next,
	}
	if c.BaseNS != nil && c.NewNS != nil {
		c.ChangeNS = new(*c.NewNS - *c.BaseNS)
		c.Percent = percentChange(base.ns, next.ns)
	}
	if next.source != "" {
		c.Source = &next.source
	}
	if next.counted {
		c.BaseCalls = &base.calls
		c.NewCalls = &next.calls
	}
	return c
}

func (e entry) wholeNS() *int64 {
	if e.untimed {
		return nil
	}
	return new(int64(math.Round(e.ns)))
}

func (c Change) grownNS() float64 { return float64(scalar.OrZero(c.ChangeNS)) }

func (c Change) languageOrder() int {
	if c.base.python || c.new.python {
		return 0
	}
	return 1
}
