package render

import (
	"strings"
	"unicode/utf8"

	"github.com/rankprof/rankprof/internal/base/lazy"
	"github.com/rankprof/rankprof/internal/base/words"
)

// screenWidth is what lines are wrapped and cut to.
const screenWidth = 100

// A column of a text table. One in which every cell is empty is left out.
type column[Row any] struct {
	title string
	left  bool
	cell  func(Row) string
}

func tableLines[Row any](columns []column[Row], rows []Row) []string {
	lines := make([]string, len(rows)+1)
	for _, c := range columns {
		cells := []string{c.title}
		width := len(c.title)
		used := false
		for _, row := range rows {
			cell := words.Printable(c.cell(row))
			used = used || cell != ""
			if cell == "" {
				cell = "-"
			}
			cells = append(cells, cell)
			// One huge name must not widen every line.
			width = max(width, min(utf8.RuneCountInString(cell), 10*screenWidth))
		}
		for i := 0; used && i < len(cells); i++ {
			padding := strings.Repeat(" ", max(0, width-utf8.RuneCountInString(cells[i])))
			if c.left {
				lines[i] += "  " + cells[i] + padding
			} else {
				lines[i] += "  " + padding + cells[i]
			}
		}
	}
	for i := range lines {
		lines[i] = strings.TrimRight(lines[i], " ")
	}
	return lines
}

func shorten(text string, width int) string {
	if runes := []rune(text); len(runes) > width {
		return string(runes[:max(0, width-3)]) + "..."
	}
	return text
}

var unbreakable = lazy.Regexp("(?:`[^`]*`|[0-9] (?:[mun]?s|min|h|[KMGT]iB)\\b|[^ ])+")

// wrap breaks text into lines that start with first, and then with as many spaces.
// It never breaks a word, a `command` or a number with its unit.
func wrap(first, text string) []string {
	lines := []string{first}
	empty := true
	for _, word := range unbreakable().FindAllString(words.Printable(text), -1) {
		last := &lines[len(lines)-1]
		switch {
		case empty:
			*last += word
			empty = false
		case utf8.RuneCountInString(*last)+1+utf8.RuneCountInString(word) > screenWidth:
			lines = append(lines, strings.Repeat(" ", len(first))+word)
		default:
			*last += " " + word
		}
	}
	return lines
}
