package outcome

import (
	"github.com/rankprof/rankprof/internal/base/scalar"
	"github.com/rankprof/rankprof/internal/model"
	"github.com/rankprof/rankprof/internal/report"
)

// causes lists the ways in which something that happened is not in the report's records.
var causes = []struct {
	id, meaning string
	count       func(*model.Rank) int64
}{
	{"thinned_calls", "calls that --max-size left out of the timeline; the totals have them",
		func(r *model.Rank) int64 { return r.Thinned }},
	{"lost_calls", "calls that could not be written or read; the totals have them",
		func(r *model.Rank) int64 { return r.Dropped - r.Thinned }},
	{"lost_samples", "stack samples that were due, and could not be taken or kept",
		func(r *model.Rank) int64 { return scalar.OrZero(r.Stacks).Lost }},
	{"damaged_bytes", "bytes in the middle of a log that belong to no whole block",
		func(r *model.Rank) int64 { return r.Skipped.DamagedBytes }},
	{"cut_bytes", "bytes after the last whole block of a log",
		func(r *model.Rank) int64 { return r.Skipped.CutBytes }},
	{"malformed_blocks", "whole blocks of a log whose content makes no sense",
		func(r *model.Rank) int64 { return r.Skipped.MalformedBlocks }},
	{"unknown_blocks", "blocks that only a later release can read",
		func(r *model.Rank) int64 { return r.Skipped.UnknownBlocks }},
	{"unusable_records", "records in a profiler's files that could not be used",
		func(r *model.Rank) int64 { return int64(scalar.OrZero(r.Profile).Skipped) }},
}

// Skipped counts by cause what the recording of some ranks lacks, or what could not be read of it.
func Skipped(ranks []*model.Rank) []report.Skipped {
	list := []report.Skipped{}
	for _, cause := range causes {
		row := report.Skipped{Cause: cause.id, Meaning: cause.meaning}
		for _, rank := range ranks {
			if count := cause.count(rank); count > 0 {
				row.Count += count
				row.Ranks++
			}
		}
		if row.Count > 0 {
			list = append(list, row)
		}
	}
	return list
}
