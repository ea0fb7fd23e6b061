// Package jsonscan walks through JSON as a stream, and passes over what its caller does not ask for.
//
// A JSON library would not do. Profilers print JSON by hand, with stray commas, unescaped quotes and
// backslashes, and inf, all of which a library must refuse; and checking the nine tenths of a trace
// that are never used takes longer than all the rest of a report.
package jsonscan

import (
	"errors"
	"fmt"
	"io"
	"iter"

	"github.com/rankprof/rankprof/internal/base/input"
)

const (
	maxDepth = 1000
	errDepth = input.LimitError("is nested more than 1000 deep, which is the limit; reading stopped there")
)

// Scanner stands before a value. After an error, all its methods give nothing.
type Scanner struct {
	// Err is the first error: io.ErrUnexpectedEOF if the input ends within a value.
	Err error
	// Holed counts the records that Records has left out.
	Holed int
	// HasResumed is set once Records has had to search for the next record.
	HasResumed bool

	in        *input.File
	sourceErr error
	buffer    []byte
	at        int
	discarded int64
	depth     int
	taken     bool // the current value was read
	unescaped []byte
	inRecord  bool
	failedAt  int64
}

// New starts at the input's first value.
func New(in *input.File) *Scanner {
	return &Scanner{in: in, buffer: make([]byte, 0, 256<<10)}
}

// refill moves the unread bytes to the buffer's start, and reads more behind them.
func (s *Scanner) refill() bool {
	if s.Err != nil || s.sourceErr != nil {
		return false
	}
	unread := s.buffer[s.at:]
	if len(unread) > input.MaxLine {
		s.fail(input.ErrLongLine)
		return false
	}
	if len(unread) > cap(s.buffer)/2 {
		s.buffer = make([]byte, 0, 2*cap(s.buffer))
	}
	s.buffer = append(s.buffer[:0], unread...)
	s.discarded += int64(s.at)
	s.at = 0
	for s.sourceErr == nil && len(s.buffer) < cap(s.buffer) {
		var n int
		n, s.sourceErr = s.in.Read(s.buffer[len(s.buffer):cap(s.buffer)])
		s.buffer = s.buffer[:len(s.buffer)+n]
	}
	return true
}

func (s *Scanner) fail(err error) {
	if s.Err == nil {
		s.failedAt = s.offset()
		s.Err = err
	}
	s.at = len(s.buffer)
}

func (s *Scanner) failCut() {
	if s.sourceErr != nil && !errors.Is(s.sourceErr, io.EOF) {
		s.fail(s.sourceErr)
	}
	s.fail(io.ErrUnexpectedEOF)
}

func (s *Scanner) failOn(c byte) {
	if c == 0 { // Peek's answer at the end
		s.failCut()
	}
	s.fail(fmt.Errorf("%q does not belong at byte %d", c, s.discarded+int64(s.at)))
}

// Peek returns the first byte of the next value, or 0 at the input's end.
func (s *Scanner) Peek() byte {
	for {
		for buffer, at := s.buffer, s.at; at < len(buffer); at++ {
			if c := buffer[at]; classes[c] != between {
				s.at = at
				return c
			}
		}
		s.at = len(s.buffer)
		if !s.refill() {
			return 0
		}
	}
}

// End is what remains to be said once the last value is read: nil if the input ended properly.
func (s *Scanner) End() error {
	switch c := s.Peek(); {
	case c != 0:
		s.failOn(c)
	case s.sourceErr != nil && !errors.Is(s.sourceErr, io.EOF):
		s.fail(s.sourceErr)
	}
	return s.Err
}

func (s *Scanner) enter(opener byte) bool {
	if s.Peek() != opener {
		s.Skip()
		return false
	}
	s.depth++
	if s.depth > maxDepth {
		s.fail(errDepth)
		return false
	}
	s.at++
	return true
}

func (s *Scanner) leave() {
	s.depth--
	s.taken = true
}

// Members goes through an object's keys. A key is valid until its value is read; a value that the
// loop does not read is skipped, and a break skips the rest. Any other kind of value has no members.
func (s *Scanner) Members() iter.Seq[[]byte] {
	return func(yield func([]byte) bool) {
		if !s.enter('{') {
			return
		}
		for key, ok := s.nextKey(); ok; key, ok = s.nextKey() {
			if !yield(key) {
				s.skipToClose()
				break
			}
			if !s.taken {
				s.Skip()
			}
		}
		s.leave()
	}
}

func (s *Scanner) nextKey() ([]byte, bool) {
	switch c := s.Peek(); c {
	case '}':
		s.at++
	case '"':
		key, next := s.rawString()
		s.taken = false
		if next == ':' {
			s.at++
			return key, true
		}
		s.failOn(next)
	default:
		s.failOn(c)
	}
	return nil, false
}

// Elements is Members for an array. It gives their positions.
func (s *Scanner) Elements() iter.Seq[int] {
	return func(yield func(int) bool) {
		if !s.enter('[') {
			return
		}
		for i := 0; s.nextElement(); i++ {
			if !yield(i) {
				s.skipToClose()
				break
			}
			if !s.taken {
				s.Skip()
			}
		}
		s.leave()
	}
}

func (s *Scanner) nextElement() bool {
	switch c := s.Peek(); c {
	case ']':
		s.at++
		return false
	case 0, '}', ':':
		s.failOn(c)
		return false
	case '{':
		if s.isPastHole() {
			s.fail(errAstray)
			return false
		}
	}
	s.taken = false
	return true
}
