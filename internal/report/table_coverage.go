package report

import "github.com/rankprof/rankprof/internal/base/scalar"

func (rep *Report) overTimeTable() *Table {
	share := func(label string, of func(*Period) *int64) Column {
		return Derived(label, Share, Always, func(p *Period) any {
			return shareOf(of(p), p.DurationNS()*int64(len(rep.Ranks)))
		})
	}
	return &Table{
		ID: "over-time", CSV: "over-time", Title: "Over time", Priority: Page, Rows: RowsOf(rep.OverTime),
		Caption: "The ranks' totals in equal parts of the run. They are known also where the timeline has gaps.",
		Columns: []Column{
			Field("start_ns", "from", Time, Always),
			Field("end_ns", "to", Time, Always),
			Field("calls", "calls", Count, Always),
			data("communication_ns"), data("wait_ns"),
			share("communicating", func(p *Period) *int64 { return &p.CommunicationNS }),
			share("waiting", func(p *Period) *int64 { return p.WaitNS }),
			Field("timeline", "in the timeline", Share, Always).When(scalar.OrZero(rep.Coverage).Timeline < 1),
		},
	}
}

func (rep *Report) skippedTable() *Table {
	return &Table{
		ID: "skipped", CSV: "skipped", Title: "Not in the records", Priority: Page, Rows: RowsOf(rep.Skipped),
		Columns: []Column{
			data("cause"),
			Field("count", "count", Count, Always),
			Field("rank_count", "ranks", Count, Always),
			Field("meaning", "of", Text, Always),
		},
	}
}
