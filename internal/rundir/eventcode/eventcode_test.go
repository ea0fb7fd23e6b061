package eventcode

import (
	"slices"
	"testing"

	"pgregory.net/rapid"
)

var anyEvent = rapid.Custom(func(t *rapid.T) Event {
	event := Event{Flags: rapid.ByteMax(2*IsPart-1).Draw(t, "flags"), Name: rapid.Uint64Max(1000).Draw(t, "name")}
	event.Start = rapid.Uint64().Draw(t, "start")
	event.Duration = rapid.Uint64().Draw(t, "duration")
	if event.Flags&IsPart != 0 {
		event.Duration = 0
	}
	for i, field := range []*uint64{&event.Bytes, &event.Comm, &event.Sequence, &event.Peer, &event.Tag} {
		if event.Flags&(1<<i) != 0 {
			*field = rapid.Uint64().Draw(t, "field")
		}
	}
	return event
})

func TestDataCutAnywhereYieldsItsWholeEvents(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		events := rapid.SliceOf(anyEvent).Draw(t, "events")
		base := rapid.Uint64().Draw(t, "base")
		var data, got = []byte(nil), []Event(nil)
		end := base
		calls := 0
		for _, event := range events {
			data = Append(data, end, event)
			end = event.End(end)
			if event.Flags&IsPart == 0 {
				calls++
			}
		}
		first, middle := Measure(0, base, data[:rapid.IntRange(0, len(data)).Draw(t, "cut")])
		second, last := Measure(0, middle, data[len(first.Data):])
		for _, batch := range []Batch{first, second} {
			batch.Each(func(e *Event) bool {
				got = append(got, *e)
				return true
			})
		}
		if !slices.Equal(got, events) || first.Count+second.Count != calls || last != end {
			t.Fatalf("got %v", got)
		}
	})
}

func TestArbitraryBytesAreMeasuredAsTheyAreRead(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		batch, _ := Measure(0, 0, rapid.SliceOf(rapid.Byte()).Draw(t, "data"))
		count := 0
		if !batch.Each(func(e *Event) bool {
			if e.Flags&IsPart == 0 {
				count++
			}
			return true
		}) || count != batch.Count {
			t.Fatalf("read %d events of %d", count, batch.Count)
		}
	})
}
