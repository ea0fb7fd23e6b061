package eventcode

import (
	"encoding/hex"
	"math/rand/v2"
	"slices"
	"testing"

	"pgregory.net/rapid"

	"github.com/rankprof/rankprof/internal/trace"
)

var anyNumber = rapid.OneOf(rapid.Uint64Max(3), rapid.Uint64())

var anyEvent = rapid.Custom(func(t *rapid.T) Event {
	event := Event{Flags: Flags(rapid.Uint32Max(uint32(knownFlags)).Draw(t, "flags")), Start: anyNumber.Draw(t, "start")}
	event.Name = anyNumber.Draw(t, "name")
	if event.Flags&IsPart == 0 {
		event.Duration = anyNumber.Draw(t, "duration")
	} else {
		event.Name %= PartKinds
	}
	for i, field := range []*uint64{&event.Bytes, &event.Comm, &event.Sequence, &event.Peer, &event.Tag} {
		if event.Flags&(1<<i) != 0 {
			*field = anyNumber.Draw(t, "field")
		}
	}
	return event
})

// anyProgram repeats a loop with small changes, in order of time. Its parts mostly have the start of an earlier call.
var anyProgram = rapid.Custom(func(t *rapid.T) (events []Event) {
	loop := rapid.SliceOfN(anyEvent, 1, 12).Draw(t, "loop")
	random := rand.New(rand.NewPCG(rapid.Uint64().Draw(t, "seed"), 0))
	var end uint64
	for i := range rapid.IntRange(0, 3*window).Draw(t, "count") {
		e := loop[i%len(loop)]
		if random.IntN(20) == 0 {
			e = loop[random.IntN(len(loop))]
		}
		if e.Flags&HasSequence != 0 {
			e.Sequence = uint64(i)
		}
		e.Start = end + random.Uint64N(1<<random.IntN(30))
		if e.Flags&IsPart == 0 {
			e.Duration = random.Uint64N(1 << random.IntN(30))
		} else if i > 0 {
			e.Start = events[i-1-random.IntN(min(i, 1<<random.IntN(11)))].Start
		}
		end = e.End(end)
		events = append(events, e)
	}
	return events
})

func plain(base uint64, events []Event) (batch Batch, end uint64) {
	var data []byte
	end = base
	for _, event := range events {
		data = Append(data, end, event)
		end = event.End(end)
	}
	return Measure(3, base, data)
}

func packed(t rapid.TB, payload []byte) Batch {
	batch, ok := ReadPacked(payload)
	if !ok {
		t.Fatalf("the head of %x is not valid", payload)
	}
	return batch
}

func pack(t rapid.TB, packer *Packer, base uint64, events []Event, grain uint) Batch {
	batch, _ := plain(base, events)
	batch.Grain = grain
	return packed(t, packer.Pack(nil, batch))
}

func read(t rapid.TB, batches ...Batch) (events []Event) {
	reader := NewReader()
	defer reader.Release()
	for _, batch := range batches {
		if !reader.Each(batch, func(e *Event) bool {
			events = append(events, *e)
			return true
		}) {
			t.Fatalf("the batch is not valid after %d events", len(events))
		}
	}
	return events
}

func rounded(events []Event, grain uint) (result []Event) {
	for _, e := range events {
		end := (e.Start + e.Duration) >> grain << grain
		e.Start = e.Start >> grain << grain
		e.Duration = end - e.Start
		result = append(result, e)
	}
	return result
}

func checkHead(t rapid.TB, got Batch, base uint64, events []Event) {
	want, _ := plain(base, events)
	if got.Thread != want.Thread || got.Base != base || got.Count != want.Count ||
		want.Count > 0 && (got.FirstEnd != want.FirstEnd || got.LastEnd != want.LastEnd) {
		got.Data = nil
		want.Data = nil
		t.Fatalf("the head is %+v, and not %+v", got, want)
	}
}

func TestDataCutAnywhereYieldsItsWholeEvents(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		events := rapid.SliceOf(anyEvent).Draw(t, "events")
		whole, end := plain(rapid.Uint64().Draw(t, "base"), events)
		first, middle := Measure(0, whole.Base, whole.Data[:rapid.IntRange(0, len(whole.Data)).Draw(t, "cut")])
		second, last := Measure(0, middle, whole.Data[len(first.Data):])
		if got := read(t, first, second); !slices.Equal(got, events) || last != end {
			t.Fatalf("got %v", got)
		}
	})
}

func TestPackingOnlyRoundsTimes(t *testing.T) {
	packer := new(Packer) // what it has packed before must not matter
	rapid.Check(t, func(t *rapid.T) {
		events := rapid.OneOf(rapid.SliceOf(anyEvent), anyProgram).Draw(t, "events")
		base := anyNumber.Draw(t, "base")
		grain := rapid.UintMax(12).Draw(t, "grain")
		batch := pack(t, packer, base, events, grain)
		want := rounded(events, grain)
		if got := read(t, batch); !slices.Equal(got, want) {
			t.Fatalf("got %v", got)
		}
		checkHead(t, batch, base>>grain<<grain, want)
	})
}

func TestAPackedPartNeedsNoEarlierBatch(t *testing.T) {
	call := Event{Flags: HasBytes | HasPeer, Name: 9, Start: 100, Duration: 10, Bytes: 8, Peer: 5}
	wait := Event{Name: 10, Start: 200, Duration: 10}
	pointer := Event{Flags: IsPart, Name: uint64(trace.Received) + PartKinds, Start: 110}
	for _, c := range []struct {
		base uint64
		want Event
	}{
		{110, Event{Flags: IsPart | HasPeer, Name: uint64(trace.Received), Start: 100, Peer: 5}},
		{105, Event{Flags: IsPart, Name: uint64(trace.Gap), Start: 110}}, // after a loss
	} {
		packer := new(Packer)
		pack(t, packer, 0, []Event{call}, 0)
		got := read(t, pack(t, packer, c.base, []Event{pointer, wait}, 0))
		if !slices.Equal(got, []Event{c.want, wait}) {
			t.Errorf("from %d, got %v", c.base, got)
		}
	}
}

func TestACutKeepsTheCallsOfItsTimeWithTheirParts(t *testing.T) {
	packer := new(Packer)
	rapid.Check(t, func(t *rapid.T) {
		const grain = 7
		events := rounded(anyProgram.Draw(t, "events"), grain)
		batch := pack(t, packer, 0, events, grain)
		from := batch.LastEnd / 10 * rapid.Uint64Max(11).Draw(t, "from")
		to := from + batch.LastEnd/10*rapid.Uint64Max(11).Draw(t, "length")
		var first, last int
		var base uint64
		for i, e := range events {
			end := e.Start + e.Duration
			if e.Flags&IsPart == 0 && end < from {
				first = i + 1
				base = end
			} else if e.Flags&IsPart == 0 && end < to {
				last = i + 1
			}
		}
		payload := packer.Cut(nil, batch, from, to)
		if last == 0 {
			if len(payload) > 0 {
				t.Fatalf("got %v", read(t, packed(t, payload)))
			}
			return
		}
		if batch.LastEnd < to {
			last = len(events)
		}
		if got := read(t, packed(t, payload)); !slices.Equal(got, events[first:last]) {
			t.Fatalf("got %d events for those from %d to %d", len(got), first, last)
		}
		checkHead(t, packed(t, payload), base, events[first:last])
	})
}

func TestDamageIsReadWithinBounds(t *testing.T) {
	packer := new(Packer)
	rapid.Check(t, func(t *rapid.T) {
		whole, _ := plain(0, anyProgram.Draw(t, "events"))
		payload := packer.Pack(nil, whole)
		isCut := rapid.Bool().Draw(t, "is cut")
		if isCut {
			payload = payload[:rapid.IntRange(0, len(payload)-1).Draw(t, "size")]
		} else {
			copy(payload[rapid.IntRange(0, len(payload)).Draw(t, "at"):], rapid.SliceOf(rapid.Byte()).Draw(t, "damage"))
		}
		reader := NewReader()
		defer reader.Release()
		count := 0
		batch, ok := ReadPacked(payload)
		ok = ok && reader.Each(batch, func(*Event) bool {
			count++
			return true
		})
		if isCut && ok || count > 8*len(payload) {
			t.Fatalf("%d bytes gave %d events; valid: %t", len(payload), count, ok)
		}
	})
}

// The program may overwrite its ring.
func TestArbitraryBytesAreMeasuredAsTheyArePacked(t *testing.T) {
	packer := new(Packer)
	rapid.Check(t, func(t *rapid.T) {
		batch, _ := Measure(0, 0, rapid.SliceOf(rapid.Byte()).Draw(t, "data"))
		result := packed(t, packer.Pack(nil, batch))
		if result.Count != batch.Count || !slices.Equal(read(t, result), read(t, batch)) {
			t.Fatalf("packed %d calls of %d: %v", result.Count, batch.Count, read(t, result))
		}
	})
}

// halo is an exchange with six neighbours, whose sizes change every 20 steps and whose times vary by half.
func halo(calls int) (events []Event) {
	random := rand.New(rand.NewPCG(1, 2))
	end := uint64(1) << 50
	add := func(e Event, gap, duration uint64) Event {
		e.Start = end + gap + random.Uint64N(gap)
		e.Duration = duration + random.Uint64N(duration)
		end = e.End(end)
		events = append(events, e)
		return e
	}
	for i := range uint64(calls / 3) {
		message := Event{Flags: HasBytes | HasComm | HasPeer | HasTag, Comm: 1, Peer: 1000 + i%6*64, Tag: i % 6}
		message.Bytes = 24 * (1000 + (i/120*31+i%6*17)%50)
		message.Name = 11
		part := add(message, 20_000, 1000)
		message.Name = 0
		add(message, 10_000, 50_000)
		events = append(events, Event{
			Flags: part.Flags&^HasBytes | IsPart, Name: uint64(trace.Received), Start: part.Start,
			Comm: 1, Peer: part.Peer, Tag: part.Tag,
		})
		add(Event{Name: 30}, 200, 5000)
	}
	return events
}

func TestAShortBatchOfAHaloExchangeTakesLessThanThreeBytesACall(t *testing.T) {
	const calls = 300
	batch, _ := plain(1<<50, halo(calls))
	batch.Grain = 7
	if size := len(new(Packer).Pack(nil, batch)); size > 3*calls {
		t.Errorf("%d calls take %d bytes", calls, size)
	}
}

func BenchmarkPack(b *testing.B) {
	batch, _ := plain(0, halo(3000))
	packer := new(Packer)
	var out []byte
	for b.Loop() {
		measured, _ := Measure(0, 0, batch.Data)
		measured.Grain = 7
		out = packer.Pack(out[:0], measured)
	}
	b.ReportMetric(float64(b.Elapsed().Nanoseconds())/float64(b.N*batch.Count), "ns/call")
}

// Stored runs must stay readable, so the packed encoding may only grow.
func TestStoredBytesKeepTheirMeaning(t *testing.T) {
	const stored = "0307190800c2848080808004dffdffffffff01006b807f3b009fb77015000000005204000000600310a48b0000405f00" +
		"7b807e3b009dff81fb80b8bca0590100514cce9703ffeb00005ce07c39f09f0540e70f8883f3e5c0ff4b8009ce9703ff" +
		"6dc05c177738ba38f08f0a2a1c5d1cf89762a02b0ae7cb817f683a9c2f07fe1145f6e770be1cf8c7d7e17c39f05f37f1" +
		"9791d884000026b301e0b90f685b2140342090c5c71ec03b40ef6001e80c6010360166000000001f4100000000000000" +
		"0020000000000000"
	events := append(halo(24), Event{
		Flags: HasComm | HasSequence | Failed, Name: 300, Start: 5, Duration: 1 << 51, Comm: 2, Sequence: 77,
	})
	payload, err := hex.DecodeString(stored)
	if err != nil {
		t.Fatal(err)
	}
	if got := read(t, packed(t, payload)); !slices.Equal(got, rounded(events, 7)) {
		t.Errorf("got %v", got)
	}
}
