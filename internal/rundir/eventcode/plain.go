package eventcode

import (
	"encoding/binary"

	"github.com/rankprof/rankprof/internal/trace"
)

// In the plain encoding, a part whose start and fields are those of a recent call of its thread has none of its own.
// Its name is then its kind plus PartKinds times how many calls back that one is, at most MaxBack.
const PartKinds, MaxBack = 8, 64

// MaxSize bounds the bytes of one of the probe's events.
const MaxSize = 64

// Append encodes an event as the probe does.
func Append(data []byte, previousEnd uint64, event Event) []byte {
	data = binary.AppendUvarint(data, uint64(event.Flags))
	data = binary.AppendUvarint(data, event.Name)
	data = binary.AppendUvarint(data, zigzag(event.Start-previousEnd))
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
			batch.countCall(end)
		}
	}
}

// uvarint reads the number at an offset, and returns the next offset. That is past the end of data if no whole number
// is there. Unlike binary.Uvarint it is inlined, and needs one check for a whole event.
func uvarint(data []byte, at int) (value uint64, next int) {
	for scale := uint64(1); uint(at) < uint(len(data)) && scale != 0; scale <<= 7 {
		b := uint64(data[at])
		at++
		if b < 0x80 {
			return value + b*scale, at
		}
		value += (b - 0x80) * scale
	}
	return 0, len(data) + 1
}

// decode returns the size of the event at the start of data, or 0 if there is no whole one.
func decode(data []byte, previousEnd uint64, e *Event) int {
	flags, at := uvarint(data, 0)
	*e = Event{Flags: Flags(flags)}
	e.Name, at = uvarint(data, at)
	gap, at := uvarint(data, at)
	e.Start = previousEnd + unzigzag(gap)
	if e.Flags&IsPart == 0 {
		e.Duration, at = uvarint(data, at)
	}
	if e.Flags&HasBytes != 0 {
		e.Bytes, at = uvarint(data, at)
	}
	if e.Flags&HasComm != 0 {
		e.Comm, at = uvarint(data, at)
	}
	if e.Flags&HasSequence != 0 {
		e.Sequence, at = uvarint(data, at)
	}
	if e.Flags&HasPeer != 0 {
		e.Peer, at = uvarint(data, at)
	}
	if e.Flags&HasTag != 0 {
		e.Tag, at = uvarint(data, at)
	}
	if at > len(data) || flags > uint64(knownFlags) {
		return 0
	}
	return at
}

// A plainReader remembers each thread's recent calls, to which parts may point.
type plainReader struct {
	threads map[int]*recentCalls
}

type recentCalls struct {
	calls [recentLength]Event // at their number modulo the length; the next is decoded in its place
	count uint64              // since the last loss
	end   uint64              // of the last call, which is the base of the next batch unless one is lost
}

const recentLength = 2 * MaxBack

func (r *plainReader) each(batch Batch, visit func(*Event) bool) bool {
	recent := r.threads[batch.Thread]
	if recent == nil {
		if r.threads == nil {
			r.threads = map[int]*recentCalls{}
		}
		recent = &recentCalls{}
		r.threads[batch.Thread] = recent
	}
	if recent.end != batch.Base {
		recent.end = batch.Base
		recent.count = 0
	}
	for data := batch.Data; len(data) > 0; {
		event := &recent.calls[recent.count%recentLength]
		n := decode(data, recent.end, event)
		if n == 0 {
			return false
		}
		data = data[n:]
		if event.Flags&IsPart == 0 {
			recent.count++
			recent.end = event.Start + event.Duration
		} else if event.Name >= PartKinds {
			recent.resolve(event)
		}
		if !visit(event) {
			break
		}
	}
	return true
}

func (r *recentCalls) resolve(part *Event) {
	kind := part.Name % PartKinds
	back := part.Name / PartKinds
	if back > min(r.count, MaxBack) {
		part.Name = uint64(trace.Gap)
		return
	}
	*part = r.calls[(r.count-back)%recentLength]
	part.Flags = part.Flags&^(HasBytes|Failed) | IsPart
	part.Name = kind
	part.Duration = 0
	part.Bytes = 0
}
