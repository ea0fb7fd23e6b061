package python

import (
	"slices"
	"strings"
	"unicode/utf8"
)

// The probe reads the same structures from inside the program. This file has what it needs of this package.

// Layout holds the offsets of fields in the interpreter's structures.
type Layout = layout

// Layouts has a row for each minor version of Python 3 that can be read.
func Layouts() map[int]Layout { return layouts() }

// Line finds the line of an instruction, by its offset in bytes and the table of its function. It is 0 if unknown.
func Line(minor int, table []byte, firstLine, offset int) int {
	switch {
	case offset == -1 || offset == -2: // it has not begun
		return firstLine
	case offset < 0:
		return 0
	}
	return max(0, lineOf(minor, table, firstLine, offset))
}

// Text decodes the characters of a string, which have 1, 2 or 4 bytes each.
func Text(data []byte, width int) string {
	if width == 1 && !slices.ContainsFunc(data, func(b byte) bool { return b >= utf8.RuneSelf }) {
		return string(data)
	}
	var text strings.Builder
	for character := range slices.Chunk(data, max(1, width)) {
		var whole [4]byte
		copy(whole[:], character)
		text.WriteRune(rune(le.Uint32(whole[:])))
	}
	return text.String()
}
