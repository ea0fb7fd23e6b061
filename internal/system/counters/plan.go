package counters

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"
	"unicode"
)

// Plan returns the fewest passes that collect a request on an architecture, each as the list of
// counters for a `pmc:` line of rocprof or rocprofv2. ForSDK rewrites one for rocprofv3.
//
// The request holds Sets, Blocks and counters, which may also be joined by commas or spaces.
// The same request always gives the same plan.
func Plan(request []string, target string) (passes [][]string, err error) {
	passes, _, err = PlanKnown(request, target, func([]string) bool { return true })
	return passes, err
}

// PlanKnown plans for a profiler that knows only some counters. It returns those of sets and blocks that it had to
// leave out, and fails for one that was asked for by name.
func PlanKnown(
	request []string, target string, knows func(counters []string) bool,
) (passes [][]string, left []string, err error) {
	arch := Architecture(target)
	if arch == "" {
		return nil, nil, fmt.Errorf("counters can be planned for %s, not for %q", strings.Join(Architectures, ", "), target)
	}
	var bundles, singles []item
	seen := map[string]bool{}
	for _, word := range strings.FieldsFunc(strings.Join(request, ","), func(r rune) bool {
		return r == ',' || unicode.IsSpace(r)
	}) {
		items, err := expand(word, arch)
		if err != nil {
			return nil, nil, err
		}
		if !slices.ContainsFunc(items, func(it item) bool { return knows(it.names) }) {
			return nil, nil,
				fmt.Errorf("this profiler does not define %s for %s; correct it, leave it out, or use a newer ROCm", word, arch)
		}
		for _, it := range items {
			switch {
			case seen[it.names[0]]:
			case !knows(it.names):
				left = append(left, it.names[0])
			case len(it.slots) > 1:
				bundles = append(bundles, it)
			default:
				singles = append(singles, it)
			}
			seen[it.names[0]] = true
		}
	}
	if len(seen) == 0 {
		return nil, nil, errors.New("no counters are named; name a set (" + strings.Join(Sets, ", ") +
			"), a block or a counter")
	}
	slices.SortStableFunc(bundles, func(a, b item) int { return cmp.Compare(len(b.slots), len(a.slots)) })
	for count := 1; ; count++ {
		p := packer{passes: make([]pass, count), singles: singles, tries: maxTries}
		if p.hasRoom(slices.Concat(bundles, singles)) && p.place(bundles) {
			return p.finish(), left, nil
		}
	}
}

// maxTries bounds the search for each number of passes. Only dozens of derived counters can use it up,
// and then the plan may be a pass longer than it need be.
const maxTries = 20000

// A pass is the items that it holds so far.
type pass []item

func (p pass) slots(block string) (taken []string) {
	for _, it := range p {
		for _, slot := range it.slots {
			if Block(slot) == block && !slices.Contains(taken, slot) {
				taken = append(taken, slot)
			}
		}
	}
	return taken
}

func (p pass) fits(it item) bool {
	if it.isLevel() && slices.ContainsFunc(p, item.isLevel) {
		return false
	}
	with := append(slices.Clip(p), it)
	return !slices.ContainsFunc(it.slots, func(slot string) bool {
		return len(with.slots(Block(slot))) > Limits[Block(slot)]
	})
}

// A packer searches for a place for the items that take several slots. Those that take one fill the gaps.
type packer struct {
	passes  []pass
	singles []item
	tries   int
}

// hasRoom reports whether each block has a free slot for each of the items' counters that no pass holds yet.
func (p *packer) hasRoom(items []item) bool {
	for block, limit := range Limits {
		free := limit * len(p.passes)
		needed := pass(items).slots(block)
		for _, held := range p.passes {
			taken := held.slots(block)
			free -= len(taken)
			needed = slices.DeleteFunc(needed, func(slot string) bool { return slices.Contains(taken, slot) })
		}
		if len(needed) > free {
			return false
		}
	}
	return true
}

func (p *packer) place(bundles []item) bool {
	if len(bundles) == 0 {
		return p.hasRoom(p.singles)
	}
	for i, before := range p.passes {
		p.tries--
		if p.tries > 0 && before.fits(bundles[0]) {
			p.passes[i] = append(slices.Clip(before), bundles[0])
			if p.place(bundles[1:]) {
				return true
			}
			p.passes[i] = before
		}
		if len(before) == 0 {
			break // The other empty passes are no different.
		}
	}
	return false
}

// finish places the singles in order, so that the counters of a metric tend to share a pass.
func (p *packer) finish() [][]string {
	for _, it := range p.singles {
		block := Block(it.slots[0])
		at := slices.IndexFunc(p.passes, func(held pass) bool { return slices.Contains(held.slots(block), it.slots[0]) })
		if at < 0 && block == "SPI" {
			// Older stacks may take only two of these, so they go two to a pass where that adds no pass.
			at = slices.IndexFunc(p.passes, func(held pass) bool { return len(held.slots(block)) < 2 })
		}
		if at < 0 {
			at = slices.IndexFunc(p.passes, func(held pass) bool { return held.fits(it) })
		}
		p.passes[at] = append(p.passes[at], it)
	}
	lists := make([][]string, len(p.passes))
	for i, held := range p.passes {
		for _, it := range held {
			for _, name := range it.names {
				if !slices.Contains(lists[i], name) {
					lists[i] = append(lists[i], name)
				}
			}
		}
	}
	return lists
}
