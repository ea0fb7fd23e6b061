package python

// lineOf finds the line of the instruction at an offset in bytes. It returns 0 if that has none.
func lineOf(minor int, table []byte, line, offset int) int {
	switch {
	case minor >= 11:
		return lineInLocations(table, line, offset)
	case minor == 10:
		return lineInRanges(table, line, offset)
	}
	// Pairs of steps in offset and line; see CPython's Objects/lnotab_notes.txt.
	for ; len(table) >= 2; table = table[2:] {
		offset -= int(table[0])
		if offset < 0 {
			break
		}
		line += int(int8(table[1]))
	}
	return line
}

// lineInRanges reads pairs of a range's length and its step in lines.
func lineInRanges(table []byte, line, offset int) int {
	const noLine = -128
	for ; len(table) >= 2; table = table[2:] {
		step := int(int8(table[1]))
		if step != noLine {
			line += step
		}
		offset -= int(table[0])
		if offset < 0 && step != noLine {
			return line
		} else if offset < 0 {
			break
		}
	}
	return 0
}

// lineInLocations reads entries whose first byte alone has its top bit set; see CPython's InternalDocs/code_objects.md.
func lineInLocations(table []byte, line, offset int) int {
	const firstOneLine, noColumns, long, noLine = 10, 13, 14, 15
	for i, first := range table {
		if first < 0x80 {
			continue
		}
		form := int(first >> 3 & 15)
		switch {
		case form == noColumns || form == long:
			line += signedVarint(table[i+1:])
		case form >= firstOneLine && form < noColumns:
			line += form - firstOneLine
		}
		offset -= 2 * (int(first&7) + 1)
		if offset < 0 && form != noLine {
			return line
		} else if offset < 0 {
			break
		}
	}
	return 0
}

func signedVarint(data []byte) int {
	value := 0
	for i, group := range data[:min(len(data), 6)] {
		value |= int(group&63) << (6 * i)
		if group&64 == 0 {
			break
		}
	}
	if value&1 == 1 {
		return -(value >> 1)
	}
	return value >> 1
}
