package model

import "slices"

// Numbers returns the ranks' numbers.
func Numbers(ranks []*Rank) []int {
	numbers := make([]int, len(ranks))
	for i, rank := range ranks {
		numbers[i] = rank.Rank
	}
	return numbers
}

// Where returns the ranks that pass a test.
func Where(ranks []*Rank, keep func(*Rank) bool) []*Rank {
	return slices.DeleteFunc(slices.Clone(ranks), func(r *Rank) bool { return !keep(r) })
}

// Formats lists those of the profilers' files.
func (run *Run) Formats() []string {
	formats := []string{}
	for _, rank := range Where(run.Ranks, func(r *Rank) bool { return r.Profile != nil }) {
		for _, format := range rank.Profile.Formats {
			if !slices.Contains(formats, format) {
				formats = append(formats, format)
			}
		}
	}
	return formats
}
