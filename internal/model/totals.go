package model

import (
	"maps"
	"slices"

	"github.com/rankprof/rankprof/internal/trace"
)

// TotalsByName sums the rank's Totals over their sites and files.
func (r *Rank) TotalsByName() []Total {
	type key struct {
		name  string
		class trace.Class
	}
	var sums []Total
	positions := map[key]int{}
	for _, id := range slices.Sorted(maps.Keys(r.Totals)) {
		total := r.Totals[id]
		position, isKnown := positions[key{total.Name, total.Class}]
		if !isKnown {
			position = len(sums)
			positions[key{total.Name, total.Class}] = position
			sums = append(sums, Total{Name: total.Name, Class: total.Class, HasBytes: total.HasBytes, Role: total.Role})
		}
		sums[position].Add(total)
	}
	return sums
}

// Add adds another's sums.
func (t *Total) Add(other *Total) {
	t.Calls += other.Calls
	t.NS += other.NS
	t.Bytes += other.Bytes
	t.MeanWorkNS += other.MeanWorkNS
	t.MostWorkNS += other.MostWorkNS
}
