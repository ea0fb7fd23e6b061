package perfetto

import "cmp"

// sequence is the state that one writer's packets build up: names by number, defaults, and its own clocks.
type sequence struct {
	clock, track uint64
	interned     [internedAnnotationName + 1]map[uint64]string
	clocks       map[uint64]*ownClock
}

type ownClock struct {
	reading, unitNS, offsetNS int64
	incremental               bool
}

func (s *sequence) readDefaults(message []byte, malformed *bool) {
	for f := range fields(message, malformed) {
		switch f.number {
		case packetClockID:
			s.clock = f.value
		case defaultsTrackEvent:
			for f := range fields(f.bytes, malformed) {
				if f.number == eventTrack {
					s.track = f.value
				}
			}
		}
	}
}

func (s *sequence) readInterned(message []byte, malformed *bool) {
	for entry := range fields(message, malformed) {
		if entry.number > internedAnnotationName {
			continue
		}
		var id uint64
		var text string
		for f := range fields(entry.bytes, malformed) {
			switch f.number {
			case internedID:
				id = f.value
			case internedText:
				text = string(f.bytes)
			}
		}
		if s.interned[entry.number] == nil {
			s.interned[entry.number] = map[uint64]string{}
		}
		s.interned[entry.number][id] = text
	}
}

func (r *reader) readSnapshot(s *sequence, message []byte) {
	readings := map[uint64]*ownClock{}
	for entry := range fields(message, &r.malformed) {
		if entry.number != snapshotClock {
			continue
		}
		clock := &ownClock{unitNS: 1}
		for f := range fields(entry.bytes, &r.malformed) {
			switch f.number {
			case clockID:
				readings[f.value] = clock
			case clockTimestamp:
				clock.reading = int64(f.value)
			case clockIncremental:
				clock.incremental = f.value != 0
			case clockUnitNS:
				clock.unitNS = int64(f.value)
			}
		}
	}
	// A writer relates its own clock to one of the system's, which need not be the boot clock.
	base := uint64(bootClock)
	for id := uint64(1); readings[base] == nil && id < firstSequenceClock; id++ {
		base = id
	}
	if readings[base] == nil {
		return
	}
	bootNS := readings[base].reading + r.clocks[base]
	for id, clock := range readings {
		clock.offsetNS = bootNS - clock.reading*clock.unitNS
		if id < firstSequenceClock {
			r.clocks[id] = clock.offsetNS
		} else if s.clocks == nil {
			s.clocks = map[uint64]*ownClock{id: clock}
		} else {
			s.clocks[id] = clock
		}
	}
}

func (r *reader) bootTime(s *sequence, id, timestamp uint64) int64 {
	id = cmp.Or(id, s.clock, bootClock)
	if id == bootClock {
		return int64(timestamp)
	}
	clock := s.clocks[id]
	if clock == nil {
		return int64(timestamp) + r.clocks[id]
	}
	if !clock.incremental {
		clock.reading = 0
	}
	clock.reading += int64(timestamp)
	return clock.reading*clock.unitNS + clock.offsetNS
}
