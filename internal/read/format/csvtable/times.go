package csvtable

import (
	"cmp"
	"fmt"

	"github.com/rankprof/rankprof/internal/read/format"
)

// timeFaults is what Time has met. Each text is the first cell of its kind.
type timeFaults struct {
	cells, lostCells int
	// lost has lost so many digits that durations mean nothing; rounded has lost few; unreadable is no number.
	lost, rounded, unreadable string
}

// Time reads a timestamp, or gives 0.
func (s *Scanner) Time(column Column) int64 {
	faults := &s.timeFaults
	faults.cells++
	cell := s.Cell(column)
	ns, isWhole := format.Whole(cell)
	if isWhole {
		return ns
	}
	// Spreadsheets keep 15 digits. A shorter number may just have had zeros at its end.
	const keptBySpreadsheets = 1e15
	ns, unwritten, ok := format.Decimal(s.Digits(column), 0)
	switch {
	case !ok:
		faults.unreadable = cmp.Or(faults.unreadable, string(cell))
		return 0
	case unwritten > 2 && ns > 0:
		faults.lost = cmp.Or(faults.lost, string(cell))
		faults.lostCells++
		return 0
	case unwritten > 0 && ns >= keptBySpreadsheets:
		faults.rounded = cmp.Or(faults.rounded, string(cell))
	}
	return ns
}

// HasLostTimes reports whether so many timestamps have lost digits that the others cannot be trusted either.
// A spreadsheet does that to whole columns. A few such cells cost only their rows.
func (s *Scanner) HasLostTimes() bool {
	return s.timeFaults.lostCells > 0 && 2*s.timeFaults.lostCells >= s.timeFaults.cells
}

// BadTimes is a problem of the file's, or "". isUntimed says that a process was left without any time.
func (s *Scanner) BadTimes(isUntimed bool) string {
	switch faults := &s.timeFaults; {
	case s.HasLostTimes():
		return fmt.Sprintf("has lost digits of its timestamps (%.40s), as in a spreadsheet, so its times are unknown",
			faults.lost)
	case faults.unreadable != "" && isUntimed:
		return fmt.Sprintf("has timestamps that are no numbers (%.40s), so its times are unknown", faults.unreadable)
	case faults.rounded != "":
		return fmt.Sprintf("has lost the last digits of its timestamps (%.40s), as in a spreadsheet, "+
			"so each time may be off by up to 100 ns", faults.rounded)
	}
	return ""
}
