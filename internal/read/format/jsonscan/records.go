package jsonscan

import (
	"bytes"
	"errors"
	"io"

	"github.com/rankprof/rankprof/internal/base/input"
)

// errAstray ends a record whose end may have been in a hole.
var errAstray = errors.New("a record has no end")

// Records goes through an array of objects, and goes on after a hole in the text (see input.File.AsText).
// read takes an object's members, and reports whether they are a record's. keep is called if it was whole.
// It returns false if the input ends within a record.
//
// A record with a hole in it is counted in Holed, and not kept. If NULs were only put in, it ends where it should.
// If they replace text, brackets are missing too, which shows as a syntax error, as a further object in the
// record, or as an object that is no record. The scanner is then astray: it tries each object that follows a comma
// or a "[", and takes no "]" for the array's end, until read has recognised a record. That may be one of a later
// array, if the hole took this one's end.
func (s *Scanner) Records(read func() (isRecord bool), keep func()) (endsBetween bool) {
	if !s.enter('[') {
		return true
	}
	defer s.leave()
	s.in.PassHoles(s.offset() - 1)
	depth := s.depth
	var hadHole, isAfterHole, isAstray bool
	var opening, usualOpening []byte
	for {
		next := s.Peek()
		start := s.offset()
		isAfterHole = s.in.PassHoles(start) || isAfterHole
		hadHole = hadHole || isAfterHole
		switch {
		case next == 0:
			s.failCut()
			return true
		case next == ']' && !isAstray && (!isAfterHole || !s.isRecordAhead(usualOpening)):
			s.at++
			return true
		case next != '{' && isAfterHole:
			s.fail(errAstray)
		default:
			if len(opening) == 0 || !bytes.HasPrefix(s.buffer[s.at:], opening) {
				opening = bytes.Clone(s.opening())
			}
			s.inRecord = true
			isRecord := read()
			s.inRecord = false
			if s.in.PassHoles(s.offset() - 1) {
				s.Holed++
				isAfterHole = true
			} else if s.Err == nil && isRecord {
				keep()
				usualOpening = opening
				isAfterHole = false
				isAstray = false
			} else {
				isAstray = isAfterHole
			}
		}
		if s.Err == nil {
			continue
		}
		// A part of a record may pass for a whole one, so the error may come a record later.
		isAfterHole = isAfterHole || hadHole
		if !isAfterHole || !s.resume(start) {
			return false
		}
		s.depth = depth
		s.HasResumed = true
		isAstray = true
	}
}

// offset is that of the next byte in the text. After an error, it is that of the byte after the one at fault.
func (s *Scanner) offset() int64 {
	if s.Err != nil {
		return s.failedAt + 1
	}
	return s.discarded + int64(s.at)
}

// isPastHole reports whether the record that is being read has had a hole.
func (s *Scanner) isPastHole() bool { return s.inRecord && s.in.HasHoleBefore(s.offset()) }

// followsComma looks back from a place in the buffer.
func (s *Scanner) followsComma(at int) bool {
	return bytes.HasSuffix(bytes.TrimRight(s.buffer[:at], space), []byte(","))
}

// opening is the text of the next object up to the colon after its first key.
func (s *Scanner) opening() []byte {
	const enough = 64
	start := s.buffer[s.at:min(s.at+enough, len(s.buffer))]
	return start[:bytes.IndexByte(start, ':')+1]
}

// isRecordAhead tells the "]" of an array within a record, whose "[" was in a hole, from that of the records.
func (s *Scanner) isRecordAhead(opening []byte) bool {
	const lookAhead = 4096
	if len(s.buffer)-s.at < lookAhead {
		s.refill()
	}
	distance := bytes.IndexByte(s.buffer[s.at:], '{')
	return distance > 0 && s.followsComma(s.at+distance) && bytes.HasPrefix(s.buffer[s.at+distance:], opening)
}

// resume forgets a syntax error, and moves on to the next object that may be an element and begins after start.
func (s *Scanner) resume(start int64) bool {
	if _, isLimit := errors.AsType[input.LimitError](s.Err); isLimit || errors.Is(s.Err, io.ErrUnexpectedEOF) {
		return false
	}
	s.Err = nil
	s.at = int(max(s.failedAt, start+1) - s.discarded)
	for previous := byte(','); ; {
		for ; s.at < len(s.buffer); s.at++ {
			c := s.buffer[s.at]
			if c == '{' && (previous == ',' || previous == '[') {
				return true
			}
			if c == ',' || classes[c] != between {
				previous = c
			}
		}
		if !s.refill() {
			s.failCut()
			return false
		}
	}
}
