package report

import "github.com/rankprof/rankprof/internal/base/scalar"

func (rep *Report) overTimeTable() *Table {
	ranksNS := func(row Row) int64 { return row.Entry.(*Period).DurationNS() * int64(len(rep.Ranks)) }
	return &Table{
		ID: "over-time", CSV: "over-time", Title: "Over time", Priority: Page, Rows: RowsOf(rep.OverTime),
		Caption: "The ranks' totals in equal parts of the run. They are known also where the timeline has gaps.",
		Columns: []Column{
			Field("start_ns", "from", Time),
			Field("end_ns", "to", Time),
			Field("calls", "calls", Count),
			data("communication_ns"), data("wait_ns"),
			shareOfEach("communication_ns", "communicating", ranksNS),
			shareOfEach("wait_ns", "waiting", ranksNS),
			Field("timeline", "in the timeline", Share).When(scalar.OrZero(rep.Coverage).Timeline < 1),
		},
	}
}

func (rep *Report) skippedTable() *Table {
	return &Table{
		ID: "skipped", CSV: "skipped", Title: "Not in the records", Priority: Page, Rows: RowsOf(rep.Skipped),
		Columns: []Column{
			data("cause"),
			Field("count", "count", Count),
			Field("rank_count", "ranks", Count),
			Field("meaning", "of", Text),
		},
	}
}
