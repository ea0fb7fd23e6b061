package sqlitedb

import (
	"github.com/ncruces/go-sqlite3"

	"github.com/rankprof/rankprof/internal/read/format"
	"github.com/rankprof/rankprof/internal/trace"
)

// interval reads a row's first three columns: start, end and correlation id. It has no times if they cannot be used.
func interval(r row) trace.Timed {
	interval := trace.Timed{Correlation: uint64(r.ColumnInt64(2))}
	if start, end := r.ColumnInt64(0), r.ColumnInt64(1); format.IsStamped(start, end) {
		interval.StartNS = start
		interval.EndNS = end
	}
	return interval
}

// timed is interval for a record that is of no use without times.
func (db *database) timed(r row) (trace.Timed, bool) {
	interval := interval(r)
	if interval.EndNS == 0 {
		db.file.Skip(format.BadTimes, 1)
	}
	return interval, interval.EndNS != 0
}

// shape reads eight columns: the grid, the workgroup, LDS and scratch.
func shape(r row, first int) trace.Shape {
	return trace.Shape{
		Grid:      [3]int64{r.ColumnInt64(first), r.ColumnInt64(first + 1), r.ColumnInt64(first + 2)},
		Workgroup: [3]int64{r.ColumnInt64(first + 3), r.ColumnInt64(first + 4), r.ColumnInt64(first + 5)},
		LDS:       r.ColumnInt64(first + 6), Scratch: r.ColumnInt64(first + 7),
	}
}

func size(r row, column int) int64 {
	if r.ColumnType(column) != sqlite3.INTEGER {
		return trace.None
	}
	return max(r.ColumnInt64(column), trace.None)
}
