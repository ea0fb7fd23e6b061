package probe

import (
	"testing"

	"pgregory.net/rapid"

	"github.com/rankprof/rankprof/internal/rundir/eventcode"
)

func (s *slotReader) put(event []byte) {
	for _, b := range event {
		s.ring[s.head%uint64(len(s.ring))] = b
		s.head++
	}
}

func TestEveryDroppedCallLiesInABatchThatMayHaveHoles(t *testing.T) {
	memory := &Memory{shared: new(shared)}
	rapid.Check(t, func(t *rapid.T) {
		s := &slotReader{slot: new(slot), ring: make([]byte, 512)}
		memory.slots = []*slotReader{s}
		var now, previousEnd, batches uint64
		var dropped []uint64
		// Like a poll, a call is dropped once the ring is three quarters full.
		call := func(count int) {
			for range count {
				now += 2
				if s.head-s.tail > uint64(len(s.ring))/4*3 {
					dropped = append(dropped, now)
					continue
				}
				s.put(eventcode.Append(nil, previousEnd, eventcode.Event{Start: now - 1, Duration: 1}))
				previousEnd = now
			}
		}
		burst := rapid.SampledFrom([]int{0, 1, 5, 300})
		for round := range 8 {
			call(burst.Draw(t, "calls") + 1)
			memory.Drain(make([]byte, 64), func(batch eventcode.Batch) {
				for ; len(dropped) > 0 && dropped[0] <= batch.LastEnd; dropped = dropped[1:] {
					if !batch.MayHaveHoles {
						t.Fatalf("the call at %d is missing from %+v", dropped[0], batch)
					}
				}
				batches++
				if batch.MayHaveHoles && batches == 1 {
					t.Fatal("the first batch was written to an empty ring")
				}
				if round%2 == 0 {
					call(burst.Draw(t, "calls meanwhile"))
				}
			})
		}
	})
}
