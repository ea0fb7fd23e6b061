package sqlitedb

import (
	"bytes"
	"cmp"
	"slices"

	"github.com/ncruces/go-sqlite3"

	"github.com/rankprof/rankprof/internal/read/format"
	"github.com/rankprof/rankprof/internal/trace"
)

func (db *database) isRocprofTable(name string) bool {
	columns := db.columns(name)
	return slices.Contains(columns, "Index") &&
		(slices.Contains(columns, "KernelName") || slices.Contains(columns, "BeginNs"))
}

// readRocprof reads the database of the first rocprof. An Index in OPS or COPY is that of the call in HIP or HSA.
// Kernels are in KERN (A in early releases) when they were profiled, and in OPS when HIP was traced.
func (db *database) readRocprof() {
	db.file.Tool = "rocprof"
	db.file.Layout = "database"
	sizes := map[uint64]int64{}
	for _, table := range []string{"HIP", "HSA", "rocTX"} {
		if db.isRocprofTable(table) {
			db.readRocprofCalls(table, sizes)
		}
	}
	for _, table := range []string{"KERN", "A"} {
		if db.isRocprofTable(table) {
			db.readRocprofKernels(table)
		}
	}
	profiled := map[*format.Process][]trace.Dispatch{}
	for _, p := range db.file.Processes {
		profiled[p] = p.Kernels
		p.Kernels = nil
	}
	for _, table := range []string{"OPS", "COPY"} {
		if db.isRocprofTable(table) {
			db.readRocprofOperations(table, sizes)
		}
	}
	if len(db.file.Processes) == 0 {
		db.file.Process(0)
	}
	for _, p := range db.file.Processes {
		if kernels := profiled[p]; len(kernels) > 0 && (len(p.Kernels) == 0 || kernels[0].EndNS != 0 || p.Counters != nil) {
			p.Kernels = kernels
		}
		p.Clock = format.BootClock
		p.SettleRocprofCopies()
	}
}

func (db *database) readRocprofCalls(table string, sizes map[uint64]int64) {
	kind := format.KindOfDomain(table)
	db.each(db.selection(table, "BeginNs", "EndNs", "Index", "pid", "tid", "Name", "args"), func(r row) {
		if interval, ok := db.timed(r); ok {
			p := db.file.Process(r.ColumnInt64(3))
			interval.Name, interval.Track = p.NameOf(r.ColumnRawText(5)), p.Tracks.ID(trace.Track{Name: r.ColumnText(4)})
			name := p.Names.Value(interval.Name)
			// Ranges, and the rows that rocprof adds for dispatches, are counted with numbers that calls have too.
			if bytes := format.BytesInCall(name, r.ColumnRawText(6)); kind == trace.Range || name == "hsa_dispatch" {
				interval.Correlation = 0
			} else if bytes != trace.None {
				sizes[interval.Correlation] = bytes
			}
			p.AddSpan(interval, kind)
		}
	})
}

func (db *database) readRocprofKernels(table string) {
	const firstCounter = 15
	// Counters stand between obj and the times.
	columns := db.columns(table)
	var counters []string
	if obj := slices.Index(columns, "obj"); obj >= 0 {
		counters = slices.DeleteFunc(columns[obj+1:], func(name string) bool {
			return slices.Contains([]string{"DispatchNs", "BeginNs", "EndNs", "CompleteNs", "DurationNs"}, name)
		})
	}
	wanted := slices.DeleteFunc(slices.Clone(counters), func(name string) bool {
		return db.options.Counters == nil || !db.options.Counters(name)
	})
	db.each(db.selection(table, append([]string{"BeginNs", "EndNs", "", "pid", "KernelName", "gpu-id", "queue-id",
		"grd", "wgr", "lds", "scr", "arch_vgpr|vgpr", "accum_vgpr", "sgpr", ""}, wanted...)...), func(r row) {
		p := db.file.Process(r.ColumnInt64(3))
		interval := interval(r)
		interval.Name = cmp.Or(p.NameOf(bytes.Trim(r.ColumnRawText(4), `"`)), p.Names.ID(format.Unnamed))
		interval.Track = p.Tracks.ID(trace.Track{Device: cmp.Or(r.ColumnText(5), trace.AnyDevice), Name: r.ColumnText(6)})
		shape := trace.Shape{
			Grid: [3]int64{r.ColumnInt64(7)}, Workgroup: [3]int64{r.ColumnInt64(8)}, LDS: r.ColumnInt64(9),
			Scratch: r.ColumnInt64(10),
			VGPR:    r.ColumnInt64(11), AccumVGPR: r.ColumnInt64(12), SGPR: r.ColumnInt64(13),
		}
		for i, name := range wanted {
			if kind := r.ColumnType(firstCounter + i); kind == sqlite3.INTEGER || kind == sqlite3.FLOAT {
				p.AddCount(name, len(p.Kernels), r.ColumnFloat(firstCounter+i))
			}
		}
		p.Kernels = append(p.Kernels, trace.Dispatch{Timed: interval, Shape: p.Shapes.ID(shape)})
		p.CounterNames = counters
	})
}

func (db *database) readRocprofOperations(table string, sizes map[uint64]int64) {
	db.each(db.selection(table, "BeginNs", "EndNs", "Index", "pid", "Name", "dev-id", "queue-id"), func(r row) {
		p := db.file.Process(r.ColumnInt64(3))
		name := r.ColumnText(4)
		interval := interval(r)
		operation := format.OperationNamed(name)
		interval.Track = p.Tracks.ID(trace.Track{Device: cmp.Or(r.ColumnText(5), trace.AnyDevice), Name: r.ColumnText(6)})
		switch {
		case operation == format.OpBarrier:
		case operation == format.OpKernel && table == "OPS":
			interval.Name = p.Names.ID(cmp.Or(name, format.Unnamed))
			p.Kernels = append(p.Kernels, trace.Dispatch{Timed: interval})
		case interval.EndNS == 0:
			db.file.Skip(format.BadTimes, 1)
		default:
			interval.Name = p.Names.ID(format.Direction(name))
			p.Transfers = append(p.Transfers, trace.Transfer{
				Timed: interval, Bytes: cmp.Or(sizes[interval.Correlation], trace.None),
			})
		}
	})
}
