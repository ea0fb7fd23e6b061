package model

import (
	"slices"

	"github.com/rankprof/rankprof/internal/base/lists"
)

// Numbers returns the ranks' numbers.
func Numbers(ranks []*Rank) []int {
	return lists.Map(ranks, func(r *Rank) int { return r.Rank })
}

// Where returns the ranks that pass a test.
func Where(ranks []*Rank, keep func(*Rank) bool) []*Rank {
	return lists.Where(ranks, keep)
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
