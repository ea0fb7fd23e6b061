package html

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/rankprof/rankprof/internal/base/scalar"
	"github.com/rankprof/rankprof/internal/report"
)

func kernelName(k report.KernelReport) any {
	if k.ShortName == "" || k.ShortName == k.Name {
		return k.Name
	}
	return []string{k.ShortName, k.Name}
}

func kernelTable(rep *report.Report) *table {
	type kernel = report.KernelReport
	totalNS := sumOf(rep.Kernels, func(k kernel) int64 { return scalar.OrZero(k.TotalNS) })
	several := len(rep.Ranks) > 1
	sizes := func(list []int64) string { return strings.ReplaceAll(strings.Trim(fmt.Sprint(list), "[]"), " ", "×") }
	ifSome := func(title string, u unit, of func(report.Geometry) *int64) column[kernel] {
		isUsed := slices.ContainsFunc(rep.Kernels, func(k kernel) bool {
			return scalar.OrZero(of(scalar.OrZero(k.Geometry))) > 0
		})
		return column[kernel]{title, u, func(k kernel) any { return onlyIf(isUsed, of(scalar.OrZero(k.Geometry))) }}
	}
	return tableOf(
		"Summed over ranks. Sizes are in work-items, for the most frequent shape. Choose a name to see all of it.",
		rep.Kernels, []column[kernel]{
			{"kernel", asName, kernelName},
			{"calls", asCount, func(k kernel) any { return k.Calls }},
			{"total", asTime, func(k kernel) any { return k.TotalNS }},
			{"share", asShare, func(k kernel) any { return shareOf(k.TotalNS, totalNS) }},
			{"mean", asTime, func(k kernel) any { return k.MeanNS }},
			{"min", asTime, func(k kernel) any { return k.MinNS }},
			{"max", asTime, func(k kernel) any { return k.MaxNS }},
			{"stddev", asTime, func(k kernel) any { return onlyIf(k.Calls > 1, k.StddevNS) }},
			{"most on", asRank, func(k kernel) any { return onlyIf(several, k.MaxRank) }},
			{"grid", asText, func(k kernel) any { return sizes(scalar.OrZero(k.Geometry).Grid) }},
			{"group", asText, func(k kernel) any { return sizes(scalar.OrZero(k.Geometry).Workgroup) }},
			ifSome("VGPRs", asCount, func(g report.Geometry) *int64 { return g.VGPRs }),
			ifSome("LDS", asBytes, func(g report.Geometry) *int64 { return g.LDSBytes }),
			ifSome("scratch", asBytes, func(g report.Geometry) *int64 { return g.ScratchBytes }),
			{"bound by", asText, func(k kernel) any { return scalar.OrZero(k.Verdict).Bound }},
		})
}

func idleTable(rep *report.Report) *table {
	type cause struct{ text, call, within string }
	sums := map[cause]int64{}
	for _, r := range rep.Ranks {
		c := scalar.OrZero(scalar.OrZero(r.GPU).IdleCauses)
		sums[cause{text: "the host launches work late"}] += c.LateLaunchNS
		sums[cause{text: "launched work waits to start"}] += c.QueuedNS
		sums[cause{text: "unknown"}] += c.UnknownNS
		synchronising := "the host synchronises"
		communicating := "the host communicates"
		sums[cause{text: synchronising}] += c.SynchronisingNS
		sums[cause{text: communicating}] += c.CommunicatingNS
		for _, call := range c.Calls {
			text := synchronising
			if call.Communicating {
				text = communicating
			}
			sums[cause{text: text}] -= call.IdleNS
			sums[cause{text, call.Name, scalar.OrZero(call.Within)}] += call.IdleNS
		}
	}
	var causes []cause
	for c, ns := range sums {
		if ns > 0 {
			causes = append(causes, c)
		}
	}
	slices.SortFunc(causes, func(a, b cause) int {
		return cmp.Or(cmp.Compare(sums[b], sums[a]), cmp.Compare(fmt.Sprint(a), fmt.Sprint(b)))
	})
	totalNS := sumOf(causes, func(c cause) int64 { return sums[c] })
	return tableOf("Why the GPUs stand idle between their first work and their last, summed over ranks.", causes,
		[]column[cause]{
			{"cause", asName, func(c cause) any { return c.text }},
			{"in the call", asName, func(c cause) any { return c.call }},
			{"within", asName, func(c cause) any { return c.within }},
			{"idle", asTime, func(c cause) any { return sums[c] }},
			{"share", asShare, func(c cause) any { return shareOf(new(sums[c]), totalNS) }},
		})
}

func regionTable(noun string, regions []report.RegionSpread, ranks int) *table {
	type region = report.RegionSpread
	nests := slices.ContainsFunc(regions, func(r region) bool { return r.SelfNS != r.TotalNS })
	caption := "Summed over ranks."
	if nests {
		caption += " Own times leave out the " + noun + "s inside."
	}
	return tableOf(caption, regions, []column[region]{
		{noun, asName, func(r region) any { return r.Name }},
		{"calls", asCount, func(r region) any { return r.Calls }},
		{"own GPU", asTime, func(r region) any { return onlyIf(nests, r.SelfGPUNS) }},
		{"GPU", asTime, func(r region) any { return r.GPUNS }},
		{"own host", asTime, func(r region) any { return onlyIf(nests, r.SelfNS) }},
		{"host", asTime, func(r region) any { return r.TotalNS }},
		{"longest on", asRank, func(r region) any { return onlyIf(ranks > 1, r.MaxRank) }},
	})
}

func collectiveTable(collectives []report.CollectiveReport) *table {
	type row = report.CollectiveReport
	return tableOf(
		"Each rank's part counts as a call. The mean bandwidth includes waiting; the best is that of the shortest call.",
		collectives, []column[row]{
			{"operation", asName, func(c row) any { return c.Operation }},
			{"size", asBytes, func(c row) any { return c.Bytes }},
			{"ranks", asCount, func(c row) any { return c.GroupSize }},
			{"calls", asCount, func(c row) any { return c.Calls }},
			{"total", asTime, func(c row) any { return c.TotalNS }},
			{"shortest", asTime, func(c row) any { return c.MinNS }},
			{"bus GB/s", asNumber, func(c row) any { return c.BusGBps }},
			{"at best", asNumber, func(c row) any { return c.BestBusGBps }},
			{"waiting", asTime, func(c row) any { return c.WaitNS }},
			{"arrives last", asRank, func(c row) any { return c.LastRank }},
			{"that often", asShare, func(c row) any { return onlyIf(c.LastRank != nil, shareOf(&c.LastCount, c.Matched)) }},
		})
}

func copyTable(copies []report.CopyTotal) *table {
	type row = report.CopyTotal
	return tableOf("", copies, []column[row]{
		{"direction", asName, func(c row) any { return c.Direction }},
		{"calls", asCount, func(c row) any { return c.Calls }},
		{"total", asTime, func(c row) any { return c.TotalNS }},
		{"bytes", asBytes, func(c row) any { return c.Bytes }},
		{"GB/s", asNumber, func(c row) any { return c.GBps }},
	})
}

func benchmarkTable(rows []report.BenchmarkRow) *table {
	type row = report.BenchmarkRow
	return tableOf("", rows, []column[row]{
		{"test", asName, func(r row) any { return r.Test }},
		{"ranks", asCount, func(r row) any { return r.Ranks }},
		{"size", asBytes, func(r row) any { return r.Bytes }},
		{"type", asText, func(r row) any { return r.Type }},
		{"reduction", asText, func(r row) any { return r.Reduction }},
		{"in place", asText, func(r row) any {
			if r.InPlace {
				return "yes"
			}
			return "no"
		}},
		{"time", asTime, func(r row) any { return r.TimeNS }},
		{"GB/s", asNumber, func(r row) any { return r.AlgGBps }},
		{"bus GB/s", asNumber, func(r row) any { return r.BusGBps }},
		{"wrong values", asCount, func(r row) any { return r.Wrong }},
	})
}
