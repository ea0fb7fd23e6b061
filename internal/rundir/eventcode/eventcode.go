// Package eventcode reads the encoding in which the probe writes events, and run folders keep them.
// docs/run-folder.md describes it.
package eventcode

import (
	"encoding/binary"
	"math/bits"
)

// An event's first byte says which optional fields follow.
const (
	HasBytes = 1 << iota
	HasComm
	HasSequence
	HasPeer
	HasTag
	Failed
	// IsPart marks a record that is no call, but a part of its thread's next one. Its name is a model.PartKind,
	// its start is when its request was posted, and it has no duration.
	IsPart

	optionalFields = Failed - 1
)

// A part whose start and fields are those of a recent call of its thread has none of its own.
// Its name is then its kind plus PartKinds times how many calls back that one is, at most MaxBack.
const PartKinds, MaxBack = 8, 64

// MaxSize bounds the bytes of one event.
const MaxSize = 64

// Event is an event as encoded. Times are ticks; a field without its flag is 0.
type Event struct {
	Flags                            byte
	Name                             uint64
	Start, Duration                  uint64
	Bytes, Comm, Sequence, Peer, Tag uint64
}

// End is the time from which the next record's start counts. A part leaves that where it was.
func (e *Event) End(previousEnd uint64) uint64 {
	if e.Flags&IsPart != 0 {
		return previousEnd
	}
	return e.Start + e.Duration
}

// Batch is a run of whole events of one thread.
type Batch struct {
	Thread int
	Base   uint64 // when the event before the first one ended
	Count  int    // without parts
	Data   []byte
	// FirstEnd and LastEnd are the earliest and the latest time at which one of its calls ended.
	FirstEnd, LastEnd uint64
}

// Measure returns the batch of whole events at the start of data, and when its last one ended.
func Measure(thread int, base uint64, data []byte) (batch Batch, end uint64) {
	batch = Batch{Thread: thread, Base: base}
	end = base
	var event Event
	size := 0
	for {
		n := decode(data[size:], end, &event)
		if n == 0 {
			batch.Data = data[:size]
			return batch, end
		}
		size += n
		end = event.End(end)
		if event.Flags&IsPart == 0 {
			if batch.Count == 0 || end < batch.FirstEnd {
				batch.FirstEnd = end
			}
			batch.LastEnd = max(batch.LastEnd, end)
			batch.Count++
		}
	}
}

// Each visits the batch's events for as long as visit returns true. It reports whether the data was valid so far.
func (b Batch) Each(visit func(*Event) bool) bool {
	var event Event
	for data, end := b.Data, b.Base; len(data) > 0; {
		n := decode(data, end, &event)
		if n == 0 {
			return false
		}
		data = data[n:]
		end = event.End(end)
		if !visit(&event) {
			break
		}
	}
	return true
}

// decode returns the size of the event at the start of data, or 0 if there is no whole one.
func decode(data []byte, previousEnd uint64, event *Event) int {
	if len(data) == 0 || data[0] >= IsPart<<1 {
		return 0
	}
	// values holds name, gap and duration, then the optional fields in the order of their flags.
	var values [8]uint64
	at := 1
	wanted := data[0]&optionalFields<<3 | 0b111
	if data[0]&IsPart != 0 {
		wanted &^= 0b100
	}
	for ; wanted != 0; wanted &= wanted - 1 {
		var value uint64
		for shift := 0; ; shift += 7 {
			if at >= len(data) || shift > 63 {
				return 0
			}
			b := data[at]
			at++
			value |= uint64(b&0x7f) << (shift & 63)
			if b < 0x80 {
				break
			}
		}
		values[bits.TrailingZeros8(wanted)&7] = value
	}
	event.Flags = data[0]
	event.Name = values[0]
	event.Duration = values[2]
	event.Start = previousEnd + (values[1]>>1 ^ -(values[1] & 1))
	event.Bytes = values[3]
	event.Comm = values[4]
	event.Sequence = values[5]
	event.Peer = values[6]
	event.Tag = values[7]
	return at
}

// Append encodes an event as the probe does.
func Append(data []byte, previousEnd uint64, event Event) []byte {
	data = binary.AppendUvarint(append(data, event.Flags), event.Name)
	data = binary.AppendVarint(data, int64(event.Start-previousEnd))
	if event.Flags&IsPart == 0 {
		data = binary.AppendUvarint(data, event.Duration)
	}
	for i, value := range []uint64{event.Bytes, event.Comm, event.Sequence, event.Peer, event.Tag} {
		if event.Flags&(1<<i) != 0 {
			data = binary.AppendUvarint(data, value)
		}
	}
	return data
}
