package input

import (
	"bytes"
	"io"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

// AsText undoes what editors, spreadsheets, terminals and crashes do to a text file: a byte order mark, UTF-16,
// lines that end in CR alone, colour codes and NUL bytes. Where NULs may stand for lost text, the file has a hole.
// It must come before any Read, and reports whether the file is text at all.
func (f *File) AsText() (isText bool) {
	switch head := f.Head; {
	case bytes.HasPrefix(head, []byte(byteOrderMark)):
		f.setContent(head[len(byteOrderMark):], f.rest)
	case bytes.HasPrefix(head, []byte("\xff\xfe")), len(head) > 3 && isASCII(head[0], head[2]) && head[1] == 0 &&
		head[3] == 0:
		f.decode(unicode.LittleEndian)
	case bytes.HasPrefix(head, []byte("\xfe\xff")), len(head) > 3 && isASCII(head[1], head[3]) && head[0] == 0 &&
		head[2] == 0:
		f.decode(unicode.BigEndian)
	}
	if isBinary(f.Head) {
		return false
	}
	if bytes.IndexByte(f.Head, '\r') >= 0 && bytes.IndexByte(f.Head, '\n') < 0 {
		f.Reader = carriageReturns{f.Reader}
		f.readHead()
	}
	f.cleaner = cleaner{source: f.rest, previous: '\n'}
	isAll := len(f.Head) < HeadSize-len(byteOrderMark)
	f.setContent(f.cleaner.clean(f.Head, isAll), &f.cleaner)
	return true
}

const byteOrderMark = "\xef\xbb\xbf"

// isBinary tells programs and archives, which may have a recording's text in them, from text with NUL bytes.
// Tar's first block has no control character but NUL, so its mark is looked for.
func isBinary(head []byte) bool {
	const tarMarkAt, controls = 257, "\x01\x02\x03\x04\x05\x06"
	start := head[:min(len(head), 1024)]
	isTar := len(start) > tarMarkAt && bytes.HasPrefix(start[tarMarkAt:], []byte("ustar"))
	return bytes.IndexByte(start, 0) >= 0 && (isTar || bytes.ContainsAny(start, controls))
}

func isASCII(a, b byte) bool { return '\t' <= min(a, b) && max(a, b) < 0x7f }

func (f *File) decode(order unicode.Endianness) {
	f.Reader = transform.NewReader(f.Reader, unicode.UTF16(order, unicode.UseBOM).NewDecoder())
	f.readHead()
}

type carriageReturns struct{ source io.Reader }

func (c carriageReturns) Read(p []byte) (int, error) {
	n, err := c.source.Read(p)
	for i, b := range p[:n] {
		if b == '\r' {
			p[i] = '\n'
		}
	}
	return n, err
}
