package model

import "regexp"

// Choice narrows a report. The zero value chooses everything.
type Choice struct {
	Ranks  RankSet
	Kernel *regexp.Regexp
	Range  string
}

// HasKernel reports whether a kernel is chosen by its name.
func (c Choice) HasKernel(name string) bool { return c.Kernel == nil || c.Kernel.MatchString(name) }
