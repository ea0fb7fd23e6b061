package report

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/rankprof/rankprof/internal/base/scalar"
	"github.com/rankprof/rankprof/internal/base/words"
	"github.com/rankprof/rankprof/internal/trace"
)

func (rep *Report) callTable() *Table {
	t := &Table{ID: "calls", CSV: "spread", Title: "Calls", Priority: Always, Least: 3, Most: 7}
	if rep.knowsSites() {
		t.Priority = Full // the sites say the same, and where
	}
	var totalNS int64
	for _, c := range rep.Calls {
		totalNS += c.TotalNS
	}
	return t.withSpread("call", rep.Calls, totalNS)
}

func (rep *Report) rangeTable() *Table {
	t := &Table{ID: "ranges", Title: "Ranges", Priority: Screen, Least: 2, Most: 5}
	return t.withSpread("range", rep.Ranges, 0) // ranges nest, so they are shares of nothing
}

func (t *Table) withSpread(noun string, calls []CallSpread, wholeNS int64) *Table {
	several := slices.ContainsFunc(calls, func(c CallSpread) bool { return c.Ranks > 1 || c.MaxRank != calls[0].MaxRank })
	if several {
		t.Heading = t.Title + ": time a rank, over the ranks that have them"
		t.Caption = "The total is over all ranks. The other times are those of a rank that has the " + noun + "."
	}
	t.Rows = RowsOf(calls)
	t.Columns = []Column{
		Field("name", noun, Name),
		Field("calls", "count", Count),
		data("total_ns"),
		Field("bytes", "bytes", Bytes),
		Derived("GPU", Time, func(c *CallSpread) any {
			return onlyIf[any](c.GPUNS != nil, scalar.OrZero(c.GPUNS)/int64(max(1, c.Ranks)))
		}),
		shown("total_ns", "total", Time).only(cmp.Or(onlyIf(several, Page), Always)),
		share("total_ns", "share", wholeNS).only(Page),
		detail("rank_count", "ranks", Count).When(several),
		Field("min_ns", "min", Time).When(several),
		Field("min_rank", "rank", Rank).When(several),
		Field("mean_ns", "mean", Time).When(several),
		Field("max_ns", "max", Time).When(several),
		Field("max_rank", "rank", Rank).When(several),
	}
	return t
}

// functionTable lists the functions of one language in which time was spent.
func (rep *Report) functionTable(language string) *Table {
	const leastSamples = 10 // below which shares say nothing
	var ranks, samples, lost int64
	for _, r := range rep.Ranks {
		if r.Sampling != nil {
			ranks++
			samples += r.Sampling.Samples
			lost += r.Sampling.Lost
		}
	}
	sampledNS := scalar.OrZero(rep.SampledNS)
	t := &Table{
		ID: "functions", Title: "Functions", Heading: "Functions: self time a rank, by samples",
		Priority: Always, Least: 3, Most: 7,
		Rows: RowsWhere(rep.Functions, func(f *FunctionSpread) bool { return f.Language == language && f.OwnNS > 0 }),
		Columns: []Column{
			Field("name", "function", Symbol).cutTo(36),
			share("own_ns", "self", sampledNS),
			share("total_ns", "total", sampledNS),
			Derived("mean", Time, func(f *FunctionSpread) any { return f.OwnNS / max(1, ranks) }),
			Field("max_own_ns", "max", Time).When(ranks > 1),
			Field("max_rank", "rank", Rank).When(ranks > 1),
			Derived("where", Symbol, placeOf).cutTo(20),
		},
	}
	if language == Python {
		t.ID = "python"
		t.Title = "Python functions"
		t.Heading = "Python functions: wall time a rank, with the native code that they call"
	}
	if 20*lost > samples {
		t.Heading += fmt.Sprintf("; %s more were lost", words.Percent(lost, samples))
	}
	if samples < leastSamples {
		t.Priority = Full
	}
	return t
}

func placeOf(f *FunctionSpread) any {
	return cmp.Or(sourceOf(f.File, f.Line), sourceOf(f.Library, nil))
}

// sourceOf is an Abbreviation such as "cg.c:40", or nil without a file.
func sourceOf(file *string, line *int) any {
	path := scalar.OrZero(file)
	suffix := onlyIf(line != nil, fmt.Sprint(":", scalar.OrZero(line)))
	return onlyIf[any](path != "", Abbreviation{trace.ShortFile(path) + suffix, path + suffix})
}

func (rep *Report) trafficTable() *Table {
	traffic := scalar.OrZero(rep.Traffic)
	return &Table{
		CSV: "traffic", Title: "Messages", Priority: Screen, Least: 2, Most: 5, Rows: RowsOf(traffic.Pairs),
		Heading: "Messages: who sends how much to whom" + onlyIf(!traffic.Complete, "; some are missing"),
		Columns: []Column{
			Field("from", "from", Rank),
			Field("to", "to", Rank),
			Field("messages", "count", Count),
			Field("bytes", "bytes", Bytes),
		},
	}
}

func (rep *Report) clockTable() *Table {
	clocks := scalar.OrZero(rep.Clocks)
	return &Table{
		ID: "clocks", CSV: "clocks", Title: "Clocks", Priority: Page, Rows: RowsOf(clocks.Hosts),
		Caption: "How far each host's clock is ahead of that of " + clocks.Reference +
			", as measured by the job's own collectives.",
		Columns: []Column{
			Field("host", "host", Name),
			Field("offset_ns", "offset", Time),
			Field("drift_ppm", "drift, ppm", Number),
			Field("error_ns", "error at most", Time),
			Field("collectives", "collectives", Count),
		},
	}
}
