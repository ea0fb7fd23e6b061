package eventcode

import "encoding/binary"

// Packing. Programs make their calls in loops, so an event is mostly like one that came a little earlier, its model,
// and the next event is like the one after that model. An event whose shape (all but its times) equals its model's
// takes one bit for it. Any other says how far back its model is, and which fields differ by how much. Its gap and its
// duration are coded against estimates that it inherits from its model, so each place in a loop learns its own times.
//
// Starts and ends are rounded down to the grain before their differences are taken, so errors do not add up, and no
// two times change places. A batch refers to nothing outside itself. Both sides keep the same history.

const (
	// maxEvents bounds a batch, and so what a damaged one can make its reader do.
	maxEvents = 1 << 18
	// MaxBatchSize is a size of plain batches that packs to less than 1 MiB, whatever is in them.
	MaxBatchSize = 64 << 10
)

// ReadPacked reads the head of what a Packer has made. The batch goes on referring to it.
func ReadPacked(payload []byte) (batch Batch, ok bool) {
	var head [7]uint64
	at := 0
	for i := range head {
		head[i], at = uvarint(payload, at)
	}
	thread, grain, calls, parts, base, first, last := head[0], head[1], head[2], head[3], head[4], head[5], head[6]
	if at > len(payload) || thread > 0xffff || grain > 63 || calls > maxEvents || parts > maxEvents {
		return Batch{}, false
	}
	first = base + unzigzag(first)
	return Batch{
		Thread: int(thread), Count: int(calls), Base: base << grain,
		FirstEnd: first << grain, LastEnd: (first + last) << grain,
		Data: payload[at:], Grain: uint(grain), isPacked: true, parts: int(parts),
	}, true
}

func (b *Batch) appendPacked(out []byte) []byte {
	base := b.Base >> b.Grain
	first := b.FirstEnd >> b.Grain
	for _, number := range [...]uint64{
		uint64(b.Thread), uint64(b.Grain), uint64(b.Count), uint64(b.parts),
		base, zigzag(first - base), b.LastEnd>>b.Grain - first,
	} {
		out = binary.AppendUvarint(out, number)
	}
	return append(out, b.Data...)
}

// The fields of a shape, from the one that changes most often. A new field goes last.
const (
	bytesField = iota
	tagField
	peerField
	// backField says how many events back a part's call is, or is 0. With a call, the part has that call's start,
	// and its communicator, sequence number, peer and tag are differences from the call's.
	backField
	nameField
	// flagsField is twice the flags, plus one if the event starts before the previous call ended, as a range does.
	flagsField
	commField
	// sequenceField is, for a call, the difference from the batch's last number on a communicator with that remainder.
	sequenceField
	shapeFields
)

type shape [shapeFields]uint64

func (s *shape) flags() Flags { return Flags(s[flagsField] >> 1) }

// equals compares word by word. The operator loads several at once, which stalls on words that were just stored.
func (s *shape) equals(other *shape) bool {
	return s[bytesField] == other[bytesField] && s[tagField] == other[tagField] && s[peerField] == other[peerField] &&
		s[backField] == other[backField] && s[nameField] == other[nameField] && s[flagsField] == other[flagsField] &&
		s[commField] == other[commField] && s[sequenceField] == other[sequenceField]
}

// signed turns the size of a gap into the gap, and back.
func (s *shape) signed(gap uint64) uint64 {
	sign := -(s[flagsField] & 1)
	return (gap ^ sign) - sign
}

// The orders of numbers that have no estimate.
const distanceOrder, maskOrder = 3, 1

var fieldOrders = [shapeFields]uint{
	bytesField: 8, tagField: 2, peerField: 2, backField: 2, nameField: 4, flagsField: 4,
}

// window is how many events a history holds. A longer loop is still packed by the loops inside it.
const window = 512

// A history is what the two sides know of a batch so far.
type history struct {
	entries   [window]entry // at their number modulo the length
	count     uint64        // of entries; the first has a shape of zeros, and is no event
	distance  uint64        // from the latest event to its model
	end       uint64        // of the latest call, in grains
	sequences [64]uint64    // by communicator, modulo the length
}

type entry struct {
	shape               shape
	start, sequence     uint64
	gap, duration       estimate
	nameHint, shapeHint uint16 // a Packer's hashes of the shape
}

func (h *history) reset(base uint64) {
	h.entries[0] = entry{gap: firstEstimate, duration: firstEstimate}
	h.count = 1
	h.distance = 1
	h.end = base
	clear(h.sequences[:])
}

// back returns the entry that is a distance before the next.
func (h *history) back(distance uint64) *entry { return &h.entries[(h.count-distance)%window] }

func (h *history) reaches(distance uint64) bool { return distance-1 < min(h.count, window-1) }

// An estimate is how many bits a time is likely to have, in eighths. Predicting the time itself gains nothing on
// real programs, whose times vary by as much as their size.
type estimate uint16

const firstEstimate = 8 * 8

func (e estimate) order() uint { return uint(e/8) % 64 }

func (e estimate) after(length uint) estimate { return e/2 + estimate(4*min(length, 63)) }
