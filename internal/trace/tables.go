package trace

import (
	"maps"
	"slices"
)

// The numbers in an Activity's tables. 0 is none.
type (
	// NameID stands for the name of a kernel, call, operator or range.
	NameID uint32
	// ShapeID stands for a Shape.
	ShapeID uint32
	// TrackID stands for a Track.
	TrackID uint32
	// MessageID stands for a Message.
	MessageID uint32
)

// Shape is a dispatch's geometry and resources. What is unknown is 0.
// Where a format has only the product of the three sizes, that stands first and the others are 0.
type Shape struct {
	Grid      [3]int64 `json:"grid"` // in work-items
	Workgroup [3]int64 `json:"workgroup"`
	LDS       int64    `json:"lds"`
	Scratch   int64    `json:"scratch"`
	VGPR      int64    `json:"vgpr"`
	AccumVGPR int64    `json:"accum_vgpr"`
	SGPR      int64    `json:"sgpr"`
}

// Track is a queue of a GPU, or a thread of the host.
type Track struct {
	Device string // as the recording numbers it; "" on the host
	Name   string // of the stream, queue or thread
}

// AnyDevice is the device of a record that names none.
const AnyDevice = "?"

// Message describes a collective, as far as it was recorded.
type Message struct {
	Operation string `json:"operation"` // "allreduce"
	Group     string `json:"group"`     // equal on all members
	GroupSize int    `json:"group_size"`
	Bytes     int64  `json:"bytes"` // of the larger of its buffers; None if unknown
}

// Table numbers distinct values. The zero value is always number 0.
type Table[ID ~uint32, Value comparable] struct {
	values []Value
	ids    map[Value]ID
	latest ID
}

// ID returns the value's number, adding the value if it is new.
func (t *Table[ID, Value]) ID(value Value) ID {
	if t.ids == nil {
		t.values = make([]Value, 1)
		t.ids = map[Value]ID{*new(Value): 0}
	}
	if t.values[t.latest] == value {
		return t.latest
	}
	id, known := t.ids[value]
	if !known {
		id = ID(len(t.values))
		t.values = append(t.values, value)
		t.ids[value] = id
	}
	t.latest = id
	return id
}

// Value returns what a number stands for.
func (t *Table[ID, Value]) Value(id ID) Value {
	if id == 0 {
		return *new(Value)
	}
	return t.values[id]
}

// Len is more than any number in use.
func (t *Table[ID, Value]) Len() int { return max(1, len(t.values)) }

// IDOf is ID for text in a reader's buffer. It copies only a name that is new.
func IDOf(names *Table[NameID, string], text []byte) NameID {
	if id, known := names.ids[string(text)]; known {
		return id
	}
	return names.ID(string(text))
}

// Clone returns a table that can grow without changing this one.
func (t *Table[ID, Value]) Clone() Table[ID, Value] {
	return Table[ID, Value]{slices.Clone(t.values), maps.Clone(t.ids), t.latest}
}
