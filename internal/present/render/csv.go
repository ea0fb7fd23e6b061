package render

import (
	"encoding/csv"
	"fmt"
	"io"
	"reflect"
	"slices"
	"strings"

	"github.com/rankprof/rankprof/internal/base/words"
	"github.com/rankprof/rankprof/internal/report"
)

type csvTable struct {
	name, header string
	rows         func(rep *report.Report, add func(cells ...any))
}

// Columns are named as the JSON keys are. New ones go last.
var csvTables = slices.Concat(callTables, gpuTables, counterTables, causeTables, sampledTables)

var callTables = []csvTable{
	{"calls", "rank name calls total_ns bytes", eachRank(func(r rankRow, add func(...any)) {
		for _, c := range r.Calls {
			add(c.Name, c.Calls, c.TotalNS, c.Bytes)
		}
	})},
	{
		"ranks", `rank local_rank host exit_code signal wall_ns outside_ns mpi_ns gpu_calls_ns wait_ns caused_wait_ns
			wait_coverage cpu_ns peak_memory_bytes dropped_events in_call rank_source late_sender_ns late_receiver_ns`,
		func(rep *report.Report, add func(...any)) {
			for _, r := range rep.Ranks {
				add(r.Rank, r.LocalRank, r.Host, r.ExitCode, r.Signal, r.WallNS, r.OutsideNS, r.MPINS, r.GPUCallsNS, r.WaitNS,
					r.CausedWaitNS, r.WaitCoverage, r.CPUNS, r.PeakBytes, r.DroppedEvents, r.InCall, r.RankSource, r.LateSenderNS,
					r.LateReceiverNS)
			}
		},
	},
	{
		"spread", "name calls total_ns bytes rank_count min_ns min_rank mean_ns max_ns max_rank",
		func(rep *report.Report, add func(...any)) {
			for _, c := range rep.Calls {
				add(c.Name, c.Calls, c.TotalNS, c.Bytes, c.Ranks, c.MinNS, c.MinRank, c.MeanNS, c.MaxNS, c.MaxRank)
			}
		},
	},
	{"ranges", "rank name calls total_ns bytes gpu_ns", eachRank(func(r rankRow, add func(...any)) {
		for _, c := range r.Ranges {
			add(c.Name, c.Calls, c.TotalNS, c.Bytes, c.GPUNS)
		}
	})},
	{
		"findings", "id severity summary fix evidence ranks",
		func(rep *report.Report, add func(...any)) {
			for _, f := range rep.Findings {
				add(f.ID, f.Severity, f.Summary, f.Fix, strings.Join(f.Evidence, "\n"), strings.Trim(fmt.Sprint(f.Ranks), "[]"))
			}
		},
	},
}

// CSVTables names the tables that CSV can write.
func CSVTables() []string {
	var names []string
	for _, table := range csvTables {
		names = append(names, table.name)
	}
	return names
}

// CSV writes one of CSVTables. An unknown value is an empty cell.
func CSV(out io.Writer, rep *report.Report, name string) error {
	table := csvTables[slices.Index(CSVTables(), name)]
	records := [][]string{strings.Fields(table.header)}
	table.rows(rep, func(cells ...any) {
		record := make([]string, len(cells))
		for i, cell := range cells {
			record[i] = csvCell(cell)
		}
		records = append(records, record)
	})
	return csv.NewWriter(out).WriteAll(records)
}

func csvCell(cell any) string {
	value := reflect.Indirect(reflect.ValueOf(cell))
	if !value.IsValid() {
		return ""
	}
	text := words.Inert(fmt.Sprint(value))
	// A spreadsheet would run text that starts like a formula.
	start := strings.TrimLeft(text, " ")
	if value.Kind() == reflect.String && start != "" && strings.ContainsAny(start[:1], "=+-@\t\n") {
		return "'" + text
	}
	return text
}
