package input

import (
	"bytes"
	"io"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

// AsText undoes what editors and spreadsheets do to a text file: a byte order mark, UTF-16, and
// lines that end in CR alone. It must come before any Read.
func (f *File) AsText() {
	switch head := f.Head; {
	case bytes.HasPrefix(head, []byte("\xef\xbb\xbf")):
		_, _ = io.CopyN(io.Discard, f.Reader, 3)
		f.Head = head[3:]
	case bytes.HasPrefix(head, []byte("\xff\xfe")), len(head) > 3 && isASCII(head[0], head[2]) && head[1] == 0 && head[3] == 0:
		f.decode(unicode.LittleEndian)
	case bytes.HasPrefix(head, []byte("\xfe\xff")), len(head) > 3 && isASCII(head[1], head[3]) && head[0] == 0 && head[2] == 0:
		f.decode(unicode.BigEndian)
	}
	if bytes.IndexByte(f.Head, '\r') >= 0 && bytes.IndexByte(f.Head, '\n') < 0 {
		f.Reader = carriageReturns{f.Reader}
		f.readHead()
	}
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
