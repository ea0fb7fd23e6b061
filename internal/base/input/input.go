// Package input opens a file for reading whether it is plain or compressed, and turns its bytes into text.
// It never writes to one.
package input

import (
	"bytes"
	"errors"
	"io"
)

// HeadSize is how much of a file's start is looked at to tell its format.
const HeadSize = 256 << 10

// Real traces expand about 20-fold, and tables with long kernel names a few hundredfold.
const (
	freeExpansion = 128 << 20
	maxExpansion  = 800
	errExpansion  = LimitError(
		"expands to more than 800 times its size, which is the limit; if it is a recording, unpack it first")
)

// LimitError says which stated limit the input exceeds, or which form of it is not read.
// It completes a sentence that starts with the file's name.
type LimitError string

func (e LimitError) Error() string { return string(e) }

// File reads a file's content, unpacked.
type File struct {
	io.Reader
	Path string
	// Packed is set unless the content can be had from Path again as it is.
	Packed bool
	// Head is the start of the content. Read gives it too.
	Head []byte
	// HeadErr is what ended the content within Head; nil if that is its proper end.
	HeadErr error
	// HadNoWriter is set for a named pipe that is empty because no program opened it for writing.
	HadNoWriter bool

	rest    io.Reader // the content after Head
	cleaner cleaner
	closers []func()
}

// From is Open for content that is not in a file.
func From(source io.Reader) *File {
	raw := &counter{source: source}
	content, isPacked, err := Decompress(raw)
	f := &File{Reader: content, Packed: isPacked}
	switch {
	case err != nil:
		f.Reader = failing{err}
	case isPacked:
		ahead := readAhead(&bounded{source: content, raw: raw})
		f.Reader = ahead
		f.closers = append(f.closers, ahead.stop, func() { _ = content.Close() })
	}
	f.readHead()
	return f
}

func (f *File) readHead() {
	var head bytes.Buffer
	_, f.HeadErr = head.ReadFrom(io.LimitReader(f.Reader, HeadSize))
	if f.HeadErr != nil {
		f.Reader = failing{f.HeadErr}
	}
	f.setContent(head.Bytes(), f.Reader)
}

func (f *File) setContent(head []byte, rest io.Reader) {
	f.Head = head
	f.rest = rest
	f.Reader = io.MultiReader(bytes.NewReader(head), rest)
}

// CutToHead makes the content end with Head. It must come before any Read.
func (f *File) CutToHead() { f.setContent(f.Head, bytes.NewReader(nil)) }

// Close releases the file.
func (f *File) Close() {
	for _, release := range f.closers {
		release()
	}
}

type failing struct{ err error }

func (f failing) Read([]byte) (int, error) {
	if errors.Is(f.err, io.EOF) {
		return 0, io.ErrUnexpectedEOF
	}
	return 0, f.err
}

type counter struct {
	source io.Reader
	bytes  int64
}

func (c *counter) Read(p []byte) (int, error) {
	n, err := c.source.Read(p)
	c.bytes += int64(n)
	return n, err
}

type bounded struct {
	source   io.Reader
	raw      *counter
	unpacked int64
}

func (b *bounded) Read(p []byte) (int, error) {
	if b.unpacked > freeExpansion && b.unpacked > maxExpansion*b.raw.bytes {
		return 0, errExpansion
	}
	n, err := b.source.Read(p)
	b.unpacked += int64(n)
	return n, err
}
