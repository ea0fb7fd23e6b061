package render

import (
	"fmt"
	"slices"
	"strings"

	"github.com/rankprof/rankprof/internal/base/scalar"
	"github.com/rankprof/rankprof/internal/base/words"
	"github.com/rankprof/rankprof/internal/report"
)

// causeLines says in a line each what the ranks do together.
func causeLines(rep *report.Report) (lines []string) {
	percent := func(share float64) string { return words.Percent(int64(share*1e9), 1e9) }
	if e := rep.Efficiency; e != nil {
		lines = append(lines, fmt.Sprintf("Parallel efficiency %s = load balance %s x communication %s",
			percent(e.Parallel), percent(e.LoadBalance), percent(e.Communication)))
	}
	if path := rep.CriticalPath; path != nil {
		var shares []string
		for _, share := range path.Ranks {
			shares = append(shares, fmt.Sprintf("%s on rank %d", words.Percent(share.TotalNS, path.TotalNS), share.Rank))
		}
		lines = append(lines, fmt.Sprintf("Critical path %s: %s", words.Duration(path.TotalNS), words.List(shares, 3)))
	}
	if clocks := rep.Clocks; clocks != nil && clocks.ErrorNS != nil {
		lines = append(lines, fmt.Sprintf("The clocks of %d hosts are aligned to within %s, and no smaller skew is claimed",
			len(clocks.Hosts), words.Duration(*clocks.ErrorNS)))
	} else if clocks != nil && rep.CriticalPath != nil {
		lines = append(lines, "No collective relates all hosts' clocks; they are taken to agree within 2 ms")
	}
	return lines
}

func trafficLines(traffic *report.Traffic, limit int) []string {
	if traffic == nil || len(traffic.Pairs) == 0 || limit == 0 {
		return nil
	}
	shown := traffic.Pairs[:min(len(traffic.Pairs), limit)]
	var remarks []string
	if len(shown) < len(traffic.Pairs) {
		remarks = append(remarks, fmt.Sprintf("the largest %d of %d pairs", len(shown), len(traffic.Pairs)))
	}
	if !traffic.Complete {
		remarks = append(remarks, "some are missing")
	}
	title := "Messages: who sends how much to whom" + onlyIf(len(remarks) > 0, " ("+strings.Join(remarks, "; ")+")")
	return slices.Concat([]string{title}, tableLines([]column[report.Flow]{
		{"from", false, func(f report.Flow) string { return fmt.Sprint(f.From) }},
		{"to", false, func(f report.Flow) string { return fmt.Sprint(f.To) }},
		{"count", false, func(f report.Flow) string { return fmt.Sprint(f.Messages) }},
		{"bytes", false, func(f report.Flow) string { return words.Bytes(f.Bytes) }},
	}, shown))
}

var causeTables = []csvTable{
	{"traffic", "from to messages bytes", func(rep *report.Report, add func(...any)) {
		for _, f := range scalar.OrZero(rep.Traffic).Pairs {
			add(f.From, f.To, f.Messages, f.Bytes)
		}
	}},
	{"critical-path", "rank total_ns", func(rep *report.Report, add func(...any)) {
		for _, share := range scalar.OrZero(rep.CriticalPath).Ranks {
			add(share.Rank, share.TotalNS)
		}
	}},
	{"clocks", "host offset_ns drift_ppm error_ns collectives", func(rep *report.Report, add func(...any)) {
		for _, h := range scalar.OrZero(rep.Clocks).Hosts {
			add(h.Host, h.OffsetNS, h.DriftPPM, h.ErrorNS, h.Collectives)
		}
	}},
}
