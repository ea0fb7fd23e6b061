package rundir

import (
	"bufio"
	"io"
)

// withoutByteOrderMark skips what some editors put at the start of a file that they save.
func withoutByteOrderMark(file io.Reader) io.Reader {
	const mark = "\uFEFF"
	reader := bufio.NewReader(file)
	if start, _ := reader.Peek(len(mark)); string(start) == mark {
		_, _ = reader.Discard(len(mark))
	}
	return reader
}
