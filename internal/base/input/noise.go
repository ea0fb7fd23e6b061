package input

import (
	"bytes"
	"fmt"
	"io"

	"github.com/rankprof/rankprof/internal/base/words"
)

// A cleaner takes colour codes and NUL bytes out of text, so that no reader has to know of either.
//
// A colour code stands for nothing, and neither does a single NUL beside a line break, which is the end of a
// C string. Any other run of NULs is a hole: a file system leaves one where a crash kept it from writing. What
// precedes a hole and what follows it may join into a record that looks right and is not. So the cleaner notes
// where each hole was, and the readers leave out the record that holds it.
type cleaner struct {
	source io.Reader
	err    error

	held     []byte // raw: a code that the end of a read has cut
	ready    []byte // clean, and not yet read
	size     int64  // of all clean text so far
	previous byte   // the last of it
	nuls     int    // the length of the run that is being read

	holes     []int64 // the offset of the byte after each, until a reader has passed it
	holeCount int
}

const (
	escape = 0x1b
	// longestCode has room for a foreground and a background in 24-bit colour, and some attributes.
	longestCode = 64
)

func (c *cleaner) Read(p []byte) (int, error) {
	for len(c.ready) == 0 {
		if c.err != nil {
			return 0, c.err
		}
		var n int
		n, c.err = c.source.Read(p)
		c.ready = c.clean(p[:n], c.err != nil)
		if n > 0 && len(c.ready) == n && &c.ready[0] == &p[0] {
			c.ready = nil
			return n, nil
		}
	}
	n := copy(p, c.ready)
	c.ready = c.ready[n:]
	return n, nil
}

// clean returns raw itself if there is nothing to take out.
func (c *cleaner) clean(raw []byte, isLast bool) []byte {
	if len(c.held) == 0 && c.nuls == 0 && bytes.IndexByte(raw, 0) < 0 && bytes.IndexByte(raw, escape) < 0 {
		c.size += int64(len(raw))
		if len(raw) > 0 {
			c.previous = raw[len(raw)-1]
		}
		return raw
	}
	raw = append(c.held, raw...)
	c.held = nil
	text := raw[:0]
	nextNUL := 0
	for at := 0; at < len(raw); at++ {
		if raw[at] == 0 {
			c.nuls++
			continue
		}
		length, isCut := colourCode(raw[at:])
		if isCut && !isLast {
			c.held = bytes.Clone(raw[at:])
			break
		}
		if length > 0 {
			at += length - 1
			continue
		}
		c.endNULs(raw[at])
		if nextNUL <= at {
			nextNUL = at + len(upTo(raw[at:], 0))
		}
		run := raw[at : at+1+len(upTo(raw[at+1:nextNUL], escape))]
		at += len(run) - 1
		c.previous = raw[at]
		c.size += int64(len(run))
		text = append(text, run...)
	}
	if isLast {
		c.endNULs('\n')
	}
	return text
}

func upTo(text []byte, end byte) []byte {
	before, _, _ := bytes.Cut(text, []byte{end})
	return before
}

func (c *cleaner) endNULs(next byte) {
	isBreak := func(b byte) bool { return b == '\n' || b == '\r' }
	if c.nuls > 1 || c.nuls == 1 && !isBreak(c.previous) && !isBreak(next) {
		c.holes = append(c.holes, c.size)
		c.holeCount++
	}
	c.nuls = 0
}

// colourCode measures the sequence of ECMA-48 that starts text, if it is one that programs print around their
// words: a colour (ESC [ 32 m), the erasing of a line (K), a mode (h, l), or the reset of `tput sgr0` (ESC ( B).
func colourCode(text []byte) (length int, isCut bool) {
	if text[0] != escape {
		return 0, false
	}
	for at := 1; at < longestCode; at++ {
		switch {
		case at == len(text):
			return 0, true
		case at == 1 && (text[1] == '[' || text[1] == '('):
		case text[1] == '(' && text[at] == 'B', text[1] == '[' && bytes.IndexByte([]byte("mKhl"), text[at]) >= 0:
			return at + 1, false
		case text[1] != '[' || text[at] < '0' || text[at] > '?':
			return 0, false
		}
	}
	return 0, false
}

// HasHoleBefore reports whether NULs stood before the byte at an offset of the text, and have not been passed.
func (f *File) HasHoleBefore(offset int64) bool {
	return len(f.cleaner.holes) > 0 && f.cleaner.holes[0] <= offset
}

// PassHoles is HasHoleBefore, and forgets those holes.
func (f *File) PassHoles(offset int64) (hadAny bool) {
	for f.HasHoleBefore(offset) {
		f.cleaner.holes = f.cleaner.holes[1:]
		hadAny = true
	}
	return hadAny
}

// Holes completes a sentence that starts with the file's name. It is "" if the text so far had none.
func (f *File) Holes() string {
	count := f.cleaner.holeCount
	if f.cleaner.nuls > 1 {
		count++
	}
	return Holes(count)
}

// Holes is the problem of a file with so many runs of NUL bytes, or "" for none.
func Holes(count int) string {
	if count == 0 {
		return ""
	}
	return fmt.Sprintf("has NUL bytes in %s, where data may be missing", words.Count(count, "place"))
}
