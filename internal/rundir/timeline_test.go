package rundir

import (
	"os"
	"reflect"
	"slices"
	"testing"

	"pgregory.net/rapid"

	"github.com/rankprof/rankprof/internal/model"
	"github.com/rankprof/rankprof/internal/trace"
)

const flushNS = 250e6

func drawnSimulation(t *rapid.T, dir string) *simulation {
	s := simulate(must(os.MkdirTemp(dir, "")), 0, 1<<30, rapid.IntRange(1, 3).Draw(t, "threads"), startUnixNS)
	s.run(flushNS, 10)
	for _, calls := range rapid.SliceOfN(rapid.SampledFrom([]int{0, 1, 30, 3000}), 1, 12).Draw(t, "calls") {
		s.run(flushNS, calls)
	}
	return s
}

// checkCoverage fails unless the timeline has exactly the true calls wherever it says that it is whole.
func checkCoverage(t rapid.TB, s *simulation, source trace.Source) {
	for _, kind := range []trace.Kind{trace.MPI, trace.HIP} {
		for _, window := range source.Coverage(kind) {
			got, err := callsIn(source, window, trace.KindsOf(kind))
			if want := s.truthIn(window, trace.KindsOf(kind)); err != nil || !slices.Equal(got, want) {
				t.Fatalf("%v has %d calls of kind %d, or others than the %d true ones (%v)", window, len(got), kind, len(want), err)
			}
		}
	}
}

func TestAWindowYieldsItsCallsWithTheirRequests(t *testing.T) {
	dir := t.TempDir()
	rapid.Check(t, func(t *rapid.T) {
		s := drawnSimulation(t, dir)
		s.exit()
		source := must(ReadLog(s.Path())).Rank().Trace
		window := trace.Interval{StartNS: rapid.SampledFrom(s.truth).Draw(t, "first").endNS}
		window.EndNS = max(window.StartNS, rapid.SampledFrom(s.truth).Draw(t, "next").endNS)
		got, err := callsIn(source, window, trace.AllKinds)
		if want := s.truthIn(window, trace.AllKinds); err != nil || !slices.Equal(got, want) {
			t.Fatalf("got %d calls, want %d (%v)", len(got), len(want), err)
		}
		var all, near int64
		for _, extent := range source.Extents() {
			all += extent.Records
			if extent.Clip(window).DurationNS() > 0 {
				near += extent.Records
			}
		}
		coverage := source.Coverage(trace.MPI)
		if all != int64(len(s.truth)) || near < int64(len(got)) || !slices.Equal(coverage, trace.Intervals{trace.Always}) {
			t.Fatalf("extents %v, coverage %v", source.Extents(), coverage)
		}
	})
}

func TestAWindowReadsOnlyItsOwnBlocks(t *testing.T) {
	s := simulate(t.TempDir(), 0, 1<<30, 1, startUnixNS)
	for range 20 {
		s.run(flushNS, 3000)
	}
	s.exit()
	source := must(ReadLog(s.Path())).Rank().Trace
	if err := os.Truncate(s.Path(), must(os.Stat(s.Path())).Size()/2); err != nil {
		t.Fatal(err)
	}
	if got, err := callsIn(source, trace.Interval{EndNS: startUnixNS + 2*flushNS}, trace.AllKinds); len(got) != 6000 ||
		err != nil {
		t.Errorf("got %d calls (%v)", len(got), err)
	}
	if _, err := callsIn(source, trace.Always, trace.AllKinds); err == nil {
		t.Error("the missing half was not noticed")
	}
}

func TestCoverageLeavesOutWhatTheProbeDropped(t *testing.T) {
	s := simulate(t.TempDir(), 0, 1<<30, 2, startUnixNS)
	for flush := range 8 {
		s.isDropping = flush == 3 || flush == 7
		s.run(flushNS, 500)
	}
	s.exit()
	source := must(ReadLog(s.Path())).Rank().Trace
	want := trace.Intervals{
		{StartNS: trace.Always.StartNS, EndNS: startUnixNS + 3*flushNS},
		{StartNS: startUnixNS + 4*flushNS + 1, EndNS: startUnixNS + 7*flushNS},
	}
	if mpi, hip := source.Coverage(trace.MPI), source.Coverage(trace.HIP); !slices.Equal(mpi, want) || len(hip) != 1 {
		t.Errorf("got %v and %v", mpi, hip)
	}
}

func TestAFullRingCostsOnlyTheTimeAroundIt(t *testing.T) {
	const calls, stepNS = 1000, flushNS / 1000
	s := simulate(t.TempDir(), 0, 1<<30, 1, startUnixNS)
	s.run(flushNS, 50)
	for i := range uint64(calls) {
		s.isDropping = i >= 420 && i < 440
		s.call(0, flushNS+i*stepNS, 1)
		if i%50 == 49 {
			s.threads[0].isCrowded = i == 449
			s.drain(0)
		}
	}
	s.run(flushNS, 0)
	s.run(flushNS, 50)
	s.exit()
	source := must(ReadLog(s.Path())).Rank().Trace
	checkCoverage(t, s, source)
	if gaps := source.Coverage(trace.MPI).Complement(); gaps.DurationNS() > 52*stepNS {
		t.Errorf("got the gaps %v", gaps)
	}
}

func TestCoverageLeavesOutDamage(t *testing.T) {
	dir := t.TempDir()
	rapid.Check(t, func(t *rapid.T) {
		s := drawnSimulation(t, dir)
		s.exit()
		data := must(os.ReadFile(s.Path()))
		at := rapid.IntRange(0, len(data)/2).Draw(t, "at")
		clear(data[at:min(len(data)*3/4, at+rapid.IntRange(1, 2000).Draw(t, "length"))])
		if err := os.WriteFile(s.Path(), data, 0o600); err != nil {
			t.Fatal(err)
		}
		source := must(ReadLog(s.Path())).Rank().Trace
		if source == nil {
			t.Skip("no state is left")
		}
		for _, window := range source.Coverage(trace.MPI) {
			window.EndNS = min(window.EndNS, must(ReadLog(s.Path())).Rank().LastSeenNS)
			got, err := callsIn(source, window, trace.AllKinds)
			got = slices.DeleteFunc(got, func(call simCall) bool { return call.track > 0 })
			if want := s.truthIn(window, trace.KindsOf(trace.MPI)); len(got) != len(want) || err != nil {
				t.Fatalf("%v has %d calls of %d (%v)", window, len(got), len(want), err)
			}
		}
	})
}

func TestHistoryIsSpreadOverTheRanksLife(t *testing.T) {
	s := simulate(t.TempDir(), 0, 1<<30, 1, startUnixNS)
	for range 1000 {
		s.run(flushNS, 4)
	}
	s.now += flushNS
	last := s.state()
	last.Running = []Running{{Name: simWait, Ticks: flushNS}}
	s.Flush(Facts{}, last)
	rank := must(ReadLog(s.Path())).Rank()
	history := rank.History
	end := trace.Checkpoint{
		UnixNS: rank.LastSeenNS, Calls: 4000, MPINS: rank.Threads[0].MPINS, CommunicationNS: rank.Threads[0].MPINS,
	}
	if len(history) < 64 || len(history) > 128 || history[0] != (trace.Checkpoint{UnixNS: startUnixNS}) ||
		history[len(history)-1] != end {
		t.Fatalf("got %v", history)
	}
	for i, point := range history[1 : len(history)-1] {
		if point.Calls != 4*(point.UnixNS-startUnixNS)/flushNS || point.UnixNS-history[i].UnixNS > rank.WallNS/60 {
			t.Errorf("%+v follows %+v", point, history[i])
		}
	}
}

// contentOf is all that a log gives, in a form that can be compared.
func contentOf(log *Log) []any {
	rank := log.Rank()
	content := []any{log.Header, log.Problems, log.Skipped}
	if rank.Trace != nil {
		content = append(content, must(callsIn(rank.Trace, trace.Always, trace.AllKinds)), rank.Trace.Extents(),
			rank.Trace.Coverage(trace.MPI))
	}
	if rank.Telemetry != nil {
		content = append(content, must(rank.Telemetry()))
	}
	if stacks := log.Stacks(addressNames{})(); stacks != nil {
		_ = stacks.Samples(func(s *trace.Sample) { content = append(content, *s) })
		content = append(content, stacks.Threads, stacks.Notes, stacks.Lost, stacks.PeriodNS, stacks.Method)
	}
	rank.Trace = nil
	rank.Telemetry = nil
	return append(content, rank)
}

func checkDigest(t rapid.TB, log *Log) {
	if got, want := contentOf(must(ReadDigest(log.Path, log.Digest()))), contentOf(log); !reflect.DeepEqual(got, want) {
		t.Fatalf("the digest gives %+v, and the log %+v", got[len(got)-1], want[len(want)-1])
	}
}

func TestUpdatesAndDigestsGiveWhatTheLogGives(t *testing.T) {
	dir := t.TempDir()
	rapid.Check(t, func(t *rapid.T) {
		s := drawnSimulation(t, dir)
		var follower Follower
		followed := must(follower.Read(s.Path()))
		s.Samples().Begin(trace.ByPerfEvents, testPeriod)
		s.Samples().Add(NewThread(7, 7, false), startUnixNS, 3, lookOf(1, 2, 4))
		s.Telemetry().AddUsage(trace.UsagePoint{UnixNS: startUnixNS})
		s.isDropping = rapid.Bool().Draw(t, "drops")
		s.run(flushNS, 100)
		if rapid.Bool().Draw(t, "exits") {
			s.exit()
		}
		log := must(ReadLog(s.Path()))
		if again, err := follower.Read(s.Path()); again != followed ||
			!reflect.DeepEqual(contentOf(followed), contentOf(log)) {
			t.Fatalf("the update differs (%v)", err)
		}
		checkDigest(t, log)
		digest := log.Digest()
		if _, err := ReadDigest(log.Path, digest[:rapid.IntRange(0, len(digest)-1).Draw(t, "cut")]); err == nil {
			t.Fatal("a cut digest was taken")
		}
	})
}

func TestFormat1OpensWhole(t *testing.T) {
	for name, isCut := range map[string]bool{"whole": false, "cut": true} {
		log := must(ReadLog("testdata/format1/" + name + "/rank-0.rpl"))
		rank := log.Rank()
		var calls, counted int64
		if err := rank.Trace.Scan(trace.Everything, func(*trace.Record, []trace.RequestEvent) { calls++ }); err != nil {
			t.Fatal(err)
		}
		for _, total := range rank.Totals {
			counted += total.Calls
		}
		coverage := rank.Trace.Coverage(trace.MPI)
		got := []any{
			log.Header.Format, len(log.Problems), counted, calls + rank.Dropped,
			*rank.Exit == model.Exit{UnixNS: rank.Exit.UnixNS},
			len(coverage), coverage[0].StartNS, coverage[0].EndNS < rank.LastSeenNS, rank.Dropped > 0,
			len(must(rank.Telemetry()).Usage) > 0, len(log.Stacks(addressNames{})().Threads) > 0,
		}
		want := []any{1, 0, int64(1003), int64(1003), true, 1, trace.Always.StartNS, isCut, isCut, true, true}
		if !reflect.DeepEqual(got, want) {
			t.Errorf("%s: got %v, want %v", name, got, want)
		}
		checkDigest(t, log)
	}
}
