// Package csvtable reads tables as profilers write them and as spreadsheets save them again.
//
// encoding/csv would not do: it copies every row, which triples the time for counter tables of a
// thousand columns, and AMD's tools write quotes within quoted text without doubling them.
package csvtable

import (
	"bytes"
	"fmt"
	"io"
	"slices"
	"strconv"
	"strings"

	"github.com/rankprof/rankprof/internal/format"
	"github.com/rankprof/rankprof/internal/format/input"
)

// Scanner goes through the rows after a header. It passes over blank rows and repeats of the header.
type Scanner struct {
	*Header
	// Text is the column, if any, in which a tool may have written delimiters without quotes.
	Text Column
	// Malformed counts the rows that were skipped for a wrong number of cells.
	Malformed int
	// Err is what ended the scan: io.EOF at a proper end.
	Err error

	notNumber string // the first that Number met
	lines     *input.Lines
	cells     [][]byte
	joined    []byte
}

// NewScanner reads the file in whose first bytes the header was found.
func NewScanner(source io.Reader, header *Header) *Scanner {
	s := &Scanner{Header: header, Text: Absent, lines: input.NewLines(source)}
	for i := 0; i < header.line && s.Err == nil; i++ {
		_, s.Err = s.lines.Next()
	}
	return s
}

// Scan moves to the next row.
func (s *Scanner) Scan() bool {
	for s.Err == nil {
		lines := s.readRow()
		s.cells = withoutEmptyTail(s.cells, len(s.Keys))
		switch {
		case s.Err != nil, len(withoutEmptyTail(s.cells, 0)) == 0, s.isHeader():
		case len(s.cells) == len(s.Keys), len(s.cells) > len(s.Keys) && lines == 1 && s.rejoinText():
			return true
		case s.lines.Unended:
			s.Err = io.ErrUnexpectedEOF
		default:
			s.Malformed += lines
		}
	}
	return false
}

// maxRowLines keeps a stray quote from swallowing the rest of a file.
const maxRowLines = 50

func (s *Scanner) readRow() (lines int) {
	var line []byte
	if line, s.Err = s.lines.Next(); s.Err != nil {
		return 0
	}
	var closed bool
	s.cells, closed = split(line, s.delimiter, s.cells[:0])
	for lines = 1; !closed && lines < maxRowLines; lines++ {
		s.joined = append(append(s.joined[:0], line...), '\n')
		if line, s.Err = s.lines.Next(); s.Err == io.EOF { //nolint:errorlint // never wrapped
			s.Err = io.ErrUnexpectedEOF
		} else if len(s.joined) > input.MaxLine {
			s.Err = input.ErrLongLine
		}
		if s.Err != nil {
			break
		}
		s.joined = append(s.joined, line...)
		line = s.joined
		s.cells, closed = split(line, s.delimiter, s.cells[:0])
	}
	return lines
}

func (s *Scanner) isHeader() bool {
	return len(s.cells) > 1 && len(s.Names) > 1 && string(s.cells[0]) == s.Names[0] && string(s.cells[1]) == s.Names[1]
}

func (s *Scanner) rejoinText() bool {
	if s.Text == Absent || s.delimiter != ',' {
		return false
	}
	last := int(s.Text) + len(s.cells) - len(s.Keys)
	text := bytes.Join(s.cells[s.Text:last+1], []byte(", "))
	// Only a C++ name has commas in it. Anything else is two rows that ran together.
	if !bytes.ContainsAny(s.cells[s.Text], "(<") || !bytes.ContainsAny(s.cells[last], ")>") || bytes.ContainsRune(text, '"') {
		return false
	}
	s.cells[s.Text] = text
	s.cells = append(s.cells[:s.Text+1], s.cells[last+1:]...)
	return true
}

// Cell is valid until the next Scan.
func (s *Scanner) Cell(column Column) []byte {
	if column == Absent {
		return nil
	}
	return s.cells[column]
}

// Int is a cell's whole number, or 0.
func (s *Scanner) Int(column Column) int64 {
	cell := s.Cell(column)
	n, ok := format.Whole(cell)
	if !ok {
		n, _, _ = format.Decimal(cell, 0)
	}
	return n
}

// Float reads a cell with a decimal point or comma.
func (s *Scanner) Float(column Column) (float64, bool) {
	cell := s.Cell(column)
	if n, ok := format.Whole(cell); ok {
		return float64(n), true
	}
	if comma := bytes.IndexByte(cell, ','); comma >= 0 {
		if s.delimiter == ',' && len(cell)-comma == len(",000") {
			return 0, false // it may as well set off thousands
		}
		cell = bytes.Replace(cell, []byte(","), []byte("."), 1)
	}
	if len(cell) == 0 || cell[len(cell)-1] > '9' {
		return 0, false // None, nan, inf
	}
	value, err := strconv.ParseFloat(string(cell), 64)
	return value, err == nil
}

// Number is Float for a cell that must hold a number, or say that it has none. NotNumbers tells of any other.
func (s *Scanner) Number(column Column) (float64, bool) {
	value, ok := s.Float(column)
	if !ok && s.notNumber == "" {
		if cell := string(s.Cell(column)); !slices.Contains([]string{"", "none", "nan", "-nan", "inf", "na", "n/a"}, strings.ToLower(cell)) {
			s.notNumber = fmt.Sprintf("has %.40q for %s", cell, s.Names[column])
		}
	}
	return value, ok
}

// NotNumbers is a problem of the file's, or "" if Number has met none.
func (s *Scanner) NotNumbers() string {
	if s.notNumber == "" {
		return ""
	}
	return s.notNumber + ", which is no plain number, so all such values are unknown"
}

// IsSummary recognises a row that a spreadsheet's user added, such as a total, by a word in place of its id.
func (s *Scanner) IsSummary(id Column) bool {
	cell := s.Cell(id)
	return len(cell) > 0 && cell[0] > '9' && string(cell) != "None"
}
