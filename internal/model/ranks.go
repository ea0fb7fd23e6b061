package model

import (
	"fmt"
	"strconv"
	"strings"
)

// RankSet is a choice of ranks. The empty set stands for all.
type RankSet []rankSpan

type rankSpan struct{ first, last int }

// ParseRankSet reads a list such as "0,4-7", or "all".
func ParseRankSet(text string) (RankSet, error) {
	if text == "all" {
		return nil, nil
	}
	var set RankSet
	for item := range strings.SplitSeq(text, ",") {
		from, to, isSpan := strings.Cut(strings.TrimSpace(item), "-")
		if !isSpan {
			to = from
		}
		first, errFirst := strconv.Atoi(from)
		last, errLast := strconv.Atoi(to)
		if errFirst != nil || errLast != nil || last < first {
			return nil, fmt.Errorf("%q is neither a rank nor a rising range; write a list such as 0,4-7", item)
		}
		set = append(set, rankSpan{first, last})
	}
	return set, nil
}

// Has reports whether the rank is chosen.
func (s RankSet) Has(rank int) bool {
	for _, span := range s {
		if span.first <= rank && rank <= span.last {
			return true
		}
	}
	return len(s) == 0
}
