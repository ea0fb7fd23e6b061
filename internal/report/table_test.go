package report

import (
	"os"
	"reflect"
	"slices"
	"strings"
	"testing"

	"github.com/rankprof/rankprof/internal/finding"
)

// fill gives every pointer a value, every list an entry, and every number 1.
func fill(v reflect.Value) {
	switch {
	case v.Kind() == reflect.Pointer:
		v.Set(reflect.New(v.Type().Elem()))
		fill(v.Elem())
	case v.Kind() == reflect.Slice:
		v.Set(reflect.MakeSlice(v.Type(), 1, 1))
		fill(v.Index(0))
	case v.Kind() == reflect.Struct:
		for f, field := range v.Fields() {
			if f.IsExported() {
				fill(field)
			}
		}
	case v.CanInt():
		v.SetInt(1)
	}
}

// Columns find their values by JSON keys, which the compiler does not check.
func TestEveryColumnFindsItsValue(t *testing.T) {
	rep := &Report{}
	fill(reflect.ValueOf(rep).Elem())
	rep.Functions = []FunctionSpread{{Language: Native, OwnNS: 1}, {Language: Python, OwnNS: 1}}
	for _, table := range append(rep.Tables(), rep.CeilingTable()) {
		rows := slices.Collect(table.Rows)
		if len(rows) == 0 {
			t.Fatalf("%s%s has no row", table.Title, table.CSV)
		}
		for _, c := range table.Columns {
			value := c.Value(rows[0])
			wanted := map[Unit]any{Time: int64(0), Bytes: int64(0), Share: 0.0}[c.Unit]
			if wanted != nil && value != nil && reflect.TypeOf(value) != reflect.TypeOf(wanted) {
				t.Errorf("%s: %s is a %T", table.Title, c.Label, value)
			}
			if value == nil && c.Key != "" {
				t.Errorf("%s%s: %s is unknown", table.Title, table.CSV, c.Key)
			}
		}
		if table.Pick != nil {
			table.Pick(rows, 1)
		}
	}
}

func TestCSVKeepsItsColumnsInTheirOrder(t *testing.T) {
	promised, err := os.ReadFile("testdata/csv-columns.txt")
	if err != nil {
		t.Fatal(err)
	}
	got := map[string]string{}
	for _, table := range new(Report).Tables() {
		for _, c := range table.Columns {
			got[table.CSV] += onlyIf(c.Key != "", " "+c.Key)
		}
	}
	for line := range strings.Lines(string(promised)) {
		name, keys, _ := strings.Cut(strings.TrimSpace(line), ":")
		if !strings.HasPrefix(got[name]+" ", keys+" ") {
			t.Errorf("%s has%s, and must begin with%s", name, got[name], keys)
		}
	}
}

func TestPickedRanksAreThoseAtFaultATypicalOneAndTheExtremes(t *testing.T) {
	rep := &Report{Findings: []finding.Finding{
		{Severity: finding.Info, Ranks: []int{11}},
		{Severity: finding.Warning, Ranks: []int{70, 71, 72}},
	}}
	for rank := range 101 {
		rep.Ranks = append(rep.Ranks, RankReport{Rank: rank, OutsideNS: new(int64(rank))})
	}
	rep.Ranks[33].PeakBytes = new(int64(1))
	table := rep.rankTable()
	rows, _ := table.Pick(slices.Collect(table.Rows), 8)
	if got, want := table.Cells(rows, Always)[0].Values, []any{0, 33, 50, 70, 71, 100}; !slices.Equal(got, want) {
		t.Errorf("got %v, want %v", got, want)
	}
}
