package model

import (
	"regexp"
	"time"
)

// Choice narrows a report. The zero value chooses everything.
type Choice struct {
	Ranks  RankSet
	Kernel *regexp.Regexp
	Range  string
	// HangAfter is how long a wait must be to be called a hang. 0 leaves that to the analysis.
	HangAfter time.Duration
}

// HasKernel reports whether a kernel is chosen by its name.
func (c Choice) HasKernel(name string) bool { return c.Kernel == nil || c.Kernel.MatchString(name) }
