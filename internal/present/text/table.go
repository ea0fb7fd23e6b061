package text

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/rankprof/rankprof/internal/base/lazy"
	"github.com/rankprof/rankprof/internal/base/words"
	"github.com/rankprof/rankprof/internal/report"
)

// screenWidth is what lines are wrapped and cut to.
const screenWidth = 100

// narrowestScreen is the least width to which findings are wrapped.
const narrowestScreen = 80

// headedLines writes a table under its heading, with at most limit of its rows.
func headedLines(t *report.Table, rows []report.Row, limit int, priority report.Priority) []string {
	heading := cmp.Or(t.Heading, t.Title)
	switch {
	case len(rows) == 0:
		return nil
	case len(rows) <= limit:
	case t.Pick != nil:
		rows, heading = t.Pick(rows, limit)
	default:
		heading += fmt.Sprintf(" (%d of %d)", limit, len(rows))
		rows = rows[:limit]
	}
	lines := rowLines(t, rows, priority)
	isStarred := func(line string) bool { return strings.HasSuffix(line, "*") }
	isShape := func(c report.Column) bool { return c.Unit == report.Shape }
	if slices.ContainsFunc(t.Columns, isShape) && slices.ContainsFunc(lines, isStarred) {
		heading += "; " + report.ShapeNote
	}
	return append([]string{heading}, lines...)
}

// tableLines writes all rows of a table, and cuts nothing.
func tableLines(t *report.Table) []string {
	return rowLines(t, slices.Collect(t.Rows), report.Full)
}

// rowLines writes labels, rows and notes. Unless in full, a name at the start is cut to the room that the rest leave.
func rowLines(t *report.Table, rows []report.Row, priority report.Priority) []string {
	var columns []column
	for _, c := range t.Cells(rows, priority) {
		cells := []string{onlyIf(!t.IsList, c.Label)}
		for _, value := range c.Values {
			cell := words.Printable(format(value, c.Unit))
			if c.Width > 0 && priority > report.Full {
				cell = cut(cell, c.Unit, c.Width)
			}
			cells = append(cells, cell)
		}
		if slices.ContainsFunc(cells[1:], func(cell string) bool { return cell != "" }) {
			columns = append(columns, column{c.Unit, cells})
		}
	}
	if len(columns) == 0 {
		return nil
	}
	if first := columns[0]; first.unit == report.Name && priority > report.Full {
		room := screenWidth - 2
		for _, c := range columns[1:] {
			room -= 2 + c.width()
		}
		for i, cell := range first.cells[1:] {
			first.cells[i+1] = shorten(cell, room)
		}
	}
	lines := aligned(columns...)
	if t.IsList {
		lines = lines[1:]
	}
	for _, note := range t.Notes {
		lines = append(lines, wrap("  ", note)...)
	}
	return lines
}

func format(value any, unit report.Unit) string {
	name, isAbbreviated := value.(report.Abbreviation)
	number, isFloat := value.(float64)
	switch {
	case value == nil:
		return ""
	case isAbbreviated:
		return name[0]
	case unit == report.Time:
		return words.Duration(value.(int64))
	case unit == report.Bytes:
		return words.Bytes(value.(int64))
	case unit == report.Share:
		return words.Share(value.(float64))
	case isFloat && unit == report.Number:
		return quantity(number)
	case isFloat:
		return fmt.Sprintf("%.0f %s", number, unit)
	}
	return fmt.Sprint(value)
}

// quantity writes at least three digits, and an exponent only for what is tiny or vast.
func quantity(value float64) string {
	if size := max(value, -value); size >= 99.95 && size < 1e15 {
		return fmt.Sprintf("%.0f", value)
	}
	return fmt.Sprintf("%.3g", value)
}

func cut(text string, unit report.Unit, width int) string {
	switch runes := []rune(text); {
	case len(runes) <= width:
		return text
	case unit == report.Shape:
		return ""
	case unit == report.Place:
		head := (width - 3) / 2
		return string(runes[:head]) + "..." + string(runes[len(runes)-(width-3-head):])
	case unit == report.Symbol:
		return "..." + string(runes[len(runes)-width+3:])
	default:
		return string(runes[:max(0, width-3)]) + "..."
	}
}

func shorten(text string, width int) string { return cut(text, report.Text, width) }

// A column has its label as the first cell. Words stand on the left, and figures on the right.
type column struct {
	unit  report.Unit
	cells []string
}

func (c column) width() (width int) {
	for _, cell := range c.cells {
		width = max(width, utf8.RuneCountInString(cell))
	}
	return min(width, 10*screenWidth) // one huge name must not widen every line
}

// aligned marks empty cells as unknown, except for places, which not everything has.
func aligned(columns ...column) []string {
	widths := make([]int, len(columns))
	for i, c := range columns {
		widths[i] = c.width()
		if slices.Contains([]report.Unit{report.Name, report.Symbol, report.Place, report.Text}, c.unit) {
			widths[i] = -widths[i]
		}
	}
	lines := make([]string, len(columns[0].cells))
	var line []byte
	for row := range lines {
		line = line[:0]
		for i, c := range columns {
			line = fmt.Appendf(line, "  %*s", widths[i], cmp.Or(c.cells[row], onlyIf(row > 0 && c.unit != report.Place, "-")))
		}
		lines[row] = strings.TrimRight(string(line), " ")
	}
	return lines
}

var unbreakable = lazy.Regexp("(?:`[^`]*`|[0-9] (?:[mun]?s|min|h|[KMGT]iB)\\b|[^ ])+")

// wrap breaks text into lines that start with first, and then with as many spaces.
// It never breaks a word, a `command` or a number with its unit.
func wrap(first, text string) []string { return wrapTo(screenWidth, first, text) }

func wrapTo(width int, first, text string) []string {
	lines := []string{first}
	empty := true
	for _, word := range unbreakable().FindAllString(words.Printable(text), -1) {
		last := &lines[len(lines)-1]
		switch {
		case empty:
			*last += word
			empty = false
		case utf8.RuneCountInString(*last)+1+utf8.RuneCountInString(word) > width:
			lines = append(lines, strings.Repeat(" ", len(first))+word)
		default:
			*last += " " + word
		}
	}
	return lines
}
