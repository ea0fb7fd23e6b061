package input

import (
	"bufio"
	"bytes"
	"errors"
	"io"

	"github.com/rankprof/rankprof/internal/format"
)

// MaxLine bounds a line of text, and a single value in JSON.
const MaxLine = 16 << 20

// ErrLongLine is for a line over MaxLine.
const ErrLongLine = format.LimitError("has a line or value longer than 16 MiB, which is the limit; reading stopped there")

// Lines reads text a line at a time.
type Lines struct {
	source *bufio.Reader
	long   []byte
	// Unended is set if the latest line had no line break, so that it may have been cut.
	Unended bool
}

// NewLines starts reading.
func NewLines(source io.Reader) *Lines { return &Lines{source: bufio.NewReaderSize(source, 128<<10)} }

// Next returns a line without its ending, valid until the next call. A line that an error cuts is not returned.
func (l *Lines) Next() ([]byte, error) {
	line, err := l.source.ReadSlice('\n')
	if errors.Is(err, bufio.ErrBufferFull) {
		for l.long = append(l.long[:0], line...); errors.Is(err, bufio.ErrBufferFull); l.long = append(l.long, line...) {
			if len(l.long) > MaxLine {
				return nil, ErrLongLine
			}
			line, err = l.source.ReadSlice('\n')
		}
		line = l.long
	}
	if err != nil && (!errors.Is(err, io.EOF) || len(line) == 0) {
		return nil, err
	}
	l.Unended = err != nil
	return bytes.TrimRight(line, "\r\n\x00\x1a"), nil
}
