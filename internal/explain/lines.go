package explain

import (
	"bufio"
	"bytes"
	"compress/gzip"
	"errors"
	"io"
	"strings"
	"unicode/utf8"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

const (
	// A longer line is read in pieces of this size, which overlap so that no message is cut.
	pieceSize = 64 << 10
	overlap   = 2 << 10
)

var errBinary = errors.New("it is not text; name the job's or the build's output")

// decoded undoes gzip, and the UTF-16 in which Windows saves redirected output.
func decoded(source io.Reader) (*bufio.Reader, error) {
	reader := bufio.NewReaderSize(source, pieceSize)
	switch start, _ := reader.Peek(2); string(start) {
	case "\x1f\x8b":
		plain, err := gzip.NewReader(reader)
		if err != nil {
			return nil, err
		}
		reader = bufio.NewReaderSize(plain, pieceSize)
	case "\xff\xfe", "\xfe\xff":
		reader = bufio.NewReaderSize(transform.NewReader(reader, unicode.BOMOverride(transform.Nop)), pieceSize)
	}
	// A log on a parallel file system can have holes of zeros, but few other control bytes.
	start, err := reader.Peek(512)
	controls := 0
	for _, b := range start {
		if b > 0 && b < '\a' || b > '\r' && b < 0x1b {
			controls++
		}
	}
	if controls > 8 || bytes.HasPrefix(start, []byte("\x7fELF")) {
		return nil, errBinary
	}
	if err != nil && !errors.Is(err, io.EOF) && len(start) == 0 {
		return nil, err
	}
	return reader, nil
}

// eachLine visits each line without its colour codes. The parts of a line that carriage returns
// separate are visited apart, under one number.
func eachLine(source io.Reader, visit func(number int64, line []byte)) (lines int64, err error) {
	reader, err := decoded(source)
	if err != nil {
		return 0, err
	}
	end := byte('\n')
	if all, err := reader.Peek(pieceSize); err != nil && bytes.IndexByte(all, '\n') < 0 {
		end = '\r'
	}
	var carried []byte
	for {
		line, err := reader.ReadSlice(end)
		if len(carried) > 0 {
			line = append(carried, line...)
		}
		if carried = carried[:0]; errors.Is(err, bufio.ErrBufferFull) {
			// Kept apart from line, which is about to be changed in place.
			carried, err = append(make([]byte, 0, overlap+pieceSize), line[len(line)-overlap:]...), nil
		}
		for rest := withoutEscapes(line); len(rest) > 0; {
			var part []byte
			part, rest, _ = bytes.Cut(rest, []byte{'\r'})
			visit(lines+1, bytes.TrimSuffix(part, []byte{'\n'}))
		}
		if len(carried) == 0 && len(line) > 0 {
			lines++
		}
		if errors.Is(err, io.EOF) {
			return lines, nil
		} else if err != nil {
			return lines, err
		}
	}
}

// withoutEscapes removes a terminal's control sequences, in place.
func withoutEscapes(line []byte) []byte {
	const escape = 0x1b
	kept := bytes.IndexByte(line, escape)
	if kept < 0 {
		return line
	}
	for i := kept; i < len(line); i++ {
		if line[i] != escape || i+1 == len(line) || line[i+1] != '[' && line[i+1] != '(' {
			line[kept], kept = line[i], kept+1
			continue
		}
		for i += 2; i < len(line) && line[i] >= ' ' && line[i] < '@'; i++ {
			continue
		}
	}
	return line[:kept]
}

// excerpt keeps a readable length of a line, around a place in it.
func excerpt(line []byte, around int) string {
	const width = 400
	start := max(0, min(around-width/2, len(line)-width))
	text := strings.ToValidUTF8(string(line[start:min(len(line), start+width)]), string(utf8.RuneError))
	if text = strings.Trim(text, " \t\x00\uFEFF"); start > 0 {
		text = "..." + text
	}
	if start+width < len(line) {
		text += "..."
	}
	return text
}
