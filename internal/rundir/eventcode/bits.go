package eventcode

import (
	"encoding/binary"
	"math/bits"
)

// Packed numbers are in an exponential Golomb code, in bits that fill each byte from its lowest. A number's
// order is how many bits it is expected to have. With n bits more than that, it is n zeros, a one, and its bits but
// the highest. With none more, it is a one and that many bits.

// wordBits is how many bits one unaligned word is sure to hold.
const wordBits = 56

func length(value uint64) uint { return uint(bits.Len64(value)) }

type bitWriter struct {
	data    []byte
	pending uint64
	count   uint // of the pending bits, less than 64
}

// bits writes a value that fits in count bits, at most wordBits.
func (w *bitWriter) bits(value uint64, count uint) {
	w.pending |= value << (w.count % 64)
	w.count += count
	if w.count >= 64 {
		w.data = binary.LittleEndian.AppendUint64(w.data, w.pending)
		w.count -= 64
		w.pending = value >> ((count - w.count) % 64)
	}
}

// codeOf returns a number's code, unless its size is more than a word holds. length is that of the number in bits.
func codeOf(value uint64, length, order uint) (code uint64, size uint) {
	zeros := max(length, order) - order
	width := max(length, order+1) - 1
	return (value&(1<<(width&63)-1)<<1 | 1) << (zeros & 63), zeros + 1 + width
}

func (w *bitWriter) number(value uint64, order uint) {
	code, size := codeOf(value, length(value), order)
	if size <= wordBits {
		w.bits(code, size)
		return
	}
	zeros := max(length(value), order) - order
	width := size - zeros - 1
	value &= 1<<(width&63) - 1
	w.bits(0, zeros/2)
	w.bits(1<<(zeros-zeros/2), zeros-zeros/2+1)
	w.bits(value&(1<<(width/2)-1), width/2)
	w.bits(value>>(width/2), width-width/2)
}

func (w *bitWriter) finish() []byte {
	size := len(w.data) + int(w.count+7)/8
	return binary.LittleEndian.AppendUint64(w.data, w.pending)[:size]
}

// A bitReader gives zeros after the end of its data, and is then exhausted.
type bitReader struct {
	data []byte // followed by a word of zeros
	at   uint
}

func (r *bitReader) reset(data []byte) {
	r.data = binary.LittleEndian.AppendUint64(append(r.data[:0], data...), 0)
	r.at = 0
}

func (r *bitReader) exhausted() bool { return r.at > uint(len(r.data)-8)*8 }

func (r *bitReader) peek() uint64 {
	at := r.at / 8
	if at+8 > uint(len(r.data)) {
		return 0
	}
	return binary.LittleEndian.Uint64(r.data[at:at+8:at+8]) >> (r.at % 8)
}

func (r *bitReader) bits(count uint) uint64 {
	value := r.peek() & (1<<(count&63) - 1)
	r.at += count
	return value
}

// numberIn decodes the number at the start of a word, unless its size is more than the word holds.
func numberIn(word uint64, order uint) (value uint64, size uint) {
	zeros := uint(bits.TrailingZeros64(word))
	highest := min(zeros, 1)
	width := order + zeros - highest
	top := uint64(1) << (width & 63)
	return word>>((zeros+1)&63)&(top-1) | top&-uint64(highest), zeros + 1 + width
}

func (r *bitReader) number(order uint) uint64 {
	value, size := numberIn(r.peek(), order)
	if size > wordBits {
		return r.longNumber(order)
	}
	r.at += size
	return value
}

func (r *bitReader) longNumber(order uint) uint64 {
	var zeros uint
	for r.bits(1) == 0 {
		zeros++
		if order+zeros > 64 {
			r.at = uint(len(r.data)) * 8
			return 0
		}
	}
	highest := min(zeros, 1)
	width := order + zeros - highest
	low := r.bits(width / 2)
	return low | r.bits(width-width/2)<<(width/2) | uint64(highest)<<width
}
