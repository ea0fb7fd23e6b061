package views

import (
	"cmp"
	"maps"
	"slices"

	"github.com/rankprof/rankprof/internal/report"
)

// Matrix is who sends to whom, column by column and in order of sender. If there are too many pairs,
// Group neighbouring ranks count as one, and From and To are the first ranks of groups.
type Matrix struct {
	Size     int     `json:"size"`
	Group    int     `json:"group"`
	From     []int   `json:"from"`
	To       []int   `json:"to"`
	Messages []int64 `json:"messages"`
	Bytes    []int64 `json:"bytes"`
	Complete bool    `json:"complete"`
}

func matrixOf(traffic *report.Traffic, limit int) *Matrix {
	if traffic == nil || len(traffic.Pairs) == 0 {
		return nil
	}
	matrix := &Matrix{Group: 1, Complete: traffic.Complete}
	flows := slices.Clone(traffic.Pairs)
	for _, f := range flows {
		matrix.Size = max(matrix.Size, f.From+1, f.To+1)
	}
	for len(flows) > limit {
		matrix.Group *= 2
		flows = grouped(flows, matrix.Group)
	}
	slices.SortFunc(flows, func(a, b report.Flow) int { return cmp.Or(a.From-b.From, a.To-b.To) })
	for _, f := range flows {
		matrix.From = append(matrix.From, f.From)
		matrix.To = append(matrix.To, f.To)
		matrix.Messages = append(matrix.Messages, f.Messages)
		matrix.Bytes = append(matrix.Bytes, f.Bytes)
	}
	return matrix
}

func grouped(flows []report.Flow, group int) []report.Flow {
	sums := map[[2]int]report.Flow{}
	for _, f := range flows {
		key := [2]int{f.From - f.From%group, f.To - f.To%group}
		sums[key] = report.Flow{
			From: key[0], To: key[1], Messages: sums[key].Messages + f.Messages, Bytes: sums[key].Bytes + f.Bytes,
		}
	}
	return slices.Collect(maps.Values(sums))
}
