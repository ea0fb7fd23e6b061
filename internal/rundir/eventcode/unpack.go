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
		model := r.back(r.distance)
		word := r.in.peek()
		r.in.at++
		if word&1 == 1 {
			next.shape = model.shape
			word >>= 1
		} else if model = r.readDifferences(next); model != nil {
			word = r.in.peek()
		} else {
			return false
		}
		s := &next.shape
		flags := s.flags()
		next.gap = model.gap
		next.duration = model.duration
		event.Flags = flags
		event.Name = s[nameField]
		event.Bytes = s[bytesField]
		event.Comm = s[commField]
		event.Peer = s[peerField]
		event.Tag = s[tagField]
		sequence := s[sequenceField]
		var start, duration uint64
		if flags&IsPart == 0 {
			if flags&HasSequence != 0 {
				last := &r.sequences[s[commField]%uint64(len(r.sequences))]
				sequence += *last
				*last = sequence
			}
			// Both times are mostly in the word that has been read.
			gap, gapSize := numberIn(word, model.gap.order())
			var size uint
			duration, size = numberIn(word>>(gapSize&63), model.duration.order())
			if size += gapSize; size <= wordBits {
				r.in.at += size
			} else {
				gap = r.in.number(model.gap.order())
				duration = r.in.number(model.duration.order())
			}
			next.gap = model.gap.after(length(gap))
			next.duration = model.duration.after(length(duration))
			start = r.end + s.signed(gap)
			r.end = start + duration
		} else if s[backField] == 0 {
			gap := r.in.number(model.gap.order())
			next.gap = model.gap.after(length(gap))
			start = r.end + s.signed(gap)
		} else {
			call := r.back(s[backField])
			start = call.start
			sequence += call.sequence
			event.Comm += call.shape[commField]
			event.Peer += call.shape[peerField]
			event.Tag += call.shape[tagField]
		}
		if r.in.exhausted() {
			return false
		}
		next.start = start
		next.sequence = sequence
		event.Start = start << grain
		event.Duration = duration << grain
		event.Sequence = sequence
		r.count++
		if !visit(event) {
			break
		}
	}
	return true
}

// readDifferences fills in an entry's shape, and returns its model, or nil if the data is not valid.
func (r *unpacker) readDifferences(next *entry) *entry {
	if r.in.bits(1) == 1 {
		r.distance = r.in.number(distanceOrder)
	}
	mask := r.in.number(maskOrder)
	if !r.reaches(r.distance) || mask >= 1<<shapeFields {
		return nil
	}
	model := r.back(r.distance)
	next.shape = model.shape
	for ; mask != 0; mask &= mask - 1 {
		field := bits.TrailingZeros64(mask)
		next.shape[field] += unzigzag(r.in.number(fieldOrders[field]) + 1)
	}
	if back := next.shape[backField]; next.shape[flagsField]>>1 > uint64(knownFlags) || back != 0 && !r.reaches(back) {
		return nil
	}
	return model
}
