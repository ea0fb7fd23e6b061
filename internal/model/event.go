// Package model holds what was recorded (runs, ranks, events) and what is reported about it.
package model

// Class says what a call is for, and so how its time is counted. Run folders store these names.
type Class string

// The classes of calls.
const (
	ClassInit         Class = "init"
	ClassFinalize     Class = "finalize"
	ClassPointToPoint Class = "point-to-point"
	ClassCompletion   Class = "completion"
	// ClassSynchronising is a collective that no rank leaves before all have entered.
	ClassSynchronising Class = "synchronising"
	// ClassCollective is a blocking collective that some ranks may leave early.
	ClassCollective Class = "collective"
	// ClassNonBlocking is a collective that is only started, or that involves only neighbours.
	ClassNonBlocking  Class = "non-blocking"
	ClassCommunicator Class = "communicator"
	ClassOneSided     Class = "one-sided"
	ClassIO           Class = "io"
	ClassHIP          Class = "hip"
	ClassRCCL         Class = "rccl"
	ClassMarker       Class = "marker"
	// ClassRange is a named roctx range. It is not a call, and may enclose calls.
	ClassRange Class = "range"
)

// IsMPI reports whether calls of this class belong to MPI.
func (c Class) IsMPI() bool {
	return c.IsCommunication() || c == ClassInit || c == ClassFinalize || c == ClassIO
}

// IsCommunication reports whether an MPI call of this class depends on other ranks' progress.
func (c Class) IsCommunication() bool {
	switch c {
	case ClassPointToPoint, ClassCompletion, ClassSynchronising, ClassCollective,
		ClassNonBlocking, ClassCommunicator, ClassOneSided:
		return true
	default:
		return false
	}
}

// IsMatched reports whether calls of this class are matched across ranks to measure waiting.
func (c Class) IsMatched() bool { return c == ClassSynchronising || c == ClassCollective }

// CallID is a rank's own number for a call's name.
type CallID uint16

// CommIndex is a rank's own number for a communicator. 0 is none.
type CommIndex uint32

// None stands in an Event's field that does not apply to the call.
const None = -1

// Event is one finished call or range. It has no pointers, so millions cost the collector nothing.
type Event struct {
	StartNS    int64 // Unix time by the rank's host
	DurationNS int64
	Bytes      int64
	Sequence   int64 // how many collectives came before it on the communicator
	Comm       CommIndex
	Peer       int32 // the other side or the root, as a rank of the communicator
	Tag        int32
	Call       CallID
	Thread     uint16
	Failed     bool
}

// Comm is a communicator as one member sees it.
type Comm struct {
	ID   uint64 // equal on all members; 0 if that could not be arranged
	Size int
	Rank int
}
