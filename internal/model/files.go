package model

import "github.com/rankprof/rankprof/internal/trace"

// OtherFiles stands in the place of a path for the files that got no name.
const OtherFiles = "(other files)"

// Label names the total's records. That of a call on a file has the file's path.
func (t *Total) Label() string {
	if t.Class == trace.ClassFile {
		return t.Name + " " + t.Path
	}
	return t.Name
}

// MadeCalls reports whether the probe saw the rank do more than use files and OpenMP, as many programs do.
func (r *Rank) MadeCalls() bool {
	for _, total := range r.Totals {
		if total.Class != trace.ClassFile && total.Class != trace.ClassParallel {
			return true
		}
	}
	return false
}

// CallingThreads counts the threads that did more than use files.
func (r *Rank) CallingThreads() (count int) {
	for _, t := range r.Threads {
		if t.FileNS == 0 || t.MPINS+t.GPUCallsNS > 0 {
			count++
		}
	}
	return count
}
