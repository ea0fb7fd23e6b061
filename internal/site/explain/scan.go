package explain

import (
	"bytes"
	"maps"
	"slices"
	"sync"
)

// A log may have gigabytes, and trying every rule's pattern on every line would take hours. The scan therefore goes in
// three stages. One pass over a line finds the matchers whose keywords it holds, and most lines end there. The rest are
// looked up by shape, which is their text without the values of its numbers. Only a new shape meets the patterns.
// This assumes that a pattern matches only where one of its keywords occurs, and that lines of one shape match alike;
// noteHit matches a line again before it quotes it. All that is kept is bounded, whatever the log's length.

// The matchers are numbered: rules, then clues, then these.
var (
	harmlessIndex = len(rules) + len(clues)
	failureIndex  = harmlessIndex + 1
	successIndex  = harmlessIndex + 2
	crashIndex    = harmlessIndex + 3
	rocmPathIndex = harmlessIndex + 4
)

type engine struct {
	keys     *keyFinder
	patterns []compiled
}

var theEngine = sync.OnceValue(func() engine {
	var matchers []matcher
	for _, r := range rules {
		matchers = append(matchers, r.matcher)
	}
	for _, c := range clues {
		matchers = append(matchers, c.matcher)
	}
	matchers = append(matchers, harmless, failure, success, crash, rocmPath)
	e := engine{keys: newKeyFinder(matchers)}
	for _, m := range matchers {
		e.patterns = append(e.patterns, m.compile())
	}
	return e
})

// A hit is all the lines that match one rule.
type hit struct {
	rule   *rule
	first  place
	values values
	others []place // the first few with other values
	seen   []values
	count  int64
	ranks  rankSet
}

const (
	maxOthers = 4
	// clueTries bounds the time spent on a key that a long log has on every line. Clues come early, if at all.
	clueTries = 2000
	// maxShapes bounds the memory of lines that were judged before.
	maxShapes = 1 << 14
)

// A verdict is the matchers, other than clues, that match a line, and where its prefix is.
type verdict struct {
	matched matcherSet
	prefix  prefix
}

type scanner struct {
	engine
	hits     []*hit // by rule
	clues    values
	tries    []int
	installs []string
	outcome  outcome
	// verdicts remembers, for the shape of a line, which patterns matched it. Long logs repeat themselves but for their
	// numbers.
	verdicts map[string]verdict
	shape    []byte
}

func newScanner() *scanner {
	return &scanner{
		engine: theEngine(), hits: make([]*hit, len(rules)), clues: values{}, tries: make([]int, rocmPathIndex+1),
		verdicts: map[string]verdict{},
	}
}

func (s *scanner) scan(number int64, line []byte) {
	keyed, _ := s.keys.find(line)
	if keyed == (matcherSet{}) {
		return
	}
	var toJudge matcherSet
	for index := range keyed.all {
		switch {
		case index < len(rules) || index >= harmlessIndex && index != rocmPathIndex:
			toJudge.add(index)
		case s.tries[index] < clueTries:
			s.readClue(index, line)
		}
	}
	verdict := s.judge(toJudge, line)
	matched := verdict.matched
	if matched == (matcherSet{}) {
		return
	}
	rank, message := verdict.prefix.split(line)
	at := func() place { return place{number, string(line)} }
	for i := range matched.all {
		if i < len(rules) {
			s.noteHit(i, at, rank, message)
		}
	}
	switch {
	case matched.has(harmlessIndex), matched.has(failureIndex) && s.clues["horovod"] != "" &&
		absentFramework().Match(line):
		s.outcome.noteCaught(message)
	case matched.has(failureIndex):
		s.outcome.failedTasks.addTasks(line)
		s.outcome.hasCrashed = s.outcome.hasCrashed || matched.has(crashIndex)
		s.outcome.noteFailure(at, rank, message, bytes.TrimSpace(s.shape[verdict.prefix.message:]))
	case matched.has(successIndex):
		s.outcome.noteSuccess(number)
	}
}

func (s *scanner) judge(keyed matcherSet, line []byte) (v verdict) {
	if keyed == (matcherSet{}) {
		return v
	}
	s.shape = appendShape(s.shape[:0], line)
	v, known := s.verdicts[string(s.shape)]
	if known {
		return v
	}
	v = verdict{prefix: prefixOf(s.shape)}
	_, message := v.prefix.split(line)
	var onlyHarmless matcherSet
	onlyHarmless.add(harmlessIndex)
	isHarmless := keyed.has(harmlessIndex) && keyed != onlyHarmless && s.patterns[harmlessIndex].pattern().Match(message)
	for i := range keyed.all {
		if i < len(rules) && isHarmless && rules[i].weight != mayBeHarmless && !mayBeFatal(line) ||
			i == harmlessIndex && !keyed.has(failureIndex) {
			continue
		}
		if s.patterns[i].pattern().Match(message) {
			v.matched.add(i)
		}
	}
	if len(s.verdicts) == maxShapes {
		clear(s.verdicts)
	}
	if len(s.shape) <= 512 {
		s.verdicts[string(s.shape)] = v
	}
	return v
}

// appendShape writes each run of digits as one: 0 if it starts so, as the status of success does, and else 1.
func appendShape(shape, line []byte) []byte {
	size := len(shape)
	shape = append(shape, line...)
	for i, b := range line {
		switch {
		case !isDigit(b), b == '0' && (i == 0 || !isDigit(line[i-1])):
			shape[size] = b
			size++
		case i == 0 || !isDigit(line[i-1]):
			shape[size] = '1'
			size++
		}
	}
	return shape[:size]
}

func (s *scanner) noteHit(index int, at func() place, rank int, message []byte) {
	const comparedLines = 1000
	h := s.hits[index]
	if h == nil || h.count < comparedLines && len(h.others) < maxOthers {
		found, matches := s.patterns[index].match(message)
		if !matches {
			return // a line of the same shape did, by its numbers
		}
		switch {
		case h == nil:
			h = &hit{rule: &rules[index], first: at(), values: found, seen: []values{found}}
			s.hits[index] = h
		case !slices.ContainsFunc(h.seen, func(v values) bool { return maps.Equal(v, found) }):
			h.others = append(h.others, at())
			h.seen = append(h.seen, found)
		}
	}
	h.count++
	h.ranks.addFrom(message, rank)
}

func (s *scanner) readClue(index int, line []byte) {
	s.tries[index]++
	if index == rocmPathIndex {
		for _, match := range rocmInPath().FindAllSubmatch(line, 4) {
			if version := string(match[1]); !slices.Contains(s.installs, version) && len(s.installs) < 4 {
				s.installs = append(s.installs, version)
			}
		}
	} else if found, matches := s.patterns[index].match(line); matches {
		maps.Copy(s.clues, place{line: string(line)}.withoutSecrets(found))
		s.clues[clues[index-len(rules)].name] = "yes"
		s.tries[index] = clueTries
	}
}
