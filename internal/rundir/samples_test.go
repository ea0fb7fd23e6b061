package rundir

import (
	"fmt"
	"maps"
	"os"
	"reflect"
	"testing"

	"pgregory.net/rapid"

	"github.com/rankprof/rankprof/internal/trace"
)

type addressNames struct{}

func (addressNames) Want(trace.Library, []uint64)   {}
func (addressNames) Notes([]trace.Library) []string { return nil }
func (addressNames) Frames(l trace.Library, address uint64) []*trace.Frame {
	return []*trace.Frame{{Function: l.Path, Line: int(address)}}
}

const testPeriod = 1e7

var testHomes = []*Home{
	{Library: trace.Library{Path: "libm.so", BuildID: "ab"}}, {Library: trace.Library{Path: "a.py"}, Function: "main"},
}

func sampledLog(t rapid.TB, dir string, limit int64) *Writer {
	w, err := Create(dir, Header{}, limit, nil, func(string) {})
	if err != nil {
		t.Fatal(err)
	}
	w.Samples().Begin(trace.ByPerfEvents, testPeriod)
	return w
}

// readBack counts the samples by thread and stack.
func readBack(t rapid.TB, dir string) (*trace.Stacks, map[string]int64) {
	log, err := ReadLog(LogPath(dir, 0))
	if err != nil {
		t.Fatal(err)
	}
	stacks := log.Stacks(addressNames{})()
	counts := map[string]int64{}
	if stacks != nil {
		_ = stacks.Samples(func(s *trace.Sample) {
			var lines []uint64
			for _, frame := range s.Stack.Frames {
				lines = append(lines, uint64(frame.Line)<<1|flag(frame.Python))
			}
			counts[fmt.Sprint(stacks.Threads[s.Thread].TID, lines, s.Stack.Cut, s.Blocked, s.Queued)] += s.Count
		})
	}
	return stacks, counts
}

func lookOf(lines ...uint64) (look Look) {
	for _, line := range lines {
		look.Places = append(look.Places, Place{testHomes[line&1], line >> 1})
	}
	return look
}

func TestSamplesReadBack(t *testing.T) {
	base := t.TempDir()
	rapid.Check(t, func(t *rapid.T) {
		dir, _ := os.MkdirTemp(base, "")
		w := sampledLog(t, dir, 1<<30)
		want := map[string]int64{}
		threads := []*Thread{NewThread(7, 7, false), NewThread(7, 8, false)}
		for i := range rapid.Int64Range(1, 60).Draw(t, "samples") {
			thread := rapid.SampledFrom(threads).Draw(t, "thread")
			lines := rapid.SliceOfN(rapid.Uint64Range(0, 3), 1, 4).Draw(t, "lines")
			look := lookOf(lines...)
			count := rapid.Int64Range(1, 3).Draw(t, "count")
			look.Cut = rapid.Bool().Draw(t, "cut")
			look.Blocked = rapid.Bool().Draw(t, "blocked")
			look.Queued = !look.Blocked && rapid.Bool().Draw(t, "queued")
			w.Samples().Add(thread, 1e18+i*testPeriod, count, look)
			want[fmt.Sprint(thread.tid, lines, look.Cut, look.Blocked, look.Queued)] += count
			if rapid.Bool().Draw(t, "flush") {
				w.Flush(Facts{}, State{})
			}
		}
		w.Close(Facts{}, State{})
		if _, got := readBack(t, dir); !maps.Equal(got, want) {
			t.Fatalf("got %v, want %v", got, want)
		}

		data, _ := os.ReadFile(LogPath(dir, 0))
		data[rapid.IntRange(0, len(data)-1).Draw(t, "damaged")]++
		_ = os.WriteFile(LogPath(dir, 0), data, 0o600)
		_, got := readBack(t, dir)
		var surplus int64
		for _, count := range got {
			surplus += count
		}
		for _, count := range want {
			surplus -= count
		}
		if surplus > 0 {
			t.Fatalf("damage added %d samples", surplus)
		}
	})
}

func TestAnyPayloadOfSamplesIsSurvived(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		d := newDecoder()
		d.onSample = func(thread *decodedThread, _, _ int64) {
			if len(framer{addressNames{}, map[Place]*trace.Frame{}}.stackOf(thread.latest).Frames) == 0 {
				t.Fatal("a sample has no frames")
			}
		}
		d.decode(rapid.SliceOfN(rapid.ByteRange(0, 9), 0, 300).Draw(t, "payload"))
	})
}

func TestSamplesOutlastTheirTablesAndTheLimit(t *testing.T) {
	const count = 3 * maxNodes
	for limit, isWhole := range map[int64]bool{1 << 30: true, 100 << 10: false} {
		dir := t.TempDir()
		w := sampledLog(t, dir, limit)
		busy := NewThread(7, 7, false)
		asleep := NewThread(7, 8, false)
		for i := range int64(count) {
			w.Samples().Add(busy, i*testPeriod, 1, lookOf(uint64(2*i), 3))
			w.Samples().Add(asleep, 5e9+i*testPeriod, 1, lookOf(5))
			if i%1000 == 0 {
				w.Flush(Facts{}, State{Anchor: Anchor{ElapsedNS: uint64(i)}})
			}
		}
		w.Close(Facts{}, State{Anchor: Anchor{ElapsedNS: count}})
		stacks, counts := readBack(t, dir)
		all := stacks.Lost
		for _, n := range counts {
			all += n
		}
		got := []any{
			all, stacks.Lost == 0, len(stacks.Notes) == 0, stacks.Threads[0].Latest.Frames[0].Line, stacks.Threads[1].SinceNS,
		}
		if want := []any{int64(2 * count), isWhole, isWhole, count - 1, int64(5e9)}; !reflect.DeepEqual(got, want) {
			t.Errorf("with a limit of %d: got %v, want %v", limit, got, want)
		}
	}
}

func TestTelemetryReadsBack(t *testing.T) {
	dir := t.TempDir()
	w := sampledLog(t, dir, 1<<20)
	want := &trace.Telemetry{
		MemoryLimit: 1 << 40, CPUs: []trace.CPUPoint{{UnixNS: 9, Idle: []int{5}}},
		Usage: []trace.UsagePoint{
			{
				UnixNS: 1e18, CPUNS: 2, RunQueueNS: trace.None, ResidentBytes: 4, ReadBytes: 5, WrittenBytes: 6,
				CPUs: []int{0, 1, 2, 64}, GPUs: []string{"a", "b"},
			},
		},
		GPUs: []trace.GPUSeries{
			{
				GPUDevice: trace.GPUDevice{Address: "a"}, Points: []trace.GPUPoint{
					{UnixNS: 9, UsedBytes: 1, Microwatts: trace.None, MilliCelsius: 3},
				},
			},
		},
	}
	w.Telemetry().SetMemoryLimit(want.MemoryLimit)
	w.Telemetry().SetGPUs([]trace.GPUDevice{want.GPUs[0].GPUDevice})
	w.Telemetry().AddUsage(want.Usage[0])
	w.Telemetry().AddNode(want.CPUs[0], want.GPUs[0].Points)
	w.Close(Facts{}, State{})
	if got, err := must(ReadLog(LogPath(dir, 0))).Rank().Telemetry(); err != nil || !reflect.DeepEqual(got, want) {
		t.Errorf("got %+v (%v), want %+v", got, err, want)
	}
}

func TestALookOfFormat1LastsUntilTheThreadsNextRecord(t *testing.T) {
	var old tree
	old.add(methodRecord, testPeriod)
	old.addTexts(string(trace.ByPerfEvents))
	thread := NewThread(7, 7, false)
	thread.latest = Look{Places: lookOf(2).Places, Blocked: true}
	old.addLook(seenRecord, thread, 1e9, 0)
	thread.latest = lookOf(4)
	old.addLook(sampleRecord, thread, 3e9, 1)
	var got [][3]int64
	d := newDecoder()
	d.onSample = func(t *decodedThread, unixNS, count int64) {
		got = append(got, [3]int64{unixNS, count, int64(flag(t.Blocked))})
	}
	if want := [][3]int64{{1e9, 200, 1}, {3e9, 1, 0}}; !d.decode(old.out) || !reflect.DeepEqual(got, want) {
		t.Errorf("got %v, want %v", got, want)
	}
}
