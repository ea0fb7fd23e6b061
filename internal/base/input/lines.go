package input

import (
	"bufio"
	"bytes"
	"errors"
	"io"
)

// MaxLine bounds a line of text, and a single value in JSON.
const MaxLine = 16 << 20

// ErrLongLine is for a line over MaxLine.
const ErrLongLine = LimitError(
	"has a line or value longer than 16 MiB, which is the limit; reading stopped there")

// Lines reads text a line at a time.
type Lines struct {
	file   *File
	source *bufio.Reader
	long   []byte
	offset int64
	// Unended is set if the latest line may have been cut: it had no line break, or it is Holed.
	Unended bool
	// Holed is set if NUL bytes stood in it, so that it may be the start of one line and the end of another.
	Holed bool
}

// NewLines starts at the file's first line.
func NewLines(file *File) *Lines {
	return &Lines{file: file, source: bufio.NewReaderSize(file, 128<<10)}
}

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
	l.offset += int64(len(line))
	end := l.offset
	if err == nil {
		end-- // a hole after the line break is the next line's
	}
	l.Holed = l.file.PassHoles(end)
	l.Unended = err != nil || l.Holed
	return bytes.TrimRight(line, "\r\n\x1a"), nil
}
