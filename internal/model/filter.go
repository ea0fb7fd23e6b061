package model

import (
	"regexp"
	"time"
)

// Filter narrows a report. The zero value chooses everything.
type Filter struct {
	Ranks  RankSet
	Kernel *regexp.Regexp
	Range  string
	// HangAfter is how long a wait must be to be called a hang. 0 leaves that to the analysis.
	HangAfter time.Duration
}

// HasKernel reports whether a kernel is chosen by its name.
func (f Filter) HasKernel(name string) bool { return f.Kernel == nil || f.Kernel.MatchString(name) }

// HasRank reports whether a rank is chosen.
func (f Filter) HasRank(rank *Rank) bool { return f.Ranks.Has(rank.Rank) }
