package trace

// A Role says what a call has to do with messages. Run folders store these names; older ones have none.
type Role string

// The roles of calls.
const (
	RoleSend            Role = "send"             // may wait for the receiver if the message is large
	RoleSynchronousSend Role = "synchronous-send" // always waits for the receiver
	RoleStartSend       Role = "start-send"       // never waits
	RoleReceive         Role = "receive"
	RoleProbe           Role = "probe" // waits for a message, and leaves it
	RolePoll            Role = "poll"
	RoleFetch           Role = "fetch" // reads the peer's memory
	RoleStartCollective Role = "start-collective"
	// RoleMeetNeighbours is a collective among neighbours, and RoleStartMeeting its non-blocking form.
	RoleMeetNeighbours Role = "meet-neighbours"
	RoleStartMeeting   Role = "start-meeting"
)

// LargeMessage is the size from which a send may wait for its receiver. Open MPI has the lowest limit, 4 KiB with its
// header.
const LargeMessage = 4000

// RequestKind says what a RequestEvent is. Run folders store these numbers.
type RequestKind uint8

// The kinds of parts.
const (
	Sent      RequestKind = iota // a message was handed over
	Delivered                    // a send that may have needed its receiver is complete
	Received
	Joined // a non-blocking collective is complete
	// Gap says that parts are missing before this one, so that messages can no longer be counted off.
	Gap
	Seen // a message was probed
	Fetched
	Started // a persistent collective
)

// RequestEvent is one message, or one request, that a call dealt with.
type RequestEvent struct {
	PostedNS int64 // when the call that began it started
	// Order rises with the time of posting, and is exactly equal for the parts of one request.
	Order    uint64
	Bytes    int64 // of what is sent or fetched
	Sequence int64 // of a collective
	Comm     CommIndex
	Peer     int32 // None for any
	Tag      int32
	Kind     RequestKind
	// FromAny is set for a receive that was posted for any sender.
	FromAny bool
}

// IsFromNeighbour reports whether the part is no message, but its peer's share in a collective among neighbours.
func (r *RequestEvent) IsFromNeighbour() bool {
	return r.Kind == Received && r.Tag == None && r.Sequence != None
}

// Progress is how far a rank has come on a communicator.
type Progress struct {
	Entered int64 // collectives
	Last    NameID
}
