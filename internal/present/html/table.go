package html

import (
	"encoding/json"
	"fmt"
	"reflect"
	"slices"
)

// A unit says how the script writes a column's values. Values stay numbers, so that they sort as such.
type unit string

const (
	asName   unit = "name" // a string, or a short and a full name
	asText   unit = "text"
	asRank   unit = "rank"
	asCount  unit = "count"
	asNumber unit = "number"
	asTime   unit = "time"
	asBytes  unit = "bytes"
	asShare  unit = "share" // from 0 to 1, drawn with a bar
)

type column[Row any] struct {
	title string
	unit  unit
	// cell returns nil, a nil pointer or "" for what is unknown.
	cell func(Row) any
}

type table struct {
	Caption string        `json:"caption"`
	Columns []tableColumn `json:"columns"`
	Notes   []string      `json:"notes"`
	AtFault []int         `json:"atFault"`
}

type tableColumn struct {
	Title string `json:"title"`
	Unit  unit   `json:"unit"`
	Cells []any  `json:"cells"`
}

// What a table other than that of the ranks may hold. Kernels' names can be kilobytes long.
const maxRows, maxNameBytes = 10_000, 4 << 20

// tableOf leaves out the columns in which nothing is known. It is nil without rows.
func tableOf[Row any](caption string, rows []Row, columns []column[Row]) *table {
	if len(rows) == 0 {
		return nil
	}
	t := &table{Caption: caption, Notes: []string{}, AtFault: []int{}}
	shown := rows
	if columns[0].unit != asRank {
		shown = fitting(rows, columns[0].cell)
	}
	if len(shown) < len(rows) {
		t.Notes = append(t.Notes, fmt.Sprintf("These are the first %d of %d rows. `--format csv` has them all.", len(shown),
			len(rows)))
	}
	for _, c := range columns {
		cells := make([]any, len(shown))
		for i, row := range shown {
			cells[i] = knownOrNil(c.cell(row))
		}
		if slices.ContainsFunc(cells, func(cell any) bool { return cell != nil }) {
			t.Columns = append(t.Columns, tableColumn{c.title, c.unit, cells})
		}
	}
	return t
}

func fitting[Row any](rows []Row, name func(Row) any) []Row {
	size := 0
	for i, row := range rows {
		text, _ := json.Marshal(name(row))
		size += len(text)
		if i == maxRows || i > 0 && size > maxNameBytes {
			return rows[:i]
		}
	}
	return rows
}

func knownOrNil(cell any) any {
	if v := reflect.ValueOf(cell); cell == "" || v.Kind() == reflect.Pointer && v.IsNil() {
		return nil
	}
	return cell
}

func onlyIf(applies bool, cell any) any {
	if !applies {
		return nil
	}
	return cell
}

func shareOf(part *int64, whole int64) any {
	if part == nil || whole <= 0 {
		return nil
	}
	return float32(float64(*part) / float64(whole))
}

func sumOf[Row any](rows []Row, of func(Row) int64) (sum int64) {
	for _, row := range rows {
		sum += of(row)
	}
	return sum
}
