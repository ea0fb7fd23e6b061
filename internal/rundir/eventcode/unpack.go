package eventcode

import "math/bits"

type unpacker struct {
	history
	in    bitReader
	event Event
}

func (r *unpacker) each(batch Batch, visit func(*Event) bool) bool {
	grain := batch.Grain & 63
	r.reset(batch.Base >> grain)
	r.in.reset(batch.Data)
	event := &r.event
	for range batch.Count + batch.parts {
		next := r.back(0)
		if r.in.bits(1) == 1 {
			*next = *r.back(r.distance)
		} else if !r.readDifferences(next) {
			return false
		}
		s := &next.shape
		event.Flags = s.flags()
		event.Name = s[nameField]
		event.Bytes = s[bytesField]
		event.Comm = s[commField]
		event.Sequence = s[sequenceField]
		event.Peer = s[peerField]
		event.Tag = s[tagField]
		event.Duration = 0
		switch {
		case event.Flags&IsPart == 0:
			if event.Flags&HasSequence != 0 {
				last := &r.sequences[event.Comm%uint64(len(r.sequences))]
				*last += event.Sequence
				event.Sequence = *last
			}
			next.start = r.end + s.signed(r.readTime(&next.gap))
			duration := r.readTime(&next.duration)
			r.end = next.start + duration
			event.Duration = duration << grain
		case s[backField] == 0:
			next.start = r.end + s.signed(r.readTime(&next.gap))
		default:
			call := r.back(s[backField])
			next.start = call.start
			event.Comm += call.shape[commField]
			event.Sequence += call.sequence
			event.Peer += call.shape[peerField]
			event.Tag += call.shape[tagField]
		}
		if r.in.exhausted() {
			return false
		}
		next.sequence = event.Sequence
		event.Start = next.start << grain
		r.count++
		if !visit(event) {
			break
		}
	}
	return true
}

func (r *unpacker) readDifferences(next *entry) bool {
	if r.in.bits(1) == 1 {
		r.distance = r.in.number(distanceOrder)
	}
	mask := r.in.number(maskOrder)
	if !r.reaches(r.distance) || mask >= 1<<shapeFields {
		return false
	}
	*next = *r.back(r.distance)
	for ; mask != 0; mask &= mask - 1 {
		field := bits.TrailingZeros64(mask)
		next.shape[field] += unzigzag(r.in.number(fieldOrders[field]) + 1)
	}
	back := next.shape[backField]
	return next.shape[flagsField]>>1 <= uint64(knownFlags) && (back == 0 || r.reaches(back))
}

func (r *unpacker) readTime(e *estimate) uint64 {
	time := r.in.number(e.order())
	e.learn(time)
	return time
}
