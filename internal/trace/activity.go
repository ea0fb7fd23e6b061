package trace

// Activity is what a GPU profiler recorded of one process. Its records hold numbers from the
// tables in place of pointers, so the collector never scans them.
type Activity struct {
	Kernels   []Dispatch
	Transfers []Transfer
	Spans     []Span
	// Sums stand in for records where a recording has only totals.
	Sums []Sum

	Names    Table[NameID, string]
	Shapes   Table[ShapeID, Shape]
	Tracks   Table[TrackID, Track]
	Messages Table[MessageID, Message]

	// Counters has, for each counter that was asked for, a value for each of Kernels: the sum
	// over the hardware's instances, or NaN if that dispatch has none.
	Counters map[string][]float64
	// Untimed is set if the kernels have no usable times. Their StartNS and EndNS are then 0.
	Untimed bool
	// UnixOffsetNS, added to a time, gives Unix time. It is nil if the clock cannot be placed.
	UnixOffsetNS *int64
}

// Timed is the part that all timed records have.
type Timed struct {
	StartNS, EndNS int64
	// Correlation is shared by a host call and the GPU work that it launched. 0 is none.
	Correlation uint64
	Name        NameID
	Track       TrackID
}

// DurationNS is how long it took.
func (i *Timed) DurationNS() int64 { return i.EndNS - i.StartNS }

// Dispatch is one dispatch.
type Dispatch struct {
	Timed
	Shape   ShapeID
	Message MessageID
}

// Transfer is a copy or fill that the runtime recorded as such, not as a kernel.
// Its name is a Direction.
type Transfer struct {
	Timed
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

// Sum is a row of a profiler's statistics.
type Sum struct {
	Kind           Kind
	Name           string
	Calls, TotalNS int64
}

// Span is a stretch of one host thread's time.
type Span struct {
	Timed
	Message MessageID
	Kind    Kind
}

// NameOf is Names.ID for text in a reader's buffer.
func (a *Activity) NameOf(text []byte) NameID { return IDOf(&a.Names, text) }
