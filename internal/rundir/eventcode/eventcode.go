// Package eventcode holds the two encodings of a thread's events. The plain one is quick to write, as the probe needs,
// and format 1 stored it. The packed one is what the recorder stores. docs/run-folder.md describes both.
package eventcode

import "sync"

// Flags say which optional fields an event has, and what else is true of it.
type Flags uint32

// The flags. Both encodings take any number of them, so a new field is the next bit.
const (
	HasBytes Flags = 1 << iota
	HasComm
	HasSequence
	HasPeer
	HasTag
	Failed
	// IsPart marks an event that is no call, but a part of its thread's next one. Its name is a trace.RequestKind,
	// its start is when its request was posted, and it has no duration.
	IsPart
	// FromAny marks a receive or a probe that was posted for any sender.
	FromAny

	knownFlags = FromAny<<1 - 1
)

// Event is a call, a range or a part. Times are ticks; a field without its flag is 0.
type Event struct {
	Flags                            Flags
	Name                             uint64
	Start, Duration                  uint64
	Bytes, Comm, Sequence, Peer, Tag uint64
}

// End is the time from which the next event's start counts. A part leaves that where it was.
func (e *Event) End(previousEnd uint64) uint64 {
	if e.Flags&IsPart != 0 {
		return previousEnd
	}
	return e.Start + e.Duration
}

// Batch is a run of whole events of one thread.
type Batch struct {
	Thread int
	Base   uint64 // when the call before the first one ended
	Count  int    // without parts
	Data   []byte
	// FirstEnd and LastEnd are the earliest and the latest time at which one of its calls ended.
	FirstEnd, LastEnd uint64
	// Grain is how many low bits of each time are dropped by packing.
	Grain uint
	// MayHaveHoles is set if calls may have been dropped since Base. Packing does not keep it.
	MayHaveHoles bool

	isPacked bool
	parts    int // of a packed batch
}

func (b *Batch) countCall(end uint64) {
	if b.Count == 0 || end < b.FirstEnd {
		b.FirstEnd = end
	}
	if b.Count == 0 || end > b.LastEnd {
		b.LastEnd = end
	}
	b.Count++
}

// IsPacked reports whether the batch is packed, and so can be read without those before it.
func (b *Batch) IsPacked() bool { return b.isPacked }

// A Reader reads batches of both encodings. It needs a thread's plain batches in order.
type Reader struct {
	plain  plainReader
	packed unpacker
}

var readers = sync.Pool{New: func() any { return new(Reader) }}

// NewReader returns a reader, which is large and should be released.
func NewReader() *Reader { return readers.Get().(*Reader) }

// Release gives the reader up for use by others.
func (r *Reader) Release() {
	clear(r.plain.threads)
	readers.Put(r)
}

// Each visits a batch's events for as long as visit returns true, and reports whether what it read was valid.
// Every part has its own start and fields. An event is valid only during the visit.
func (r *Reader) Each(batch Batch, visit func(*Event) bool) bool {
	if batch.isPacked {
		return r.packed.each(batch, visit)
	}
	return r.plain.each(batch, visit)
}

func zigzag(difference uint64) uint64 { return difference<<1 ^ uint64(int64(difference)>>63) }

func unzigzag(code uint64) uint64 { return code>>1 ^ -(code & 1) }
