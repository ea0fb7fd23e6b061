package eventcode

// A Packer packs batches. The zero value is ready.
type Packer struct {
	plain plainReader
	history
	batch Batch
	out   bitWriter
	// These hold the number of the latest entry with some hash. They are hints, which are checked and never cleared.
	byShape, byName, byStart [hints]uint32
}

const hintBits, hints = 10, 1 << hintBits

func hint(key uint64) uint64 { return key * 0x9e3779b97f4a7c15 >> (64 - hintBits) }

// Pack appends a plain batch to out, packed. Each thread's batches must come in order, and within MaxBatchSize.
func (p *Packer) Pack(out []byte, batch Batch) []byte {
	p.begin(batch.Thread, batch.Base, batch.Grain)
	p.plain.each(batch, p.add)
	return p.finish(out)
}

// Cut appends to out those calls of a packed batch that end from one tick up to another, with their parts.
// It appends nothing if there are none. What it keeps has no hole, even if the calls' ends are out of order.
func (p *Packer) Cut(out []byte, batch Batch, from, to uint64) []byte {
	reader := NewReader()
	defer reader.Release()
	p.begin(batch.Thread, batch.Base, batch.Grain)
	var parts []Event // of the next call, which may be in the next batch
	reader.Each(batch, func(e *Event) bool {
		end := e.Start + e.Duration
		switch {
		case e.Flags&IsPart != 0:
			parts = append(parts, *e)
			return true
		case end >= to:
		case end < from && p.batch.Count == 0:
			p.begin(batch.Thread, end, batch.Grain)
		default:
			p.addAll(parts)
			p.add(e)
		}
		parts = parts[:0]
		return end < to
	})
	if p.batch.Count == 0 {
		return out
	}
	p.addAll(parts)
	return p.finish(out)
}

func (p *Packer) begin(thread int, base uint64, grain uint) {
	p.batch = Batch{Thread: thread, Base: base, FirstEnd: base, LastEnd: base, Grain: grain}
	p.out = bitWriter{data: p.out.data[:0]}
	p.reset(base >> grain)
}

func (p *Packer) finish(out []byte) []byte {
	p.batch.Data = p.out.finish()
	return p.batch.appendPacked(out)
}

func (p *Packer) addAll(events []Event) {
	for i := range events {
		p.add(&events[i])
	}
}

func (p *Packer) add(e *Event) bool {
	next := p.back(0)
	next.start = e.Start >> (p.batch.Grain & 63)
	next.sequence = e.Sequence
	s := &next.shape
	s[bytesField] = e.Bytes
	s[tagField] = e.Tag
	s[peerField] = e.Peer
	s[backField] = 0
	s[nameField] = e.Name
	s[flagsField] = uint64(e.Flags) << 1
	s[commField] = e.Comm
	s[sequenceField] = e.Sequence
	if e.Flags&IsPart != 0 {
		p.addPart(next)
	} else {
		p.addCall(next, e.Start+e.Duration)
	}
	p.count++
	return true
}

func (p *Packer) addCall(call *entry, endTicks uint64) {
	if call.shape.flags()&HasSequence != 0 {
		last := &p.sequences[call.shape[commField]%uint64(len(p.sequences))]
		call.shape[sequenceField] -= *last
		*last = call.sequence
	}
	end := endTicks >> (p.batch.Grain & 63)
	p.putStart(call)
	p.putTime(&call.duration, end-call.start)
	p.end = end
	p.byStart[hint(call.start)] = uint32(p.count)
	p.batch.countCall(endTicks)
}

func (p *Packer) addPart(part *entry) {
	p.batch.parts++
	s := &part.shape
	back := p.count - uint64(p.byStart[hint(part.start)])
	call := p.back(back)
	if !p.reaches(back) || call.start != part.start || call.shape.flags()&IsPart != 0 {
		p.putStart(part)
		return
	}
	s[backField] = back
	s[commField] -= call.shape[commField]
	s[sequenceField] -= call.sequence
	s[peerField] -= call.shape[peerField]
	s[tagField] -= call.shape[tagField]
	p.putShape(part)
}

// putStart writes the shape and the gap of an entry that has a start of its own.
func (p *Packer) putStart(e *entry) {
	gap := e.start - p.end
	e.shape[flagsField] |= gap >> 63
	p.putShape(e)
	p.putTime(&e.gap, e.shape.signed(gap))
}

// putShape chooses the entry's model, and gives the entry that model's estimates.
func (p *Packer) putShape(e *entry) {
	s := &e.shape
	key := s[nameField]<<8 ^ s[flagsField]
	byName := &p.byName[hint(key)]
	key ^= s[backField]<<20 ^ s[peerField]<<28 ^ s[tagField]<<36 ^ s[commField]<<48
	byShape := &p.byShape[hint(key+s[bytesField]*0x10001003)]
	model := p.back(p.distance)
	if model.shape.equals(s) {
		p.out.bits(1, 1)
	} else {
		p.putDifferences(s, p.chooseModel(s, p.count-uint64(*byShape), p.count-uint64(*byName)))
		model = p.back(p.distance)
	}
	*byName = uint32(p.count)
	*byShape = uint32(p.count)
	e.gap = model.gap
	e.duration = model.duration
}

// chooseModel prefers an equal shape, then staying in step with the loop, then the latest call of that name.
func (p *Packer) chooseModel(s *shape, sameShape, sameName uint64) (distance uint64) {
	isAlike := func(distance uint64) bool {
		other := &p.back(distance).shape
		return p.reaches(distance) && other[nameField] == s[nameField] && other[flagsField] == s[flagsField]
	}
	switch {
	case p.reaches(sameShape) && p.back(sameShape).shape.equals(s):
		return sameShape
	case !isAlike(p.distance) && isAlike(sameName):
		return sameName
	}
	return p.distance
}

func (p *Packer) putDifferences(s *shape, distance uint64) {
	if distance == p.distance {
		p.out.bits(0b00, 2)
	} else {
		p.out.bits(0b10, 2)
		p.out.number(distance, distanceOrder)
		p.distance = distance
	}
	model := &p.back(distance).shape
	var mask uint64
	for field := range s {
		if s[field] != model[field] {
			mask |= 1 << field
		}
	}
	p.out.number(mask, maskOrder)
	for field := range s {
		if s[field] != model[field] {
			p.out.number(zigzag(s[field]-model[field])-1, fieldOrders[field])
		}
	}
}

func (p *Packer) putTime(e *estimate, time uint64) {
	p.out.number(time, e.order())
	*e = e.after(time)
}
