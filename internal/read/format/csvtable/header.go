package csvtable

import (
	"bytes"
	"slices"
	"strings"
)

// Header is a table's row of column names, and how the file is written.
type Header struct {
	Names     []string // as written
	Keys      []string // see Key
	delimiter byte
	line      int
}

// titleLines is how many lines may come before the header.
const titleLines = 40

// FindHeader looks in a file's first bytes for a row that accept takes for its header,
// with commas, semicolons, tabs or bars between the names.
func FindHeader(head []byte, accept func(*Header) bool) *Header {
	number := 0
	for line := range bytes.Lines(head) {
		number++
		if number > titleLines {
			break
		}
		for _, delimiter := range []byte(",;\t|") {
			// A line that starts with a bar is a table in somebody's notes.
			if bytes.IndexByte(line, delimiter) < 0 || line[0] == '|' {
				continue
			}
			fields, _ := split(bytes.Clone(bytes.TrimRight(line, "\r\n")), delimiter, nil)
			header := &Header{delimiter: delimiter, line: number}
			for _, field := range withoutEmptyTail(fields, 0) {
				header.Names = append(header.Names, string(field))
				header.Keys = append(header.Keys, Key(string(field)))
			}
			if accept(header) {
				return header
			}
		}
	}
	return nil
}

// Key is a column's name in lower case with only its letters and digits: "Kernel_Name" is "kernelname".
func Key(name string) string {
	return strings.Map(func(r rune) rune {
		if 'a' <= r && r <= 'z' || '0' <= r && r <= '9' {
			return r
		}
		return -1
	}, strings.ToLower(name))
}

// Column is a position in a row.
type Column int

// Absent is the Column that a table does not have. Its cells are empty.
const Absent Column = -1

// Column finds the first of the keys that the table has.
func (h *Header) Column(keys ...string) Column {
	for _, key := range keys {
		if i := slices.Index(h.Keys, key); i >= 0 {
			return Column(i)
		}
	}
	return Absent
}

// Has reports whether the table has all the keys.
func (h *Header) Has(keys ...string) bool {
	return !slices.ContainsFunc(keys, func(key string) bool { return !slices.Contains(h.Keys, key) })
}
