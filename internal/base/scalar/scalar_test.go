package scalar

import (
	"slices"
	"testing"
)

func TestMedians(t *testing.T) {
	for _, c := range []struct {
		values       []float64
		median, high float64
	}{{nil, 0, 0}, {[]float64{9, 1, 4}, 4, 4}, {[]float64{9, 1, 4, 3}, 3.5, 4}} {
		before := slices.Clone(c.values)
		if median, high := Median(c.values), HighMedian(c.values); median != c.median || high != c.high {
			t.Errorf("%v: got %v and %v, want %v and %v", before, median, high, c.median, c.high)
		}
		if !slices.Equal(before, c.values) {
			t.Errorf("%v was reordered", before)
		}
	}
}
