// Package scalar has the few helpers for single values that the standard library lacks: values that may be unknown,
// which results hold as pointers, and medians.
package scalar

import "slices"

// OrZero returns the value, or zero if it is unknown.
func OrZero[T any](pointer *T) (value T) {
	if pointer != nil {
		value = *pointer
	}
	return value
}

// UnlessZero returns the value as known, unless it is zero.
func UnlessZero[T comparable](value T) *T {
	if value == *new(T) {
		return nil
	}
	return &value
}

// Sum is unknown if either part is.
func Sum(a, b *int64) *int64 {
	if a == nil || b == nil {
		return nil
	}
	return new(*a + *b)
}

type number interface {
	~int | ~int64 | ~float32 | ~float64
}

// Median returns the middle value, or the mean of the two middle ones. It is 0 if there are none.
func Median[T number](values []T) T {
	low, high := middles(values)
	return (low + high) / 2
}

// HighMedian is Median, but takes the larger of two middle values, so that the result is one that was measured.
func HighMedian[T number](values []T) T {
	_, high := middles(values)
	return high
}

// LowMedian takes the smaller of two middle values.
func LowMedian[T number](values []T) T {
	low, _ := middles(values)
	return low
}

func middles[T number](values []T) (low, high T) {
	if len(values) == 0 {
		return 0, 0
	}
	var few [16]T // spares most callers an allocation
	sorted := append(few[:0], values...)
	slices.Sort(sorted)
	return sorted[(len(sorted)-1)/2], sorted[len(sorted)/2]
}
