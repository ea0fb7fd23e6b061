package rundir

import (
	"github.com/rankprof/rankprof/internal/rundir/eventcode"
	"github.com/rankprof/rankprof/internal/trace"
)

// A call's parts are those that are stored before it, and those that follow from its name.

type threadParts struct {
	parts []trace.RequestEvent // of the next call
	end   uint64               // of the last call, which is the base of the next batch unless one is lost
	// probedAny is set if the last call looked for a message from any sender. The receive that follows names the sender,
	// but would have taken any.
	probedAny bool
}

// maxParts is more than a ring of the probe's is likely to hold, and bounds the memory that a damaged log takes.
const maxParts = 1 << 19

// implied says which parts follow from a call's name.
type implied struct {
	hasPart bool
	part    trace.RequestKind
	// waitsAlways and waitsIfLarge say when a send is also delivered.
	waitsAlways, waitsIfLarge bool
	// takesMessages is set if the call may have done so even though it failed, as with one that is too long.
	takesMessages bool
	// meetsNeighbours is set if its stored parts have nothing but their peers.
	meetsNeighbours bool
	probes          bool
}

var partOfRole = map[trace.Role]trace.RequestKind{
	trace.RoleSend: trace.Sent, trace.RoleSynchronousSend: trace.Sent, trace.RoleStartSend: trace.Sent,
	trace.RoleReceive: trace.Received, trace.RoleProbe: trace.Seen, trace.RoleFetch: trace.Fetched,
}

func impliedBy(name Name) implied {
	part, hasPart := partOfRole[name.Role]
	return implied{
		hasPart: hasPart, part: part,
		waitsAlways: name.Role == trace.RoleSynchronousSend, waitsIfLarge: name.Role == trace.RoleSend,
		takesMessages:   name.Class == trace.ClassCompletion || name.Role == trace.RoleReceive,
		meetsNeighbours: name.Role == trace.RoleMeetNeighbours,
		probes:          name.Role == trace.RoleProbe || name.Role == trace.RolePoll,
	}
}

func (r *recordReader) beginParts(batch eventcode.Batch) {
	r.thread = r.threads[batch.Thread]
	if r.thread == nil {
		r.thread = &threadParts{}
		r.threads[batch.Thread] = r.thread
	}
	if r.thread.end != batch.Base || len(r.thread.parts) > maxParts {
		r.thread.parts = append(r.thread.parts[:0], trace.RequestEvent{Kind: trace.Gap})
		r.thread.end = batch.Base
	}
}

// next returns a new part, in which every field is still to be set.
func (t *threadParts) next() *trace.RequestEvent {
	t.parts = append(t.parts, trace.RequestEvent{})
	return &t.parts[len(t.parts)-1]
}

func (r *recordReader) addStoredPart(e *eventcode.Event) {
	part := r.thread.next()
	part.Kind = trace.RequestKind(e.Name % eventcode.PartKinds)
	part.PostedNS = r.clock.unixNS(e.Start)
	part.Order = e.Start
	part.Comm = trace.CommIndex(e.Comm)
	part.Bytes = optional(e, eventcode.HasBytes, e.Bytes)
	part.Sequence = optional(e, eventcode.HasSequence, e.Sequence)
	part.Peer = int32(optional(e, eventcode.HasPeer, e.Peer))
	part.Tag = int32(optional(e, eventcode.HasTag, e.Tag))
	part.FromAny = e.Flags&eventcode.FromAny != 0
}

func (r *recordReader) addImpliedParts(e *eventcode.Event, name implied) {
	call := &r.record
	isFromAny := e.Flags&eventcode.FromAny != 0
	switch {
	case call.Failed && name.takesMessages:
		r.thread.next().Kind = trace.Gap
	case name.meetsNeighbours:
		r.describeNeighbours()
	case call.Failed || call.Peer == trace.None || !name.hasPart:
	case name.waitsAlways || name.waitsIfLarge && call.Bytes >= trace.LargeMessage:
		r.addOwnPart(e.Start, name.part, false)
		r.addOwnPart(e.Start, trace.Delivered, false)
	default:
		r.addOwnPart(e.Start, name.part, isFromAny || r.thread.probedAny && name.part == trace.Received)
	}
	r.thread.probedAny = isFromAny && name.probes
}

func (r *recordReader) describeNeighbours() {
	for i := range r.thread.parts {
		if part := &r.thread.parts[i]; part.Kind == trace.Received {
			part.PostedNS = r.record.StartNS
			part.Comm = r.record.Comm
			part.Sequence = r.record.Sequence
		}
	}
}

func (r *recordReader) addOwnPart(start uint64, kind trace.RequestKind, isFromAny bool) {
	call := &r.record
	part := r.thread.next()
	part.Kind = kind
	part.FromAny = isFromAny
	part.PostedNS = call.StartNS
	part.Order = start
	part.Comm = call.Comm
	part.Bytes = call.Bytes
	part.Sequence = call.Sequence
	part.Peer = call.Peer
	part.Tag = call.Tag
}
