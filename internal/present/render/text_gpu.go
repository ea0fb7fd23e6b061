package render

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/rankprof/rankprof/internal/base/scalar"
	"github.com/rankprof/rankprof/internal/base/words"
	"github.com/rankprof/rankprof/internal/report"
)

// topTable writes the first rows under a title. The first column is cut to the room that the others leave.
func topTable[Row any](title string, columns []column[Row], rows []Row, limit int) []string {
	shown := rows[:min(len(rows), limit)]
	if len(shown) == 0 {
		return nil
	} else if len(shown) < len(rows) {
		title += fmt.Sprintf(" (%d of %d)", len(shown), len(rows))
	}
	if name := columns[0].cell; limit != Everything.rows {
		room := screenWidth - 2
		for _, line := range tableLines(columns[1:], shown) {
			room = min(room, screenWidth-2-utf8.RuneCountInString(line))
		}
		columns[0].cell = func(row Row) string { return shorten(words.Printable(name(row)), room) }
	}
	return append([]string{title}, tableLines(columns, shown)...)
}

func duration(ns *int64) string { return optional(ns, words.Duration) }

func number[N int | int64](n N) string { return fmt.Sprint(n) }

func gpuLines(rep *report.Report, limit int) []string {
	ranks := slices.DeleteFunc(slices.Clone(rep.Ranks), func(r rankRow) bool { return r.GPU == nil })
	if len(ranks) == 0 {
		return nil
	}
	title := "GPU time, from the first work to the last; communication and copies where nothing hides them"
	shown := ranks
	if len(ranks) > limit {
		shown = tellingGPUs(rep, ranks, limit)
		title = fmt.Sprintf("GPU time of %d of %d ranks; communication and copies where nothing hides them", len(shown),
			len(ranks))
	}
	if !slices.ContainsFunc(ranks, func(r rankRow) bool { return r.GPU.SpanNS != nil }) {
		title = "GPU time: the recording does not say when kernels ran"
	}
	share := func(title string, part func(*report.GPUTime) *int64) column[rankRow] {
		return column[rankRow]{title, false, func(r rankRow) string {
			return optional(part(r.GPU), func(ns int64) string { return words.Percent(ns, *r.GPU.SpanNS) })
		}}
	}
	several := slices.ContainsFunc(ranks, func(r rankRow) bool { return scalar.OrZero(r.GPU.Devices) > 1 })
	isForeign := rep.Run.Foreign
	lines := append([]string{title}, tableLines([]column[rankRow]{
		{"rank", false, func(r rankRow) string { return number(r.Rank) }},
		{"GPUs", false, func(r rankRow) string { return onlyIf(several, optional(r.GPU.Devices, number)) }},
		{"kernels", false, func(r rankRow) string { return number(r.GPU.KernelCount) }},
		{"in kernels", false, func(r rankRow) string { return duration(r.GPU.KernelTotalNS) }},
		{"span", false, func(r rankRow) string { return duration(r.GPU.SpanNS) }},
		share("compute", func(g *report.GPUTime) *int64 { return g.ComputeNS }),
		share("comm", func(g *report.GPUTime) *int64 { return g.ExposedCommNS }),
		share("copies", func(g *report.GPUTime) *int64 { return g.ExposedCopyNS }),
		share("idle", func(g *report.GPUTime) *int64 { return g.IdleNS }),
		{"waiting", false, func(r rankRow) string { return onlyIf(isForeign, duration(r.WaitNS)) }},
		{"caused", false, func(r rankRow) string { return onlyIf(isForeign, duration(r.CausedWaitNS)) }},
	}, shown)...)
	return append(lines, idleLine(ranks)...)
}

func idleLine(ranks []rankRow) []string {
	var sums [5]int64
	var idleNS int64
	for _, r := range ranks {
		if c := r.GPU.IdleCauses; c != nil {
			for i, ns := range []int64{c.LateLaunchNS, c.SynchronisingNS, c.CommunicatingNS, c.QueuedNS, c.UnknownNS} {
				sums[i] += ns
				idleNS += ns
			}
		}
	}
	var parts []string
	for i, cause := range []string{"launched late", "host synchronises", "host communicates", "queued", "unknown"} {
		if 100*sums[i] > idleNS {
			parts = append(parts, words.Percent(sums[i], idleNS)+" "+cause)
		}
	}
	if len(parts) == 0 {
		return nil
	}
	return wrap("  why idle: ", strings.Join(parts, ", "))
}

// tellingGPUs picks those at fault, a typical one, and the extremes.
func tellingGPUs(rep *report.Report, ranks []rankRow, limit int) []rankRow {
	wanted := ranksAtFault(rep, limit)
	last := len(ranks) - 1
	by := func(key func(*report.GPUTime) *int64) []rankRow {
		return slices.SortedStableFunc(slices.Values(ranks), func(a, b rankRow) int {
			return cmp.Compare(scalar.OrZero(key(b.GPU)), scalar.OrZero(key(a.GPU)))
		})
	}
	compute := by(func(g *report.GPUTime) *int64 { return cmp.Or(g.ComputeNS, &g.KernelCount) })
	idle := by(func(g *report.GPUTime) *int64 { return g.IdleNS })
	comm := by(func(g *report.GPUTime) *int64 { return g.ExposedCommNS })
	for _, r := range slices.Concat([]rankRow{
		compute[last/2], compute[0], idle[0], comm[0], compute[last], idle[last], comm[last],
	}, ranks[:limit]) {
		wanted = append(wanted, r.Rank)
	}
	return rowsOf(ranks, wanted, limit)
}

func sizes(list []int64) string {
	for len(list) > 1 && list[len(list)-1] == 1 {
		list = list[:len(list)-1]
	}
	return strings.Trim(strings.ReplaceAll(fmt.Sprint(list), " ", "x"), "[]")
}

func kernelLines(rep *report.Report, limit int) []string {
	var totalNS int64
	for _, r := range rep.Ranks {
		totalNS += scalar.OrZero(scalar.OrZero(r.GPU).KernelTotalNS)
	}
	type kernel = report.KernelReport
	title := "Kernels"
	if len(rep.Ranks) > 1 {
		title = "Kernels, summed over ranks"
	}
	lines := topTable(title, []column[kernel]{
		{"kernel", true, func(k kernel) string { return k.ShortName }},
		{"calls", false, func(k kernel) string { return number(k.Calls) }},
		{"total", false, func(k kernel) string { return duration(k.TotalNS) }},
		{"share", false, func(k kernel) string {
			return optional(k.TotalNS, func(ns int64) string { return words.Percent(ns, totalNS) })
		}},
		{"mean", false, func(k kernel) string { return duration(k.MeanNS) }},
		{"stddev", false, func(k kernel) string { return onlyIf(k.Calls > 1, duration(k.StddevNS)) }},
		{"grid/group", false, func(k kernel) string {
			g := scalar.OrZero(k.Geometry)
			text := sizes(g.Grid) + "/" + sizes(g.Workgroup)
			return onlyIf(g.Grid != nil && g.Workgroup != nil && (len(text) <= 18 || limit == Everything.rows),
				text+onlyIf(g.Dispatches < k.Calls, "*"))
		}},
	}, rep.Kernels, limit)
	if slices.ContainsFunc(lines, func(line string) bool { return strings.HasSuffix(line, "*") }) {
		lines[0] += "; * the most frequent of several"
	}
	return lines
}

func copyLines(copies []report.CopyTotal, limit int) []string {
	return topTable("Copies and fills", []column[report.CopyTotal]{
		{"direction", true, func(c report.CopyTotal) string { return c.Direction }},
		{"calls", false, func(c report.CopyTotal) string { return number(c.Calls) }},
		{"total", false, func(c report.CopyTotal) string { return words.Duration(c.TotalNS) }},
		{"bytes", false, func(c report.CopyTotal) string { return optional(c.Bytes, words.Bytes) }},
		{"GB/s", false, func(c report.CopyTotal) string { return optional(c.GBps, quantity) }},
	}, copies, limit)
}

func regionLines(title, noun string, regions []report.RegionSpread, limit int) []string {
	type region = report.RegionSpread
	nests := slices.ContainsFunc(regions, func(r region) bool { return r.SelfNS != r.TotalNS })
	return topTable(title, []column[region]{
		{noun, true, func(r region) string { return r.Name }},
		{"calls", false, func(r region) string { return number(r.Calls) }},
		{"own GPU", false, func(r region) string { return onlyIf(nests, duration(r.SelfGPUNS)) }},
		{"GPU", false, func(r region) string { return duration(r.GPUNS) }},
		{"own host", false, func(r region) string { return onlyIf(nests, words.Duration(r.SelfNS)) }},
		{"host", false, func(r region) string { return words.Duration(r.TotalNS) }},
		{"longest on", false, func(r region) string { return onlyIf(r.Ranks > 1, fmt.Sprint("rank ", r.MaxRank)) }},
	}, regions, limit)
}

func collectiveLines(collectives []report.CollectiveReport, limit int) []string {
	type row = report.CollectiveReport
	return topTable("Collectives, each rank's part as a call", []column[row]{
		{"operation", true, func(c row) string { return c.Operation }},
		{"size", false, func(c row) string { return optional(c.Bytes, words.Bytes) }},
		{"ranks", false, func(c row) string { return optional(c.GroupSize, number) }},
		{"calls", false, func(c row) string { return number(c.Calls) }},
		{"total", false, func(c row) string { return words.Duration(c.TotalNS) }},
		{"bus GB/s", false, func(c row) string { return optional(c.BusGBps, quantity) }},
		{"at best", false, func(c row) string { return optional(c.BestBusGBps, quantity) }},
		{"waiting", false, func(c row) string { return duration(c.WaitNS) }},
		{"arrives last", true, func(c row) string {
			return optional(c.LastRank, func(rank int) string {
				return fmt.Sprintf("rank %d, %d of %d", rank, c.LastCount, c.Matched)
			})
		}},
	}, collectives, limit)
}

// benchmarkLines shows sizes at even distances from the smallest to the largest, if not all fit.
func benchmarkLines(rows []report.BenchmarkRow, limit int) []string {
	type row = report.BenchmarkRow
	title := "Benchmark"
	shown := rows
	if len(rows) == 0 {
		return nil
	} else if len(rows) > limit {
		shown = slices.DeleteFunc(slices.Clone(rows), func(r row) bool { return r.InPlace })
		if len(shown) == 0 {
			shown = rows
		}
		all := shown
		count := min(limit, len(shown))
		shown = make([]row, count)
		for i := range shown {
			shown[i] = all[(len(all)-1)-(count-1-i)*(len(all)-1)/max(1, count-1)]
		}
		title += fmt.Sprintf(" (%d of %d measurements)", count, len(rows))
	}
	return append([]string{title}, tableLines([]column[row]{
		{"test", true, func(r row) string { return shorten(scalar.OrZero(r.Test), 22) }},
		{"ranks", false, func(r row) string { return optional(r.Ranks, number) }},
		{"size", false, func(r row) string { return words.Bytes(r.Bytes) }},
		{"type", true, func(r row) string { return shorten(scalar.OrZero(r.Type), 10) }},
		{"in place", true, func(r row) string { return onlyIf(r.InPlace, "yes") }},
		{"time", false, func(r row) string { return words.Duration(r.TimeNS) }},
		{"GB/s", false, func(r row) string { return optional(r.AlgGBps, quantity) }},
		{"bus GB/s", false, func(r row) string { return optional(r.BusGBps, quantity) }},
	}, shown)...)
}

// sourceLines says what was read of other tools' files, and how the ranks were told.
func sourceLines(rep *report.Report) []string {
	if !rep.Run.Foreign || len(rep.Ranks) == 0 {
		return nil
	}
	files := map[string]bool{}
	skipped := 0
	for _, r := range rep.Ranks {
		skipped += scalar.OrZero(r.Recording).Skipped
		for _, file := range scalar.OrZero(r.Recording).Files {
			files[file] = true
		}
	}
	lead := rep.Ranks[0]
	text := words.List(rep.Run.Formats, 4) + ", " + words.Count(len(files), "file") +
		onlyIf(skipped > 0, ", "+words.Count(skipped, "record")+" skipped")
	if gpus := scalar.OrZero(lead.Recording).GPUs; len(gpus) > 0 {
		text += "; " + shorten(gpus[0], 30)
	}
	return wrap("  ", fmt.Sprintf("%s; rank %d: %s", text, lead.Rank,
		shorten(scalar.OrZero(scalar.OrZero(lead.Recording).RankEvidence),
			60)))
}
