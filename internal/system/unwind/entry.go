package unwind

import (
	"math"
	"strings"
)

// The entries of .eh_frame; see the Linux Standard Base Core, section 10.6.1.

// A function is a frame description entry: a range of code, and the instructions that build its rows.
type function struct {
	start, end   uint64
	common       *common
	instructions string
}

func (f *function) covers(address uint64) bool {
	return f != nil && f.start <= address && address < f.end
}

// common is a common information entry, which many functions share.
type common struct {
	codeFactor, dataFactor uint64
	pointerEncoding        byte
	hasAugmentationData    bool
	initial                row
}

// A cursor reads an entry. Past the end it gives zeros, and is bad from then on.
type cursor struct {
	rest  string
	end   uint64 // the address after the entry
	isBad bool
}

func (c *cursor) take(size uint64) string {
	if size > uint64(len(c.rest)) {
		c.rest = ""
		c.isBad = true
		return ""
	}
	taken := c.rest[:size]
	c.rest = c.rest[size:]
	return taken
}

func (c *cursor) fixed(size int, signed bool) uint64 {
	value, _ := fixed(c.take(uint64(size)), size, signed)
	return value
}

func (c *cursor) byte() byte { return byte(c.fixed(1, false)) }

func (c *cursor) leb128(signed bool) (value uint64) {
	c.isBad = c.isBad || c.rest == ""
	value, c.rest = leb128(c.rest, signed)
	return value
}

func (c *cursor) unsigned() uint64 { return c.leb128(false) }
func (c *cursor) signed() uint64   { return c.leb128(true) }
func (c *cursor) block() string    { return c.take(c.unsigned()) }

// The parts of a pointer's encoding; see section 10.5.1.
const (
	sizeBits   = 0x07
	signedBit  = 0x08
	baseBits   = 0x70
	pcRelative = 0x10
)

func (c *cursor) pointer(encoding byte) (value uint64) {
	at := c.end - uint64(len(c.rest))
	switch size := encoding & sizeBits; size {
	case 0:
		value = c.fixed(8, false)
	case 1:
		value = c.leb128(encoding&signedBit != 0)
	case 2, 3, 4:
		value = c.fixed(1<<(size-1), encoding&signedBit != 0)
	default:
		c.isBad = true
	}
	if encoding&baseBits == pcRelative {
		value += at
	}
	return value
}

// entryAt reads an entry's length, and returns the rest of it.
func (i *Image) entryAt(at uint64) cursor {
	const lengthSize = 4
	data := i.readInto(i.usualEntry[:], at)
	if len(data) < lengthSize {
		return cursor{isBad: true}
	}
	size := lengthSize + uint64(le.Uint32(data))
	if size > uint64(len(data)) {
		data = i.Read(at, size)
	}
	if size > uint64(len(data)) {
		return cursor{isBad: true}
	}
	return cursor{rest: string(data[lengthSize:size]), end: at + size}
}

// parseFunction returns nil for a common entry, and for a malformed one, which it counts.
func (i *Image) parseFunction(entry cursor) *function {
	from := entry.end - uint64(len(entry.rest))
	back := entry.fixed(4, false)
	if back == 0 && !entry.isBad {
		return nil
	}
	shared, isKnown := i.commons[from-back]
	if !isKnown {
		shared = parseCommon(i.entryAt(from - back))
		i.commons[from-back] = shared
	}
	if shared == nil {
		i.Malformed++
		return nil
	}
	f := &function{common: shared, start: entry.pointer(shared.pointerEncoding)}
	f.end = f.start + entry.pointer(shared.pointerEncoding&^baseBits)
	if shared.hasAugmentationData {
		entry.block()
	}
	if entry.isBad {
		i.Malformed++
		return nil
	}
	f.instructions = entry.rest
	return f
}

func parseCommon(entry cursor) *common {
	id := entry.fixed(4, false)
	version := entry.byte()
	augmentation := entry.take(uint64(strings.IndexByte(entry.rest, 0) + 1))
	c := &common{codeFactor: entry.unsigned(), dataFactor: entry.signed()}
	if version == 1 { // the return address's register, which is always RIP
		entry.byte()
	} else {
		entry.unsigned()
	}
	var data cursor
	for _, letter := range augmentation {
		switch letter {
		case 'z':
			c.hasAugmentationData = true
			data.rest = entry.block()
		case 'R':
			c.pointerEncoding = data.byte()
		case 'P': // the handler of exceptions
			data.pointer(data.byte())
		case 'L':
			data.byte()
		case 'S':
			c.initial.signal = true
		}
	}
	initial, ok := (&function{common: c, instructions: entry.rest}).rowAt(math.MaxUint64)
	if id != 0 || entry.isBad || data.isBad || !ok {
		return nil
	}
	c.initial = initial
	return c
}
