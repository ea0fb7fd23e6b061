package sqlitedb

import (
	"cmp"
	"strings"

	"github.com/rankprof/rankprof/internal/read/format"
	"github.com/rankprof/rankprof/internal/trace"
)

// rpdCall is what an op learns from the call that started it.
type rpdCall struct {
	process *format.Process
	name    trace.NameID
	shape   trace.ShapeID
	bytes   int64
}

// readRPD reads rocmProfileData's file, in which all processes of a job may stand together.
func (db *database) readRPD() {
	db.file.Tool = "rpd"
	db.file.Layout = "database"
	calls := db.readRPDCalls()
	callOf := map[int64]int64{}
	db.each("SELECT op_id, api_id FROM rocpd_api_ops", func(r row) { callOf[r.ColumnInt64(0)] = r.ColumnInt64(1) })
	// An op whose call was not traced goes to a process that used the same GPU.
	users := map[string]*format.Process{}
	db.each("SELECT id, gpuId FROM rocpd_op", func(r row) {
		if call := calls[callOf[r.ColumnInt64(0)]]; call != nil && users[string(r.ColumnRawText(1))] == nil {
			users[r.ColumnText(1)] = call.process
		}
	})
	if len(db.file.Processes) == 0 {
		db.file.Process(0)
	}
	db.each(`SELECT start, "end", id, gpuId, queueId, description, opType FROM op`, func(r row) {
		id := callOf[r.ColumnInt64(2)]
		call := cmp.Or(calls[id], &rpdCall{process: cmp.Or(users[r.ColumnText(3)], db.file.Processes[0]), bytes: trace.None})
		db.addRPDOp(r, call, uint64(id))
	})
	for _, p := range db.file.Processes {
		p.Clock = format.MonotonicClock
	}
}

func (db *database) addRPDOp(r row, call *rpdCall, correlation uint64) {
	p := call.process
	description := r.ColumnText(5)
	kind := r.ColumnText(6)
	interval := interval(r)
	lower := strings.ToLower(kind)
	interval.Correlation = correlation
	interval.Track = p.Tracks.ID(trace.Track{Device: cmp.Or(r.ColumnText(3), trace.AnyDevice), Name: r.ColumnText(4)})
	isTransfer := strings.Contains(lower, "copy") || strings.Contains(lower, "memcpy") ||
		format.Direction(kind) != trace.UnknownDirection
	switch {
	case isTransfer && interval.EndNS == 0:
		db.file.Skip(format.BadTimes, 1)
	case isTransfer:
		interval.Name = p.Names.ID(format.Direction(kind + description))
		p.Transfers = append(p.Transfers, trace.Transfer{Timed: interval, Bytes: call.bytes})
	case strings.Contains(lower, "kernel"), lower == "task" && description != "":
		interval.Name = p.Names.ID(cmp.Or(description, format.Unnamed))
		p.Kernels = append(p.Kernels, trace.Dispatch{Timed: interval, Shape: call.shape})
	}
}

func (db *database) readRPDCalls() map[int64]*rpdCall {
	calls := map[int64]*rpdCall{}
	db.each(`SELECT start, "end", id, pid, tid, apiName, args FROM api`, func(r row) {
		interval, ok := db.timed(r)
		if !ok {
			return
		}
		p := db.file.Process(r.ColumnInt64(3))
		name := r.ColumnText(5)
		kind, isCall := format.KindOfCall(name)
		switch {
		case name == "UserMarker":
			kind = trace.Range
			name = r.ColumnText(6)
		case strings.Contains(name, "::"):
			kind = trace.Operator
		case !isCall:
			kind = trace.Function
		}
		interval.Name, interval.Track = p.Names.ID(name), p.Tracks.ID(trace.Track{Name: r.ColumnText(4)})
		p.AddSpan(interval, kind)
		if isCall {
			calls[r.ColumnInt64(2)] = &rpdCall{process: p, name: interval.Name, bytes: trace.None}
		}
	})
	if db.has("rocpd_kernelapi") {
		db.each(db.selection("rocpd_kernelapi", "api_ptr_id", "gridX", "gridY", "gridZ", "workgroupX", "workgroupY",
			"workgroupZ",
			"groupSegmentSize", "privateSegmentSize"), func(r row) {
			if call, launched := calls[r.ColumnInt64(0)], shape(r, 1); call != nil {
				launched.Grid = format.GridInWorkItems(call.process.Names.Value(call.name), launched.Grid, launched.Workgroup)
				call.shape = call.process.Shapes.ID(launched)
			}
		})
	}
	if db.has("rocpd_copyapi") {
		db.each(db.selection("rocpd_copyapi", "api_ptr_id", "size"), func(r row) {
			if call := calls[r.ColumnInt64(0)]; call != nil && size(r, 1) > 0 {
				call.bytes = size(r, 1)
			}
		})
	}
	return calls
}
