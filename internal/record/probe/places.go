package probe

import (
	"sync/atomic"

	"github.com/rankprof/rankprof/internal/model"
	"github.com/rankprof/rankprof/internal/rundir"
	"github.com/rankprof/rankprof/internal/rundir/eventcode"
)

// Awaited lists what a running call waits for. It is empty if that is unknown, or the call has ended meanwhile.
func (m *Memory) Awaited(call Running) []model.Part {
	s := m.slots[call.Thread]
	name := m.Name(call.Name)
	var parts []model.Part
	for _, p := range s.awaited[:min(atomic.LoadUint32(&s.awaitedCount), maxAwaited)] {
		parts = append(parts, p.part(model.PartKind(p.name)))
	}
	switch own := s.arguments; {
	case len(parts) > 0:
	case own.fields&eventcode.HasSequence != 0:
		parts = append(parts, own.part(model.Joined))
	case name.Role == model.RoleReceive || name.Role == model.RoleProbe:
		parts = append(parts, own.part(model.Received))
	case name.Role == model.RoleSend || name.Role == model.RoleSynchronousSend:
		parts = append(parts, own.part(model.Delivered))
	}
	if atomic.LoadUint64(&s.call) == 0 || atomic.LoadUint64(&s.callStart) != call.Start {
		return nil
	}
	return parts
}

func (p partners) part(kind model.PartKind) model.Part {
	part := model.Part{Kind: kind, Sequence: model.None, Peer: model.None, Tag: model.None}
	if p.fields&eventcode.HasComm != 0 {
		part.Comm = model.CommIndex(p.comm)
	}
	if p.fields&eventcode.HasSequence != 0 {
		part.Sequence = int64(p.sequence)
	}
	if p.fields&eventcode.HasPeer != 0 {
		part.Peer = int32(p.peer)
	}
	if p.fields&eventcode.HasTag != 0 {
		part.Tag = int32(p.tag)
	}
	return part
}

// Progress lists the communicators on which a collective has been entered since the last call.
func (m *Memory) Progress() (changed []rundir.Entry) {
	used := int(min(atomic.LoadUint32(&m.shared.commsUsed), maxComms))
	m.progress = append(m.progress, make([]uint64, max(0, used-len(m.progress)))...)
	for i, before := range m.progress {
		c := &m.shared.comms[i]
		if now := atomic.LoadUint64(&c.progress); now != before {
			m.progress[i] = now
			changed = append(changed, rundir.Entry{
				Index: model.CommIndex(i + 1), Comm: model.Comm{ID: c.id, Size: int(c.sizePlusOne) - 1, Rank: int(c.rank)},
				Entered: now >> 16, Last: model.CallID(now),
			})
		}
	}
	return changed
}
