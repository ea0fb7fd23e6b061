package rundir

import (
	"github.com/rankprof/rankprof/internal/rundir/eventcode"
	"github.com/rankprof/rankprof/internal/trace"
)

// A call's parts are those that are stored before it, and those that follow from its name.

type threadParts struct {
	parts []trace.RequestEvent // of the next call
	end   uint64               // of the last call, which is the base of the next batch unless one is lost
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
		takesMessages: name.Class == trace.ClassCompletion || name.Role == trace.RoleReceive,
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
}

func (r *recordReader) addImpliedParts(start uint64, name implied) {
	call := &r.record
	switch {
	case call.Failed && name.takesMessages:
		r.thread.next().Kind = trace.Gap
	case call.Failed || call.Peer == trace.None || !name.hasPart:
	case name.waitsAlways || name.waitsIfLarge && call.Bytes >= trace.LargeMessage:
		r.addOwnPart(start, name.part)
		r.addOwnPart(start, trace.Delivered)
	default:
		r.addOwnPart(start, name.part)
	}
}

func (r *recordReader) addOwnPart(start uint64, kind trace.RequestKind) {
	call := &r.record
	part := r.thread.next()
	part.Kind = kind
	part.PostedNS = call.StartNS
	part.Order = start
	part.Comm = call.Comm
	part.Bytes = call.Bytes
	part.Sequence = call.Sequence
	part.Peer = call.Peer
	part.Tag = call.Tag
}
