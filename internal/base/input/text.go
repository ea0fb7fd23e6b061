package input

import (
	"bytes"
	"slices"
	"unicode/utf8"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

const (
	errUnmarked = LimitError("has a NUL in every second byte, as UTF-16 without a byte order mark has " +
		"(`iconv -f UTF-16LE -t UTF-8` converts the usual kind)")
	errCarriageReturns = LimitError("has lines that end in CR alone (`tr '\\r' '\\n'` converts them)")
)

// AsText undoes what editors, spreadsheets, terminals and crashes do to a text file: a byte order mark, the UTF-16
// that one announces, colour codes and NUL bytes. Where NULs may stand for lost text, the file has a hole.
// It must come before any Read, and reports whether the file is text. If it is text that cannot be read, HeadErr says
// why.
func (f *File) AsText() (isText bool) {
	// Every mark starts with such a byte. Other files are spared the decoder's copying.
	if len(f.Head) > 0 && f.Head[0] >= utf8.RuneSelf {
		f.Reader = transform.NewReader(f.Reader, unicode.BOMOverride(transform.Nop))
		f.readHead()
	}
	if isBinary(f.Head) {
		return false
	}
	if hasAlternateNULs(f.Head) {
		f.refuse(errUnmarked)
		return false
	}
	f.cleaner = cleaner{source: f.rest, previous: '\n'}
	isAll := len(f.Head) < HeadSize
	f.setContent(f.cleaner.clean(f.Head, isAll), &f.cleaner)
	return true
}

// HasLines is for readers of lines, after AsText. It refuses text that would be one long line to them.
func (f *File) HasLines() bool {
	if bytes.IndexByte(f.Head, '\n') < 0 && bytes.IndexByte(bytes.TrimRight(f.Head, "\r"), '\r') >= 0 {
		f.refuse(errCarriageReturns)
		return false
	}
	return true
}

func (f *File) refuse(cause error) {
	f.HeadErr = cause
	f.setContent(nil, failing{cause})
}

// isBinary tells programs and archives, which may have a recording's text in them, from text with NUL bytes.
// Tar's first block has no control character but NUL, so its mark is looked for.
func isBinary(head []byte) bool {
	const tarMarkAt, controls = 257, "\x01\x02\x03\x04\x05\x06"
	start := head[:min(len(head), 1024)]
	isTar := len(start) > tarMarkAt && bytes.HasPrefix(start[tarMarkAt:], []byte("ustar"))
	return bytes.IndexByte(start, 0) >= 0 && (isTar || bytes.ContainsAny(start, controls))
}

// hasAlternateNULs tells wide characters from holes, which are runs of NULs.
func hasAlternateNULs(head []byte) bool {
	start := head[:min(len(head), 1024)]
	wide := 0
	for pair := range slices.Chunk(start, 2) {
		if len(pair) == 2 && (pair[0] == 0) != (pair[1] == 0) {
			wide++
		}
	}
	return wide >= 4 && wide >= len(start)/4
}
