package csvtable

import "bytes"

// split appends a row's cells to cells. closed is false if the row ends within quotes.
func split(row []byte, delimiter byte, cells [][]byte) (_ [][]byte, closed bool) {
	for at := 0; ; at++ {
		for at < len(row) && row[at] == ' ' {
			at++
		}
		start := at
		if at < len(row) && row[at] == '"' {
			cell, length := unquote(row[at:], delimiter)
			if length == 0 {
				return cells, false
			}
			cells = append(cells, bytes.Trim(cell, " "))
			at += length
		} else {
			for at < len(row) && row[at] != delimiter {
				at++
			}
			end := at
			for end > start && row[end-1] == ' ' {
				end--
			}
			cells = append(cells, row[start:end])
		}
		if at >= len(row) {
			return cells, true
		}
	}
}

// unquote reads a quoted cell up to its delimiter. A quote ends it only before a delimiter or the row's end.
func unquote(text []byte, delimiter byte) (cell []byte, length int) {
	doubled := false
	lastPair := 0
	for at := 1; ; {
		next := bytes.IndexByte(text[at:], '"')
		if next < 0 {
			// Text that ends in a quote which its writer did not double.
			if lastPair > 0 && endOfCell(text, lastPair+2, delimiter) > 0 && bytes.Count(text[1:lastPair], []byte(`"`))%2 == 1 {
				return text[1 : lastPair+1], endOfCell(text, lastPair+2, delimiter)
			}
			return nil, 0
		}
		quote := at + next
		at = quote + 1
		if at < len(text) && text[at] == '"' {
			doubled = true
			lastPair = quote
			at++
		} else if end := endOfCell(text, at, delimiter); end > 0 {
			cell = text[1:quote]
			if doubled {
				cell = bytes.ReplaceAll(cell, []byte(`""`), []byte(`"`))
			}
			return cell, end
		}
	}
}

// endOfCell returns where the delimiter or the row's end is, if only spaces lead there, and else 0.
func endOfCell(text []byte, at int, delimiter byte) int {
	for at < len(text) && text[at] == ' ' {
		at++
	}
	if at == len(text) || text[at] == delimiter {
		return at
	}
	return 0
}

func withoutEmptyTail(cells [][]byte, least int) [][]byte {
	for len(cells) > least && len(cells[len(cells)-1]) == 0 {
		cells = cells[:len(cells)-1]
	}
	return cells
}
