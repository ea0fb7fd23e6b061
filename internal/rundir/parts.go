package rundir

import (
	"github.com/rankprof/rankprof/internal/rundir/eventcode"
	"github.com/rankprof/rankprof/internal/trace"
)

// A partReader gives each event its parts: those stored before it, and those that follow from its role.
type partReader struct {
	names      []Name // by id; only of calls that have to do with messages
	threads    map[uint16]*threadParts
	current    *threadParts
	startTicks uint64 // of the record at hand
	visit      func(*trace.Record, []trace.RequestEvent)
}

type threadParts struct {
	parts []trace.RequestEvent
	// recent holds the last calls as parts, at their number modulo its length.
	recent [eventcode.MaxBack]trace.RequestEvent
	calls  uint64 // since the last loss
	end    uint64 // of the last call, which is the base of the next batch unless one is lost
}

// dealsWithMessages reports whether a partReader needs to know the name.
func (n Name) dealsWithMessages() bool {
	return n.Role != "" || n.Class == trace.ClassCompletion || n.Class == trace.ClassPointToPoint
}

func (r *partReader) beginBatch(batch eventcode.Batch) {
	thread := uint16(batch.Thread)
	if r.threads[thread] == nil {
		r.threads[thread] = &threadParts{}
	}
	r.current = r.threads[thread]
	if r.current.end != batch.Base {
		r.current.parts = append(r.current.parts[:0], trace.RequestEvent{Kind: trace.Gap})
		r.current.end = batch.Base
		r.current.calls = 0
	}
}

func (r *partReader) partOf(e *trace.Record, kind trace.RequestKind) trace.RequestEvent {
	return trace.RequestEvent{
		Kind: kind, PostedNS: e.StartNS, Order: r.startTicks, Bytes: e.Bytes, Sequence: e.Sequence, Comm: e.Comm,
		Peer: e.Peer, Tag: e.Tag,
	}
}

func (r *partReader) add(e *trace.Record, encoded *eventcode.Event) {
	t := r.current
	r.startTicks = encoded.Start
	t.end = encoded.End(t.end)
	if encoded.Flags&eventcode.IsPart != 0 {
		kind := trace.RequestKind(encoded.Name % eventcode.PartKinds)
		back := encoded.Name / eventcode.PartKinds
		part := r.partOf(e, kind)
		if back > min(t.calls, eventcode.MaxBack) {
			part.Kind = trace.Gap
		} else if back > 0 {
			part = t.recent[(t.calls-back)%eventcode.MaxBack]
			part.Kind = kind
			part.Bytes = trace.None
		}
		t.parts = append(t.parts, part)
		return
	}
	t.recent[t.calls%eventcode.MaxBack] = r.partOf(e, trace.Gap)
	t.calls++
	if int(e.Name) < len(r.names) {
		t.parts = r.appendImplied(t.parts, e, &r.names[e.Name])
	}
	r.visit(e, t.parts)
	t.parts = t.parts[:0]
}

func (r *partReader) appendImplied(parts []trace.RequestEvent, e *trace.Record, name *Name) []trace.RequestEvent {
	switch {
	case e.Failed && (name.Class == trace.ClassCompletion || name.Role == trace.RoleReceive):
		// It may have taken messages, such as one that was too long.
		return append(parts, trace.RequestEvent{Kind: trace.Gap})
	case e.Failed || e.Peer == trace.None:
		return parts
	}
	switch name.Role {
	case trace.RoleSend, trace.RoleSynchronousSend, trace.RoleStartSend:
		parts = append(parts, r.partOf(e, trace.Sent))
		if name.Role == trace.RoleSynchronousSend || name.Role == trace.RoleSend && e.Bytes >= trace.LargeMessage {
			parts = append(parts, r.partOf(e, trace.Delivered))
		}
	case trace.RoleReceive:
		parts = append(parts, r.partOf(e, trace.Received))
	case trace.RoleProbe:
		parts = append(parts, r.partOf(e, trace.Seen))
	case trace.RoleFetch:
		parts = append(parts, r.partOf(e, trace.Fetched))
	}
	return parts
}
