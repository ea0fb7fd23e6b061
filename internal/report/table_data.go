package report

import (
	"strings"

	"github.com/rankprof/rankprof/internal/base/scalar"
	"github.com/rankprof/rankprof/internal/finding"
)

// dataTables are those that only CSV has. Most list for each rank what people see summed over the ranks.
func (rep *Report) dataTables() []*Table {
	const region = "name calls total_ns self_ns gpu_ns self_gpu_ns"
	functions := ofEachRank(rep, "functions", func(r *RankReport) []FunctionTotal { return r.Functions },
		"name self_samples total_samples python_samples idle_samples")
	functions.add(Column{Key: "period_ns", Value: func(row Row) any { return scalar.OrZero(row.Rank.Sampling).PeriodNS }},
		"language library file line")
	findings := &Table{CSV: "findings", Rows: RowsOf(rep.Findings), Columns: dataColumns("id severity summary fix")}
	findings.add(Derived("", Text, Data, func(f *finding.Finding) any {
		return strings.Join(f.Evidence, "\n")
	}).keyed("evidence"), "ranks")
	return []*Table{
		ofEachRank(rep, "calls", func(r *RankReport) []CallTotal { return r.Calls }, "name calls total_ns bytes"),
		ofEachRank(rep, "ranges", func(r *RankReport) []CallTotal { return r.Ranges }, "name calls total_ns bytes gpu_ns"),
		ofEachRank(rep, "rank-kernels", func(r *RankReport) []KernelTotal { return r.Kernels }, "name calls total_ns"),
		ofEachRank(rep, "copies", func(r *RankReport) []CopyTotal { return r.Copies },
			"direction calls total_ns bytes gb_per_s"),
		ofEachRank(rep, "operators", func(r *RankReport) []Region { return r.Operators }, region),
		ofEachRank(rep, "steps", func(r *RankReport) []Region { return r.Steps }, region),
		functions,
		{CSV: "critical-path", Rows: RowsOf(scalar.OrZero(rep.CriticalPath).Ranks), Columns: dataColumns("rank total_ns")},
		findings,
	}
}

func dataColumns(keys string) (columns []Column) {
	for key := range strings.FieldsSeq(keys) {
		columns = append(columns, data(key))
	}
	return columns
}

func (t *Table) add(column Column, furtherKeys string) {
	t.Columns = append(append(t.Columns, column), dataColumns(furtherKeys)...)
}

// ofEachRank joins a list that each rank has, with the rank's number before each row.
func ofEachRank[Entry any](rep *Report, name string, listOf func(*RankReport) []Entry, keys string) *Table {
	t := &Table{CSV: name, Rows: func(yield func(Row) bool) {
		for i := range rep.Ranks {
			for row := range RowsOf(listOf(&rep.Ranks[i])) {
				if !yield(Row{row.Entry, &rep.Ranks[i]}) {
					return
				}
			}
		}
	}}
	t.add(Column{Key: "rank", Value: func(row Row) any { return row.Rank.Rank }}, keys)
	return t
}
