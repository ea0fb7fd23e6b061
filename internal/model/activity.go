package model

// Activity is what a GPU profiler recorded of one process. Its records hold numbers from the
// tables in place of pointers, so the collector never scans them.
type Activity struct {
	Kernels   []Kernel
	Transfers []Transfer
	Spans     []Span
	// Sums stand in for records where a recording has only totals.
	Sums []Sum

	Names    Table[NameID, string]
	Shapes   Table[ShapeID, Shape]
	Lanes    Table[LaneID, Lane]
	Messages Table[MessageID, Message]

	// Counters has, for each counter that was asked for, a value for each of Kernels: the sum
	// over the hardware's instances, or NaN if that dispatch has none.
	Counters map[string][]float64
	// Untimed is set if the kernels have no usable times. Their StartNS and EndNS are then 0.
	Untimed bool
	// UnixOffsetNS, added to a time, gives Unix time. It is nil if the clock cannot be placed.
	UnixOffsetNS *int64
}

// The numbers in an Activity's tables. 0 is none.
type (
	// NameID stands for the name of a kernel, call, operator or range.
	NameID uint32
	// ShapeID stands for a Shape.
	ShapeID uint32
	// LaneID stands for a Lane.
	LaneID uint32
	// MessageID stands for a Message.
	MessageID uint32
)

// Interval is the part that all timed records have.
type Interval struct {
	StartNS, EndNS int64
	// Correlation is shared by a host call and the GPU work that it launched. 0 is none.
	Correlation uint64
	Name        NameID
	Lane        LaneID
}

// DurationNS is how long it took.
func (i *Interval) DurationNS() int64 { return i.EndNS - i.StartNS }

// Kernel is one dispatch.
type Kernel struct {
	Interval
	Shape   ShapeID
	Message MessageID
}

// Transfer is a copy or fill that the runtime recorded as such, not as a kernel.
// Its name is a Direction.
type Transfer struct {
	Interval
	Bytes int64 // None if unknown
}

// The directions of transfers.
const (
	HostToDevice     = "host-to-device"
	DeviceToHost     = "device-to-host"
	DeviceToDevice   = "device-to-device"
	HostToHost       = "host-to-host"
	UnknownDirection = "unknown"
	Fill             = "fill"
)

// SpanKind says what the host was doing.
type SpanKind uint8

// The kinds of spans. Summaries store counts in this order.
const (
	SpanHIP SpanKind = iota
	SpanHSA
	SpanRCCL
	SpanMPI
	SpanRange
	SpanStep
	SpanOperator
	SpanFunction
	// SpanCollective is a collective that runs on the host, from this rank's arrival to its end.
	SpanCollective
	// SumKernel and SumTransfer occur in a Sum only.
	SumKernel
	SumTransfer
)

// Sum is a row of a profiler's statistics.
type Sum struct {
	Kind           SpanKind
	Name           string
	Calls, TotalNS int64
}

// Span is a stretch of one host thread's time.
type Span struct {
	Interval
	Message MessageID
	Kind    SpanKind
}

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

// Lane is a queue of a GPU, or a thread of the host.
type Lane struct {
	Device string // as the recording numbers it; "" on the host
	Name   string // of the stream, queue or thread
}

// Message describes a collective, as far as it was recorded.
type Message struct {
	Operation string `json:"operation"` // "allreduce"
	Group     string `json:"group"`     // equal on all members
	GroupSize int    `json:"group_size"`
	Bytes     int64  `json:"bytes"` // of the larger of its buffers; None if unknown
}

// Agent is a GPU as a recording describes it.
type Agent struct {
	Device  string `json:"device"` // as in Lane
	Arch    string `json:"arch"`   // "gfx90a"
	Product string `json:"product"`
	// Properties are under rocprofv3's names in lower case, such as "cu_count".
	Properties map[string]float64 `json:"properties"`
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

// NameOf is Names.ID for text in a reader's buffer. It copies only a name that is new.
func (a *Activity) NameOf(text []byte) NameID {
	if id, known := a.Names.ids[string(text)]; known {
		return id
	}
	return a.Names.ID(string(text))
}
