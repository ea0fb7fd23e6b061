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

func hint(key uint64) uint16 { return uint16(key * 0x9e3779b97f4a7c15 >> (64 - hintBits)) }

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
		p.count++
		return true
	}
	if e.Flags&HasSequence != 0 {
		last := &p.sequences[e.Comm%uint64(len(p.sequences))]
		s[sequenceField] = e.Sequence - *last
		*last = e.Sequence
	}
	gap := p.gapOf(next)
	p.end = (e.Start + e.Duration) >> (p.batch.Grain & 63)
	p.putShape(next)
	p.putTimes(next, gap, p.end-next.start)
	p.byStart[hint(next.start)] = uint32(p.count)
	p.batch.countCall(e.Start + e.Duration)
	p.count++
	return true
}

func (p *Packer) addPart(part *entry) {
	p.batch.parts++
	s := &part.shape
	back := p.count - uint64(p.byStart[hint(part.start)])
	call := p.back(back)
	if !p.reaches(back) || call.start != part.start || call.shape.flags()&IsPart != 0 {
		gap := p.gapOf(part)
		p.putShape(part)
		p.out.number(gap, part.gap.order())
		part.gap = part.gap.after(length(gap))
		return
	}
	s[backField] = back
	s[commField] -= call.shape[commField]
	s[sequenceField] -= call.sequence
	s[peerField] -= call.shape[peerField]
	s[tagField] -= call.shape[tagField]
	p.putShape(part)
}

// gapOf returns the size of the gap before an entry, and notes its sign in the shape.
func (p *Packer) gapOf(e *entry) uint64 {
	gap := e.start - p.end
	e.shape[flagsField] |= gap >> 63
	return e.shape.signed(gap)
}

// putShape chooses the entry's model, and gives the entry that model's estimates.
func (p *Packer) putShape(e *entry) {
	s := &e.shape
	model := p.back(p.distance)
	if model.shape.equals(s) {
		p.out.bits(1, 1)
		e.nameHint = model.nameHint
		e.shapeHint = model.shapeHint
	} else {
		model = p.putOtherShape(e)
	}
	p.byName[e.nameHint%hints] = uint32(p.count)
	p.byShape[e.shapeHint%hints] = uint32(p.count)
	e.gap = model.gap
	e.duration = model.duration
}

func (p *Packer) putOtherShape(e *entry) (model *entry) {
	s := &e.shape
	key := s[nameField]<<8 ^ s[flagsField]
	e.nameHint = hint(key)
	key ^= s[backField]<<20 ^ s[peerField]<<28 ^ s[tagField]<<36 ^ s[commField]<<48
	e.shapeHint = hint(key + s[bytesField]*0x10001003)
	p.putDifferences(s, p.chooseModel(s, p.count-uint64(p.byShape[e.shapeHint]), p.count-uint64(p.byName[e.nameHint])))
	return p.back(p.distance)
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

func (p *Packer) putTimes(call *entry, gap, duration uint64) {
	gapLength := length(gap)
	durationLength := length(duration)
	first, firstSize := codeOf(gap, gapLength, call.gap.order())
	second, secondSize := codeOf(duration, durationLength, call.duration.order())
	if firstSize+secondSize <= wordBits {
		p.out.bits(first|second<<(firstSize&63), firstSize+secondSize)
	} else {
		p.out.number(gap, call.gap.order())
		p.out.number(duration, call.duration.order())
	}
	call.gap = call.gap.after(gapLength)
	call.duration = call.duration.after(durationLength)
}
