package lists

import (
	"cmp"
	"slices"
	"testing"

	"pgregory.net/rapid"
)

func TestGroupsAreAStableSortByKey(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		list := rapid.SliceOf(rapid.IntRange(0, 99)).Draw(t, "list")
		given := slices.Clone(list)
		lastDigit := func(n int) int { return n % 10 }
		groups, keys := GroupBy(list, lastDigit)
		var joined []int
		for _, key := range Set(keys) {
			joined = append(joined, groups[key]...)
		}
		if sorted := SortedBy(list, lastDigit); !slices.Equal(joined, sorted) {
			t.Fatalf("the groups give %v, and sorting %v", joined, sorted)
		}
		firstAt := func(key int) int { return slices.Index(Map(list, lastDigit), key) }
		if !slices.IsSortedFunc(keys, func(a, b int) int { return cmp.Compare(firstAt(a), firstAt(b)) }) {
			t.Fatalf("the keys %v are not in the order in which they occur", keys)
		}
		if !slices.Equal(list, given) {
			t.Fatalf("the list became %v", list)
		}
	})
}

func TestEmptyResultsAreNotNil(t *testing.T) {
	isOdd := func(n int) bool { return n%2 == 1 }
	if Map(nil, isOdd) == nil || Where([]int{2}, isOdd) == nil {
		t.Error("JSON would have null for an empty list")
	}
}
