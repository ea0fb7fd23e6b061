package jsonscan

import (
	"bytes"
	"encoding/binary"
	"math/bits"
	"strconv"
	"unicode/utf16"
	"unicode/utf8"

	"github.com/rankprof/rankprof/internal/read/format"
)

// What a byte is outside a string. Commas count as white space.
const (
	foreign = iota
	between
	bare
	colon
	quote
	opener
	closer
)

const space = " \t\r\n"

var classes = func() (table [256]uint8) {
	for class, members := range []string{
		between: space + ",", colon: ":", quote: `"`, opener: "{[", closer: "}]",
		bare: "0123456789+-.abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ",
	} {
		for i := range len(members) {
			table[members[i]] = uint8(class)
		}
	}
	return table
}()

// rawString reads the string that starts here, and stops on the byte that follows it and its white space.
// A quote ends it only if what follows can follow a string.
func (s *Scanner) rawString() (text []byte, next byte) {
	for searched := 1; ; {
		unread := s.buffer[s.at:]
		end := nextQuote(unread, searched)
		after := end + 1
		for after < len(unread) && unread[after] != ',' && classes[unread[after]] == between {
			after++
		}
		if after >= len(unread) {
			searched = end
			if !s.refill() {
				s.failCut()
				return nil, 0
			}
			continue
		}
		next = unread[after]
		if (next == ',' || next == ':' || classes[next] == closer) && !isEscaped(unread, end) {
			s.at += after
			return unread[1:end], next
		}
		searched = end + 1
	}
}

// nextQuote returns the place of the first quote from at on, or the text's length. It looks at eight bytes at a
// time; most strings are so short that the set-up of bytes.IndexByte takes longer.
func nextQuote(text []byte, at int) int {
	const ones, highBits = 0x0101010101010101, 0x8080808080808080
	for ; at+8 <= len(text); at += 8 {
		zeroAtQuotes := binary.LittleEndian.Uint64(text[at:]) ^ '"'*ones
		if found := (zeroAtQuotes - ones) &^ zeroAtQuotes & highBits; found != 0 {
			return at + bits.TrailingZeros64(found)/8
		}
	}
	for at < len(text) && text[at] != '"' {
		at++
	}
	return at
}

func isEscaped(text []byte, at int) (escaped bool) {
	for at--; text[at] == '\\'; at-- {
		escaped = !escaped
	}
	return escaped
}

func (s *Scanner) bareValue() []byte {
	for length := 0; ; {
		unread := s.buffer[s.at:]
		for length < len(unread) && classes[unread[length]] == bare {
			length++
		}
		if length < len(unread) {
			s.at += length
			return unread[:length]
		}
		if !s.refill() {
			s.failCut()
			return nil
		}
	}
}

// Skip passes over a value.
func (s *Scanner) Skip() {
	switch c := s.Peek(); classes[c] {
	case quote:
		s.rawString()
	case bare:
		s.bareValue()
	case opener:
		s.at++
		s.skipToClose()
	default:
		s.failOn(c)
	}
	s.taken = true
}

func (s *Scanner) skipToClose() {
	for depth := 1; depth > 0; {
		buffer := s.buffer
		at := s.at
		for at < len(buffer) && classes[buffer[at]] < quote {
			at++
		}
		s.at = at
		if at == len(buffer) {
			if !s.refill() {
				s.failCut()
				return
			}
			continue
		}
		switch classes[buffer[at]] {
		case quote:
			// Nearly every string ends at its next quote, right before a colon or a comma. That saves a call.
			end := nextQuote(buffer, at+1)
			if end+1 < len(buffer) && buffer[end-1] != '\\' && (buffer[end+1] == ':' || buffer[end+1] == ',') {
				s.at = end + 2
			} else {
				s.rawString()
			}
		case closer:
			depth--
			s.at = at + 1
		default:
			if s.isPastHole() && buffer[at] == '{' && s.followsComma(at) {
				s.fail(errAstray)
				return
			}
			depth++
			s.at = at + 1
			if s.depth+depth > maxDepth {
				s.fail(errDepth)
			}
		}
	}
}

// Text reads a string, or a number as it is written. Other values give nothing. It is valid until the next read.
func (s *Scanner) Text() []byte {
	s.taken = true
	switch classes[s.Peek()] {
	case quote:
		text, _ := s.rawString()
		if bytes.IndexByte(text, '\\') >= 0 {
			s.unescaped = unescape(s.unescaped[:0], text)
			return s.unescaped
		}
		return text
	case bare:
		if text := s.bareValue(); string(text) != "null" {
			return text
		}
	default:
		s.Skip()
	}
	return nil
}

// unescape keeps a backslash that starts no escape, as in a Windows path.
func unescape(out, text []byte) []byte {
	for len(text) > 0 {
		escape := -1
		if text[0] == '\\' && len(text) > 1 {
			escape = bytes.IndexByte([]byte(`"\/bfnrt`), text[1])
		}
		if r, ok := codePoint(text); ok {
			text = text[6:]
			if low, ok := codePoint(text); ok && utf16.DecodeRune(r, low) != utf8.RuneError {
				r = utf16.DecodeRune(r, low)
				text = text[6:]
			}
			out = utf8.AppendRune(out, r)
		} else if escape >= 0 {
			out = append(out, "\"\\/\b\f\n\r\t"[escape])
			text = text[2:]
		} else {
			out = append(out, text[0])
			text = text[1:]
		}
	}
	return out
}

func codePoint(text []byte) (rune, bool) {
	if len(text) < 6 || text[0] != '\\' || text[1] != 'u' {
		return 0, false
	}
	n, err := strconv.ParseUint(string(text[2:6]), 16, 16)
	return rune(n), err == nil
}

// String is Text as a copy.
func (s *Scanner) String() string { return string(s.Text()) }

// Number reads a number, in quotes or not, times 10^shift.
func (s *Scanner) Number(shift int) (int64, bool) {
	n, _, ok := format.Decimal(s.Text(), shift)
	return n, ok
}

// Int reads a whole number, or gives 0.
func (s *Scanner) Int() int64 {
	text := s.Text()
	n, ok := format.Whole(text)
	if !ok {
		n, _, _ = format.Decimal(text, 0)
	}
	return n
}

// Float reads any finite number.
func (s *Scanner) Float() (float64, bool) {
	text := s.Text()
	if len(text) == 0 || text[len(text)-1] > '9' {
		return 0, false
	}
	value, err := strconv.ParseFloat(string(text), 64)
	return value, err == nil
}

// Starts reports whether a file's first bytes open an object or an array.
func Starts(head []byte) bool {
	head = bytes.TrimLeft(head, space)
	return len(head) > 0 && classes[head[0]] == opener
}
