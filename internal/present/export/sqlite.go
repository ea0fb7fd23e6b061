package export

import (
	"cmp"
	_ "embed" // the schema
	"errors"
	"maps"
	"math"
	"slices"
	"strings"

	"github.com/ncruces/go-sqlite3"

	"github.com/rankprof/rankprof/internal/model"
	"github.com/rankprof/rankprof/internal/trace"
	"github.com/rankprof/rankprof/internal/trace/kernelname"
)

//go:embed schema.sql
var schema string

var kindNames = [...]string{
	trace.HIP: "hip", trace.HSA: "hsa", trace.RCCL: "rccl", trace.MPI: "mpi", trace.Range: "range",
	trace.Step:     "step",
	trace.Operator: "operator", trace.Function: "function", trace.Collective: "collective",
	trace.Kernel: "kernel", trace.Copy: "copy",
}

// SQLite writes a new database at a path where there is no file.
func SQLite(path string, source *Source) error {
	conn, err := sqlite3.OpenFlags(path, sqlite3.OPEN_READWRITE|sqlite3.OPEN_CREATE)
	if err != nil {
		return err
	}
	db := &database{conn: conn, warn: source.Warn, inserts: map[string]*sqlite3.Stmt{}, names: map[string]int64{}}
	// The file takes its name only when it is whole, so it needs no journal.
	if db.err = conn.Exec("PRAGMA journal_mode = OFF; PRAGMA foreign_keys = OFF; BEGIN;" + schema); db.err == nil {
		db.err = cmp.Or(source.eachTimeline(db.writeRank), conn.Exec("COMMIT"))
	}
	for _, statement := range db.inserts {
		_ = statement.Close() // it only repeats an error of its last step
	}
	return errors.Join(db.err, conn.Close())
}

type database struct {
	conn    *sqlite3.Conn
	inserts map[string]*sqlite3.Stmt
	names   map[string]int64
	calls   int64
	warn    func(string)
	err     error // the first; nothing is written after it
}

// insert binds values, so that no name is ever read as SQL. A nil is NULL.
func (db *database) insert(table string, values ...any) {
	if db.err == nil && db.inserts[table] == nil {
		db.inserts[table], _, db.err = db.conn.Prepare("INSERT INTO " + table + " VALUES (?" +
			strings.Repeat(", ?", len(values)-1) + ")")
	}
	statement := db.inserts[table]
	for i := 0; i < len(values) && db.err == nil; i++ {
		switch value := values[i].(type) {
		case int:
			db.err = statement.BindInt(i+1, value)
		case int64:
			db.err = statement.BindInt64(i+1, value)
		case float64:
			db.err = statement.BindFloat(i+1, value)
		case bool:
			db.err = statement.BindBool(i+1, value)
		case string:
			db.err = statement.BindText(i+1, value)
		default:
			db.err = statement.BindNull(i + 1)
		}
	}
	if db.err == nil {
		db.err = statement.Exec()
	}
}

func unless[T comparable](unknown, value T) any {
	if value == unknown {
		return nil
	}
	return value
}

func (db *database) nameID(name string) int64 {
	if db.names[name] == 0 {
		db.names[name] = int64(len(db.names) + 1)
		db.insert("names", db.names[name], name, kernelname.Short(name))
	}
	return db.names[name]
}

func (db *database) writeRank(t *timeline) error {
	rank := t.rank
	var code, signal any
	if exit := rank.Exit; exit != nil && exit.Signal != "" {
		signal = exit.Signal
	} else if exit != nil {
		code = exit.Code
	}
	db.insert("ranks", rank.Rank, unless("", rank.Host), rank.Source, code, signal, unless(0, rank.WallNS), rank.Dropped,
		t.UnixOffsetNS != nil)
	db.writeWork(t, db.calls+1)
	for i := range t.Spans {
		s := &t.Spans[i]
		e := cmp.Or(t.event(i), &trace.Record{Peer: trace.None, Tag: trace.None})
		db.calls++
		db.insert("call_records", db.calls, rank.Rank, unless("", t.Tracks.Value(s.Track).Name), kindNames[s.Kind],
			db.nameID(t.Names.Value(s.Name)),
			t.at(s.StartNS), t.at(s.StartNS)+s.DurationNS(), unless(trace.None, t.bytesOf(i)),
			unless(trace.None, int64(e.Peer)), unless(trace.None, int64(e.Tag)))
	}
	for _, id := range slices.Sorted(maps.Keys(rank.Totals)) {
		total := rank.Totals[id]
		db.insert("call_totals", rank.Rank, kindNames[total.Class.Kind()], total.Name, total.Calls, total.NS)
	}
	for _, sum := range t.Sums {
		db.insert("call_totals", rank.Rank, kindNames[sum.Kind], sum.Name, sum.Calls, sum.TotalNS)
	}
	err := t.eachReading(func(r reading) { db.insert("telemetry", rank.Rank, r.measure, r.unit, r.ns, r.value) })
	return cmp.Or(err, db.writeCounters(rank), db.err)
}

func (db *database) writeWork(t *timeline, firstCall int64) {
	launch := func(work *trace.Timed) any {
		if span, isKnown := t.launches[work.Correlation]; isKnown {
			return firstCall + int64(span)
		}
		return nil
	}
	device := func(work *trace.Timed) any {
		return unless(trace.AnyDevice, cmp.Or(t.Tracks.Value(work.Track).Device, trace.AnyDevice))
	}
	for i := range t.Kernels {
		k := &t.Kernels[i]
		row := []any{
			nil, t.rank.Rank, device(&k.Timed), unless("", t.Tracks.Value(k.Track).Name), db.nameID(t.Names.Value(k.Name)),
			nil, nil, launch(&k.Timed),
		}
		if !t.Untimed {
			row[5] = t.at(k.StartNS)
			row[6] = t.at(k.StartNS) + k.DurationNS()
		}
		shape := t.Shapes.Value(k.Shape)
		message := trace.Message{Bytes: trace.None}
		for _, n := range slices.Concat(shape.Grid[:], shape.Workgroup[:],
			[]int64{shape.LDS, shape.Scratch, shape.VGPR, shape.AccumVGPR, shape.SGPR}) {
			row = append(row, unless(0, n))
		}
		if k.Message != 0 {
			message = t.Messages.Value(k.Message)
		}
		db.insert("kernel_records", append(row, unless("", message.Operation), unless(trace.None, message.Bytes))...)
	}
	for i := range t.Transfers {
		c := &t.Transfers[i]
		db.insert("copies", t.rank.Rank, device(&c.Timed), t.Names.Value(c.Name), t.at(c.StartNS),
			t.at(c.StartNS)+c.DurationNS(),
			launch(&c.Timed), unless(trace.None, c.Bytes))
	}
}

func (db *database) writeCounters(rank *model.Rank) error {
	for n, pass := range cmp.Or(rank.Profile, &model.Profile{}).Passes {
		if len(pass.Counters) == 0 {
			continue
		}
		a, err := pass.Read(func(string) bool { return true })
		if a == nil {
			return err
		} else if err != nil {
			db.warn(err.Error())
		}
		counters := slices.Sorted(maps.Keys(a.Counters))
		seen := make([]int64, a.Names.Len())
		for i, k := range a.Kernels {
			seen[k.Name]++
			for _, counter := range counters {
				if value := a.Counters[counter][i]; !math.IsNaN(value) {
					db.insert("counter_records", rank.Rank, n+1, db.nameID(a.Names.Value(k.Name)), seen[k.Name], counter, value)
				}
			}
		}
	}
	return nil
}
