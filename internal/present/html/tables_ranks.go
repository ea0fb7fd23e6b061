package html

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/rankprof/rankprof/internal/base/scalar"
	"github.com/rankprof/rankprof/internal/report"
)

func rankTable(rep *report.Report, atFault []int) *table {
	type rank = report.RankReport
	ifSome := func(title string, u unit, of func(rank) *int64) column[rank] {
		isUsed := slices.ContainsFunc(rep.Ranks, func(r rank) bool { return scalar.OrZero(of(r)) > 0 })
		return column[rank]{title, u, func(r rank) any { return onlyIf(isUsed, of(r)) }}
	}
	onPath := map[int]int64{}
	pathNS := scalar.OrZero(rep.CriticalPath).TotalNS
	for _, share := range scalar.OrZero(rep.CriticalPath).Ranks {
		onPath[share.Rank] = share.TotalNS
	}
	allWell := rep.Run.Foreign || !slices.ContainsFunc(rep.Ranks, func(r rank) bool {
		return r.ExitCode == nil || *r.ExitCode != 0
	})
	isPartly := slices.ContainsFunc(rep.Ranks, func(r rank) bool {
		return r.WaitCoverage != nil && *r.WaitCoverage < 1
	})
	t := tableOf("", rep.Ranks, []column[rank]{
		{"rank", asRank, func(r rank) any { return r.Rank }},
		{"host", asText, func(r rank) any { return onlyIf(rep.Run.Hosts > 1, r.Host) }},
		{"exit", asText, func(r rank) any { return onlyIf(!allWell, exitOf(r)) }},
		{"last seen in", asText, func(r rank) any { return r.InCall }},
		ifSome("wall", asTime, func(r rank) *int64 { return r.WallNS }),
		{"outside calls", asTime, func(r rank) any { return onlyIf(len(rep.Calls) > 0, r.OutsideNS) }},
		ifSome("in MPI", asTime, func(r rank) *int64 { return r.MPINS }),
		ifSome("in HIP, RCCL", asTime, func(r rank) *int64 { return r.GPUCallsNS }),
		ifSome("waiting", asTime, func(r rank) *int64 { return r.WaitNS }),
		ifSome("for senders", asTime, func(r rank) *int64 { return r.LateSenderNS }),
		ifSome("for receivers", asTime, func(r rank) *int64 { return r.LateReceiverNS }),
		ifSome("made others wait", asTime, func(r rank) *int64 { return r.CausedWaitNS }),
		{"calls matched", asShare, func(r rank) any { return onlyIf(isPartly, r.WaitCoverage) }},
		{"critical path", asShare, func(r rank) any { return shareOf(new(onPath[r.Rank]), pathNS) }},
		{"kernels", asCount, func(r rank) any { return onlyIf(r.GPU != nil, scalar.OrZero(r.GPU).KernelCount) }},
		ifSome("GPU computing", asTime, func(r rank) *int64 { return scalar.OrZero(r.GPU).ComputeNS }),
		ifSome("exposed comm.", asTime, func(r rank) *int64 { return scalar.OrZero(r.GPU).ExposedCommNS }),
		ifSome("exposed copies", asTime, func(r rank) *int64 { return scalar.OrZero(r.GPU).ExposedCopyNS }),
		ifSome("GPU idle", asTime, func(r rank) *int64 { return scalar.OrZero(r.GPU).IdleNS }),
		ifSome("CPU", asTime, func(r rank) *int64 { return r.CPUNS }),
		ifSome("without a core", asTime, func(r rank) *int64 { return scalar.OrZero(r.Usage).RunQueueNS }),
		ifSome("peak memory", asBytes, func(r rank) *int64 { return r.PeakBytes }),
		ifSome("dropped calls", asCount, func(r rank) *int64 { return &r.DroppedEvents }),
		{"rank told by", asText, func(r rank) any {
			return onlyIf(rep.Run.Foreign, scalar.OrZero(r.Recording).RankEvidence)
		}},
	})
	if t == nil {
		return nil
	}
	t.AtFault = atFault
	if slices.ContainsFunc(rep.Ranks, func(r rank) bool { return r.Threads > 1 }) {
		t.Notes = append(t.Notes, "Time is split by each rank's busiest thread; waiting and calls sum all threads.")
	}
	return t
}

func exitOf(r report.RankReport) string {
	if r.ExitCode != nil {
		return fmt.Sprint(*r.ExitCode)
	}
	return cmp.Or(scalar.OrZero(r.Signal), "unknown")
}

func callTable(noun string, calls []report.CallSpread, ranks int) *table {
	type call = report.CallSpread
	totalNS := sumOf(calls, func(c call) int64 { return c.TotalNS })
	several := ranks > 1
	caption := ""
	if several {
		caption = "Totals are over all ranks. The least, mean and most are those of a rank that has the " + noun + "."
	}
	return tableOf(caption, calls, []column[call]{
		{noun, asName, func(c call) any { return c.Name }},
		{"count", asCount, func(c call) any { return c.Calls }},
		{"total", asTime, func(c call) any { return c.TotalNS }},
		{"share", asShare, func(c call) any { return onlyIf(noun == "call", shareOf(&c.TotalNS, totalNS)) }},
		{"on the GPU", asTime, func(c call) any { return c.GPUNS }},
		{"bytes", asBytes, func(c call) any { return c.Bytes }},
		{"ranks", asCount, func(c call) any { return onlyIf(several, c.Ranks) }},
		{"least", asTime, func(c call) any { return onlyIf(several, c.MinNS) }},
		{"least on", asRank, func(c call) any { return onlyIf(several, c.MinRank) }},
		{"mean", asTime, func(c call) any { return onlyIf(several, c.MeanNS) }},
		{"most", asTime, func(c call) any { return onlyIf(several, c.MaxNS) }},
		{"most on", asRank, func(c call) any { return onlyIf(several, c.MaxRank) }},
	})
}

func clockTable(clocks *report.ClockReport) *table {
	type host = report.HostClock
	caption := "How far each host's clock is ahead of that of " + scalar.OrZero(clocks).Reference +
		", as measured by the job's own collectives."
	return tableOf(caption, scalar.OrZero(clocks).Hosts, []column[host]{
		{"host", asName, func(h host) any { return h.Host }},
		{"offset", asTime, func(h host) any { return h.OffsetNS }},
		{"drift, ppm", asNumber, func(h host) any { return h.DriftPPM }},
		{"error at most", asTime, func(h host) any { return h.ErrorNS }},
		{"collectives", asCount, func(h host) any { return h.Collectives }},
	})
}
