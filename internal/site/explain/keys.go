package explain

import (
	"math/bits"
	"strings"
)

// A keyFinder finds, in one pass over a line, which matchers have a key in it. It is an Aho-Corasick
// automaton, flattened into a table so that each byte costs one load.
type keyFinder struct {
	classes [256]uint8 // letters of either case share a class; bytes of no key have class 0
	width   uint32
	next    []uint32     // by state + class; a state is the index of its row, with endsKey set if keys end there
	ends    []matcherSet // by row
}

const endsKey = 1 << 31

// A matcherSet has a bit for each matcher.
type matcherSet [2]uint64

func (s *matcherSet) join(other matcherSet) { s[0], s[1] = s[0]|other[0], s[1]|other[1] }

func (s *matcherSet) has(index int) bool { return s[index/64]>>(index%64)&1 != 0 }

func (s *matcherSet) add(index int) { s[index/64] |= 1 << (index % 64) }

// all yields the members in order.
func (s matcherSet) all(yield func(int) bool) {
	for i, word := range s {
		for ; word != 0; word &= word - 1 {
			if !yield(64*i + bits.TrailingZeros64(word)) {
				return
			}
		}
	}
}

func newKeyFinder(matchers []matcher) *keyFinder {
	f := &keyFinder{width: 1, ends: make([]matcherSet, 1)}
	for _, m := range matchers {
		for _, b := range []byte(strings.ToLower(m.keys)) {
			if f.classes[b] == 0 {
				f.classes[b] = uint8(f.width)
				f.classes[strings.ToUpper(string(b))[0]] = uint8(f.width)
				f.width++
			}
		}
	}
	f.next = make([]uint32, f.width)
	for index, m := range matchers {
		for key := range strings.SplitSeq(m.keys, "|") {
			f.insert(key, index)
		}
	}
	f.addFallbacks()
	for i, state := range f.next {
		if *f.endsAt(state) != (matcherSet{}) {
			f.next[i] |= endsKey
		}
	}
	return f
}

func (f *keyFinder) endsAt(state uint32) *matcherSet { return &f.ends[state/f.width] }

func (f *keyFinder) insert(key string, index int) {
	var state uint32
	for _, b := range []byte(key) {
		edge := state + uint32(f.classes[b])
		if f.next[edge] == 0 {
			f.next[edge] = uint32(len(f.next))
			f.next = append(f.next, make([]uint32, f.width)...)
			f.ends = append(f.ends, matcherSet{})
		}
		state = f.next[edge]
	}
	f.endsAt(state).add(index)
}

// addFallbacks gives each state the edges, and the keys, of its longest proper suffix.
func (f *keyFinder) addFallbacks() {
	type pair struct{ state, suffix uint32 }
	var queue []pair
	for _, child := range f.next[:f.width] {
		if child != 0 {
			queue = append(queue, pair{child, 0})
		}
	}
	for ; len(queue) > 0; queue = queue[1:] {
		state := queue[0].state
		suffix := queue[0].suffix
		f.endsAt(state).join(*f.endsAt(suffix))
		for class := range f.width {
			if child := f.next[state+class]; child != 0 {
				queue = append(queue, pair{child, f.next[suffix+class]})
			} else {
				f.next[state+class] = f.next[suffix+class]
			}
		}
	}
}

// find also returns where the first key ends.
func (f *keyFinder) find(line []byte) (found matcherSet, firstEnd int) {
	var state uint32
	for i, b := range line {
		state = f.next[state+uint32(f.classes[b])]
		if state&endsKey != 0 {
			state &^= endsKey
			if found == (matcherSet{}) {
				firstEnd = i
			}
			found.join(*f.endsAt(state))
		}
	}
	return found, firstEnd
}
