package render

import (
	"github.com/rankprof/rankprof/internal/base/scalar"
	"github.com/rankprof/rankprof/internal/report"
)

var gpuTables = []csvTable{
	{
		"kernels", `name short_name kind calls total_ns mean_ns min_ns max_ns stddev_ns rank_count max_rank max_rank_ns
			grid workgroup lds_bytes scratch_bytes vgprs accum_vgprs sgprs`,
		func(rep *report.Report, add func(...any)) {
			for _, k := range rep.Kernels {
				g := scalar.OrZero(k.Geometry)
				add(k.Name, k.ShortName, k.Kind, k.Calls, k.TotalNS, k.MeanNS, k.MinNS, k.MaxNS, k.StddevNS, k.Ranks, k.MaxRank,
					k.MaxRankNS,
					sizes(g.Grid), sizes(g.Workgroup), g.LDSBytes, g.ScratchBytes, g.VGPRs, g.AccumVGPRs, g.SGPRs)
			}
		},
	},
	{
		"rank-kernels", "rank name calls total_ns",
		eachRank(func(r rankRow, add func(...any)) {
			for _, k := range r.Kernels {
				add(k.Name, k.Calls, k.TotalNS)
			}
		}),
	},
	{
		"gpu", `rank kernel_count kernel_total_ns span_ns compute_ns exposed_comm_ns exposed_copy_ns idle_ns devices
			late_launch_ns synchronising_ns communicating_ns queued_ns unknown_ns`,
		eachRank(func(r rankRow, add func(...any)) {
			if g, causes := r.GPU, make([]any, 5); g != nil {
				if c := g.IdleCauses; c != nil {
					causes = []any{c.LateLaunchNS, c.SynchronisingNS, c.CommunicatingNS, c.QueuedNS, c.UnknownNS}
				}
				add(append([]any{
					g.KernelCount, g.KernelTotalNS, g.SpanNS, g.ComputeNS, g.ExposedCommNS, g.ExposedCopyNS, g.IdleNS, g.Devices,
				}, causes...)...)
			}
		}),
	},
	{
		"copies", "rank direction calls total_ns bytes gb_per_s",
		eachRank(func(r rankRow, add func(...any)) {
			for _, c := range r.Copies {
				add(c.Direction, c.Calls, c.TotalNS, c.Bytes, c.GBps)
			}
		}),
	},
	regionTable("operators", func(r rankRow) []report.Region { return r.Operators }),
	regionTable("steps", func(r rankRow) []report.Region { return r.Steps }),
	{
		"collectives",
		"operation bytes group_size calls total_ns min_ns bus_gb_per_s best_bus_gb_per_s matched wait_ns " +
			"last_rank last_count",
		func(rep *report.Report, add func(...any)) {
			for _, c := range rep.Collectives {
				add(c.Operation, c.Bytes, c.GroupSize, c.Calls, c.TotalNS, c.MinNS, c.BusGBps, c.BestBusGBps, c.Matched, c.WaitNS,
					c.LastRank, c.LastCount)
			}
		},
	},
	{
		"benchmark", "test rank_count bytes type reduction in_place time_ns algorithm_gb_per_s bus_gb_per_s wrong",
		func(rep *report.Report, add func(...any)) {
			for _, r := range rep.Benchmark {
				add(r.Test, r.Ranks, r.Bytes, r.Type, r.Reduction, r.InPlace, r.TimeNS, r.AlgGBps, r.BusGBps, r.Wrong)
			}
		},
	},
}

// eachRank puts the rank's number before each row.
func eachRank(rows func(r rankRow, add func(...any))) func(*report.Report, func(...any)) {
	return func(rep *report.Report, add func(...any)) {
		for _, r := range rep.Ranks {
			rows(r, func(cells ...any) { add(append([]any{r.Rank}, cells...)...) })
		}
	}
}

func regionTable(name string, regionsOf func(rankRow) []report.Region) csvTable {
	return csvTable{name, "rank name calls total_ns self_ns gpu_ns self_gpu_ns",
		eachRank(func(r rankRow, add func(...any)) {
			for _, region := range regionsOf(r) {
				add(region.Name, region.Calls, region.TotalNS, region.SelfNS, region.GPUNS, region.SelfGPUNS)
			}
		})}
}

// DefaultTable is the one that CSV writes unless another is named: for other tools' files, the one that holds the most.
func DefaultTable(rep *report.Report) string {
	switch {
	case !rep.Run.Foreign:
		return "calls"
	case len(rep.Benchmark) > 0:
		return "benchmark"
	case len(rep.Kernels) == 0 && len(rep.Calls) > 0:
		return "calls"
	}
	return "kernels"
}
