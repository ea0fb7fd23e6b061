package render

import (
	"fmt"
	"math"
	"path/filepath"
	"slices"
	"strings"

	"github.com/rankprof/rankprof/internal/base/scalar"
	"github.com/rankprof/rankprof/internal/base/words"
	"github.com/rankprof/rankprof/internal/report"
)

// leastSamples is the number below which shares say nothing.
const leastSamples = 10

// functionLines lists the functions of one language in which time was spent.
func functionLines(rep *report.Report, language string, limit int) []string {
	type function = report.FunctionSpread
	all := slices.DeleteFunc(slices.Clone(rep.Functions), func(f function) bool {
		return f.Language != language || f.OwnNS == 0
	})
	var ranks, samples, lost int64
	for _, r := range rep.Ranks {
		if r.Sampling != nil {
			ranks++
			samples += r.Sampling.Samples
			lost += r.Sampling.Lost
		}
	}
	shown := all[:min(len(all), limit)]
	if len(shown) == 0 || samples < leastSamples && limit != math.MaxInt {
		return nil
	}
	title := "Functions: self time a rank, from " + words.Count(samples, "sample")
	if language == report.Python {
		title = "Python functions: wall time a rank, with the native code that they call"
	}
	if 20*lost > samples {
		title += fmt.Sprintf("; %s more were lost", words.Percent(lost, samples))
	}
	if len(shown) < len(all) {
		title += fmt.Sprintf(" (the largest %d of %d)", len(shown), len(all))
	}
	nameWidth := 36
	placeWidth := 20
	if limit == math.MaxInt {
		nameWidth = limit
		placeWidth = limit
	}
	return append([]string{title}, tableLines([]column[function]{
		{"function", true, func(f function) string { return shortenStart(words.Printable(f.Name), nameWidth) }},
		{"self", false, func(f function) string { return words.Percent(f.OwnNS, scalar.OrZero(rep.SampledNS)) }},
		{"total", false, func(f function) string { return words.Percent(f.TotalNS, scalar.OrZero(rep.SampledNS)) }},
		{"mean", false, func(f function) string { return words.Duration(f.OwnNS / max(1, ranks)) }},
		{"max", false, func(f function) string { return onlyIf(ranks > 1, words.Duration(f.MaxNS)) }},
		{"rank", false, func(f function) string { return onlyIf(ranks > 1, fmt.Sprint(f.MaxRank)) }},
		{"where", true, func(f function) string { return shortenStart(words.Printable(placeOf(f)), placeWidth) }},
	}, shown)...)
}

// shortenStart keeps the end, which tells more of a qualified name or a place.
func shortenStart(text string, width int) string {
	if runes := []rune(text); len(runes) > width {
		return "..." + string(runes[len(runes)-width+3:])
	}
	return text
}

func placeOf(f report.FunctionSpread) string {
	if f.File == nil {
		return optional(f.Library, filepath.Base)
	}
	return filepath.Base(*f.File) + optional(f.Line, func(line int) string { return fmt.Sprint(":", line) })
}

// deviceLines shows the busiest and the least busy GPUs.
func deviceLines(devices []report.DeviceReport, limit int) []string {
	type device = report.DeviceReport
	if len(devices) == 0 || limit == 0 {
		return nil
	}
	title := "GPUs: as their driver saw them, with other jobs' use"
	shown := devices
	if len(devices) > limit {
		shown = slices.SortedStableFunc(slices.Values(devices), func(a, b device) int {
			return int(100 * (scalar.OrZero(b.BusyPercent) - scalar.OrZero(a.BusyPercent)))
		})
		shown = slices.Delete(shown, limit-limit/2, len(shown)-limit/2)
		title += fmt.Sprintf(" (the %d most and least busy of %d)", limit, len(devices))
	}
	rounded := func(number *float64, unit string) string {
		return optional(number, func(n float64) string { return fmt.Sprintf("%.0f%s", n, unit) })
	}
	return append([]string{title}, tableLines([]column[device]{
		{"host", true, func(d device) string { return shorten(d.Host, 20) }},
		{"address", true, func(d device) string { return d.Address }},
		{"busy", false, func(d device) string { return rounded(d.BusyPercent, "%") }},
		{"peak mem", false, func(d device) string { return optional(d.PeakBytes, words.Bytes) }},
		{"of", false, func(d device) string { return optional(d.TotalBytes, words.Bytes) }},
		{"power", false, func(d device) string { return rounded(d.Watts, " W") }},
		{"peak temp", false, func(d device) string { return rounded(d.PeakCelsius, " C") }},
	}, shown)...)
}

// usageLines is for the full report only.
func usageLines(ranks []rankRow, limit int) []string {
	ranks = slices.DeleteFunc(slices.Clone(ranks), func(r rankRow) bool { return r.Usage == nil })
	if len(ranks) == 0 || limit != math.MaxInt {
		return nil
	}
	return append([]string{"Usage: queued is the time in which a thread was ready and had no core"},
		tableLines([]column[rankRow]{
			{"rank", false, func(r rankRow) string { return fmt.Sprint(r.Rank) }},
			{"queued", false, func(r rankRow) string { return optional(r.Usage.RunQueueNS, words.Duration) }},
			{"read", false, func(r rankRow) string { return words.Bytes(r.Usage.ReadBytes) }},
			{"written", false, func(r rankRow) string { return words.Bytes(r.Usage.WrittenBytes) }},
			{"CPUs", true, func(r rankRow) string { return words.Ranges(r.Usage.CPUs) }},
			{"GPUs", true, func(r rankRow) string { return strings.Join(r.Usage.GPUs, " ") }},
		}, ranks)...)
}

var sampledTables = []csvTable{
	{
		"functions", "rank name self_samples total_samples python_samples idle_samples period_ns language library file line",
		func(rep *report.Report, add func(...any)) {
			for _, r := range rep.Ranks {
				for _, f := range r.Functions {
					add(r.Rank, f.Name, f.SelfSamples, f.TotalSamples, f.PythonSamples, f.IdleSamples,
						scalar.OrZero(r.Sampling).PeriodNS,
						f.Language, f.Library, f.File, f.Line)
				}
			}
		},
	},
	{
		"usage", "rank run_queue_ns read_bytes written_bytes cpus gpus",
		func(rep *report.Report, add func(...any)) {
			for _, r := range rep.Ranks {
				if u := r.Usage; u != nil {
					add(r.Rank, u.RunQueueNS, u.ReadBytes, u.WrittenBytes, strings.Trim(fmt.Sprint(u.CPUs), "[]"),
						strings.Join(u.GPUs, " "))
				}
			}
		},
	},
	{
		"devices", "host address card mean_busy_percent peak_memory_bytes total_memory_bytes mean_watts peak_celsius",
		func(rep *report.Report, add func(...any)) {
			for _, d := range rep.Devices {
				add(d.Host, d.Address, d.Card, d.BusyPercent, d.PeakBytes, d.TotalBytes, d.Watts, d.PeakCelsius)
			}
		},
	},
}
