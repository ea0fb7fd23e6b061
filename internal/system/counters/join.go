package counters

import (
	"cmp"
	"slices"

	"github.com/rankprof/rankprof/internal/trace"
)

// Join finds the same dispatch in each pass of a program: the nth launch of a kernel with one geometry.
// Row numbers and dispatch ids will not do, since one more or fewer launch of any kernel shifts them all.
// The zero value is ready for use.
type Join struct {
	rows  map[dispatchKey][]int
	count int
}

type dispatchKey struct {
	kernel          string
	grid, workgroup int64
}

// Size is the product of the sizes of a grid or workgroup, or 0 if they are unknown.
func Size(sizes [3]int64) int64 { return sizes[0] * max(1, sizes[1]) * max(1, sizes[2]) }

// Len is the number of distinct dispatches so far.
func (j *Join) Len() int { return j.count }

// Add returns the row of each of a pass's kernels. Dispatches that are new get the next rows, in order of starting.
func (j *Join) Add(pass *trace.Activity) []int {
	if j.rows == nil {
		j.rows = map[dispatchKey][]int{}
	}
	// Profilers write a dispatch when it ends, or when a buffer fills.
	order := make([]int, len(pass.Kernels))
	for i := range order {
		order[i] = i
	}
	slices.SortStableFunc(order, func(a, b int) int {
		first := &pass.Kernels[a]
		second := &pass.Kernels[b]
		return cmp.Or(cmp.Compare(first.StartNS, second.StartNS), cmp.Compare(first.Correlation, second.Correlation))
	})
	rows := make([]int, len(order))
	seen := map[dispatchKey]int{}
	for _, i := range order {
		shape := pass.Shapes.Value(pass.Kernels[i].Shape)
		key := dispatchKey{pass.Names.Value(pass.Kernels[i].Name), Size(shape.Grid), Size(shape.Workgroup)}
		occurrence := seen[key]
		seen[key]++
		if occurrence == len(j.rows[key]) {
			j.rows[key] = append(j.rows[key], j.count)
			j.count++
		}
		rows[i] = j.rows[key][occurrence]
	}
	return rows
}
