package html

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/rankprof/rankprof/internal/report"
)

type table struct {
	Caption string        `json:"caption"`
	Columns []tableColumn `json:"columns"`
	Notes   []string      `json:"notes"`
	AtFault []int         `json:"atFault"`
}

type tableColumn struct {
	Title string      `json:"title"`
	Unit  report.Unit `json:"unit"`
	Cells []any       `json:"cells"`
}

// What a table other than one of the ranks may hold. Kernels' names can be kilobytes long.
const maxRows, maxNameBytes = 10_000, 4 << 20

// tableOf is nil without rows.
func tableOf(from *report.Table, atFault []int) *table {
	rows := slices.Collect(from.Rows)
	if len(rows) == 0 {
		return nil
	}
	t := &table{Caption: cmp.Or(from.Caption, from.Heading), Notes: append([]string{}, from.Notes...), AtFault: atFault}
	if first := from.Columns[0]; first.Unit != report.Rank {
		shown := fitting(rows, first)
		if len(shown) < len(rows) {
			t.Notes = append(t.Notes,
				fmt.Sprintf("These are the first %d of %d rows. `--format csv` has them all.", len(shown), len(rows)))
		}
		rows = shown
	}
	for _, c := range from.Cells(rows, report.Page) {
		for i, value := range c.Values {
			c.Values[i] = briefly(value, c.Unit)
		}
		if c.Unit == report.Shape {
			t.Notes = append(t.Notes, c.Label+": "+report.ShapeNote)
		}
		t.Columns = append(t.Columns, tableColumn{c.Label, c.Unit, c.Values})
	}
	return t
}

// briefly leaves out what would only make the page larger.
func briefly(value any, unit report.Unit) any {
	if share, isKnown := value.(float64); isKnown && unit == report.Share {
		return float32(share)
	}
	if name, isName := value.(report.Abbreviation); isName && name[0] == name[1] {
		return name[0]
	}
	return value
}

func fitting(rows []report.Row, name report.Column) []report.Row {
	size := 0
	for i, row := range rows {
		size += len(fmt.Sprint(name.Value(row)))
		if i == maxRows || i > 0 && size > maxNameBytes {
			return rows[:i]
		}
	}
	return rows
}
