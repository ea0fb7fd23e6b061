package trace

import (
	"cmp"
	"iter"
	"math"
	"slices"
	"sort"
)

// Interval is the time from StartNS up to EndNS.
type Interval struct {
	StartNS int64 `json:"start_ns"`
	EndNS   int64 `json:"end_ns"`
}

// Always holds every time, and leaves room to compute with its ends.
var Always = Interval{math.MinInt64 / 2, math.MaxInt64 / 2}

// DurationNS is how long it is.
func (i Interval) DurationNS() int64 { return i.EndNS - i.StartNS }

// Has reports whether a time is in the interval. Its end is not.
func (i Interval) Has(ns int64) bool { return i.StartNS <= ns && ns < i.EndNS }

// Clip returns the part that lies in other. If there is none, the result has no duration.
func (i Interval) Clip(other Interval) Interval {
	start := max(i.StartNS, other.StartNS)
	return Interval{start, max(start, min(i.EndNS, other.EndNS))}
}

// Join returns the shortest interval that holds both.
func (i Interval) Join(other Interval) Interval {
	return Interval{min(i.StartNS, other.StartNS), max(i.EndNS, other.EndNS)}
}

// IsZero reports whether it is the zero Interval, which stands for no time at all.
func (i Interval) IsZero() bool { return i == Interval{} }

// Extend makes it hold another too. The zero Interval holds nothing, on either side.
func (i *Interval) Extend(other Interval) {
	if i.IsZero() {
		*i = other
	} else if !other.IsZero() {
		*i = i.Join(other)
	}
}

// Shift returns it later by some time. The zero Interval stays as it is.
func (i Interval) Shift(ns int64) Interval {
	if i.IsZero() {
		return i
	}
	return Interval{i.StartNS + ns, i.EndNS + ns}
}

// Intervals are in order and apart. Union makes them so.
type Intervals []Interval

// Union sorts a list, and joins the intervals that touch.
func Union(list []Interval) (union Intervals) {
	slices.SortFunc(list, func(a, b Interval) int { return cmp.Compare(a.StartNS, b.StartNS) })
	for _, next := range list {
		if last := len(union) - 1; last >= 0 && next.StartNS <= union[last].EndNS {
			union[last] = union[last].Join(next)
		} else {
			union = append(union, next)
		}
	}
	return union
}

// Within yields their parts that lie in an interval.
func (all Intervals) Within(bounds Interval) iter.Seq[Interval] {
	return func(yield func(Interval) bool) {
		first := sort.Search(len(all), func(i int) bool { return all[i].EndNS > bounds.StartNS })
		for _, next := range all[first:] {
			if next.StartNS >= bounds.EndNS || !yield(next.Clip(bounds)) {
				return
			}
		}
	}
}

// Overlaps reports whether any of them reaches into an interval.
func (all Intervals) Overlaps(bounds Interval) bool {
	for range all.Within(bounds) {
		return true
	}
	return false
}

// Intersect returns the time that both have.
func (all Intervals) Intersect(others Intervals) (common Intervals) {
	for _, other := range others {
		common = slices.AppendSeq(common, all.Within(other))
	}
	return common
}

// DurationNS is their total length.
func (all Intervals) DurationNS() (ns int64) {
	for _, one := range all {
		ns += one.DurationNS()
	}
	return ns
}

// Complement returns all other time.
func (all Intervals) Complement() (others Intervals) {
	from := Always.StartNS
	for _, one := range append(slices.Clip(all), Interval{Always.EndNS, Always.EndNS}) {
		if from < one.StartNS {
			others = append(others, Interval{from, one.StartNS})
		}
		from = one.EndNS
	}
	return others
}

// ShareOf is how much of an interval they cover, from 0 to 1.
func (all Intervals) ShareOf(whole Interval) float64 {
	if whole.DurationNS() <= 0 {
		return 1
	}
	return float64(all.Intersect(Intervals{whole}).DurationNS()) / float64(whole.DurationNS())
}

// Part returns the nth of count equal parts.
func (i Interval) Part(n, count int) Interval {
	at := func(n int) int64 { return i.StartNS + int64(float64(i.DurationNS())*float64(n)/float64(count)) }
	return Interval{at(n), at(n + 1)}
}
