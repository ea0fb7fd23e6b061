package rundir

import (
	"github.com/rankprof/rankprof/internal/model"
	"github.com/rankprof/rankprof/internal/rundir/eventcode"
)

// A partReader gives each event its parts: those stored before it, and those that follow from its role.
type partReader struct {
	names      []Name // by id; only of calls that have to do with messages
	threads    map[uint16]*threadParts
	current    *threadParts
	startTicks uint64 // of the record at hand
	visit      func(*model.Event, []model.Part)
}

type threadParts struct {
	parts []model.Part
	// recent holds the last calls as parts, at their number modulo its length.
	recent [eventcode.MaxBack]model.Part
	calls  uint64 // since the last loss
	end    uint64 // of the last call, which is the base of the next batch unless one is lost
}

func (l *Log) messageNames() (names []Name) {
	for id, name := range l.names {
		if name.Role != "" || name.Class == model.ClassCompletion || name.Class == model.ClassPointToPoint {
			names = append(names, make([]Name, max(0, int(id)+1-len(names)))...)
			names[id] = name
		}
	}
	return names
}

func (r *partReader) beginBatch(batch eventcode.Batch) {
	thread := uint16(batch.Thread)
	if r.threads[thread] == nil {
		r.threads[thread] = &threadParts{}
	}
	r.current = r.threads[thread]
	if r.current.end != batch.Base {
		r.current.parts = append(r.current.parts[:0], model.Part{Kind: model.Gap})
		r.current.end = batch.Base
		r.current.calls = 0
	}
}

func (r *partReader) partOf(e *model.Event, kind model.PartKind) model.Part {
	return model.Part{
		Kind: kind, PostedNS: e.StartNS, Order: r.startTicks, Bytes: e.Bytes, Sequence: e.Sequence, Comm: e.Comm,
		Peer: e.Peer, Tag: e.Tag,
	}
}

func (r *partReader) add(e *model.Event, encoded *eventcode.Event) {
	t := r.current
	r.startTicks = encoded.Start
	t.end = encoded.End(t.end)
	if encoded.Flags&eventcode.IsPart != 0 {
		kind := model.PartKind(encoded.Name % eventcode.PartKinds)
		back := encoded.Name / eventcode.PartKinds
		part := r.partOf(e, kind)
		if back > min(t.calls, eventcode.MaxBack) {
			part.Kind = model.Gap
		} else if back > 0 {
			part = t.recent[(t.calls-back)%eventcode.MaxBack]
			part.Kind = kind
			part.Bytes = model.None
		}
		t.parts = append(t.parts, part)
		return
	}
	t.recent[t.calls%eventcode.MaxBack] = r.partOf(e, model.Gap)
	t.calls++
	if int(e.Call) < len(r.names) {
		t.parts = r.appendImplied(t.parts, e, &r.names[e.Call])
	}
	r.visit(e, t.parts)
	t.parts = t.parts[:0]
}

func (r *partReader) appendImplied(parts []model.Part, e *model.Event, name *Name) []model.Part {
	switch {
	case e.Failed && (name.Class == model.ClassCompletion || name.Role == model.RoleReceive):
		// It may have taken messages, such as one that was too long.
		return append(parts, model.Part{Kind: model.Gap})
	case e.Failed || e.Peer == model.None:
		return parts
	}
	switch name.Role {
	case model.RoleSend, model.RoleSynchronousSend, model.RoleStartSend:
		parts = append(parts, r.partOf(e, model.Sent))
		if name.Role == model.RoleSynchronousSend || name.Role == model.RoleSend && e.Bytes >= model.LargeMessage {
			parts = append(parts, r.partOf(e, model.Delivered))
		}
	case model.RoleReceive:
		parts = append(parts, r.partOf(e, model.Received))
	case model.RoleProbe:
		parts = append(parts, r.partOf(e, model.Seen))
	case model.RoleFetch:
		parts = append(parts, r.partOf(e, model.Fetched))
	}
	return parts
}
