package rundir

import (
	"cmp"
	"errors"
	"fmt"
	"math"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"github.com/rankprof/rankprof/internal/trace"
)

// bytesOnDisk waits for an edition that is being made, since it is largest when it is ready.
func (s *simulation) bytesOnDisk() (bytes int64) {
	if s.log.next != nil {
		<-s.log.next.done
		bytes = s.log.size - s.log.next.logSize // which will be copied to it
	}
	for _, path := range must(filepath.Glob(s.Path() + "*")) {
		bytes += must(os.Stat(path)).Size()
	}
	return bytes
}

func checkTotals(t rapid.TB, s *simulation, log *Log) {
	rank := log.Rank()
	var counted, scanned int64
	for id, got := range rank.Totals {
		var want Total
		for _, total := range s.totals {
			if total.Name == id {
				want.Calls += total.Calls
				want.Ticks += total.Ticks
			}
		}
		if got.Calls != int64(want.Calls) || got.NS != int64(want.Ticks) || got.Name != simNames[id].Text {
			t.Fatalf("got %+v, want %+v", got, want)
		}
		counted += got.Calls
	}
	if err := rank.Trace.Scan(trace.Everything, func(*trace.Record, []trace.RequestEvent) { scanned++ }); err != nil {
		t.Fatal(err)
	}
	if counted != int64(len(s.truth)) || scanned+rank.Dropped != counted || len(log.Problems) > 0 {
		t.Fatalf("of %d calls, %d are counted, %d scanned and %d dropped; %q", len(s.truth), counted, scanned,
			rank.Dropped, log.Problems)
	}
}

func TestRanksOfAnyRatesKeepCommonWindowsWithinTheLimit(t *testing.T) {
	base := t.TempDir()
	rapid.Check(t, func(t *rapid.T) {
		dir := must(os.MkdirTemp(base, ""))
		defer func() { _ = os.RemoveAll(dir) }()
		limit := rapid.Int64Range(64<<10, 100<<10).Draw(t, "limit")
		life := trace.Interval{StartNS: startUnixNS + rapid.Int64Range(0, 1e12).Draw(t, "start")}
		stepNS := rapid.SampledFrom([]uint64{1e7, flushNS, 1e12}).Draw(t, "step")
		const steps = 24
		life.EndNS = life.StartNS + steps*int64(stepNS)
		common := trace.Intervals{trace.Always}
		for number := range 2 {
			s := simulate(dir, number, limit, rapid.IntRange(1, 3).Draw(t, "threads"), life.StartNS)
			rates := rapid.SliceOfN(rapid.SampledFrom([]int{1, 200, 1500}), 4, 4).Draw(t, "rates")
			for step := range steps {
				s.run(stepNS, rates[step*len(rates)/steps])
				if size := s.bytesOnDisk(); size > limit {
					t.Fatalf("the files take %d bytes", size)
				}
			}
			if rapid.Bool().Draw(t, "exits") {
				s.exit()
			}
			log := must(ReadLog(s.Path()))
			rank := log.Rank()
			checkTotals(t, s, log)
			checkCoverage(t, s, rank.Trace)
			if rank.Dropped != rank.Thinned || len(s.losses)+len(rank.Notes) > 0 {
				t.Fatalf("%d calls are lost; %q", rank.Dropped-rank.Thinned, s.losses)
			}
			common = common.Intersect(rank.Trace.Coverage(trace.MPI))
		}
		quarter := life.DurationNS() / 4
		middle := trace.Intervals{{StartNS: life.StartNS + quarter - 1, EndNS: life.EndNS - quarter + 1}}
		last := common[len(common)-1]
		if common[0].StartNS != trace.Always.StartNS || common[0].EndNS <= life.StartNS ||
			last.StartNS >= life.EndNS || last.EndNS != trace.Always.EndNS || common.Intersect(middle).DurationNS() == 0 {
			t.Fatalf("of %v, the ranks have %v in common", life, common)
		}
	})
}

func TestALogWithinSevenEighthsOfTheLimitLosesNothing(t *testing.T) {
	s := store{room: 256<<20 - 2*reserveHalf, size: 223 << 20}
	if s.isDue() || !s.fits(make([]byte, 1<<20)) {
		t.Errorf("the ceiling is at %d", s.ceiling())
	}
}

func TestADayKeepsItsHistoryItsTelemetryAndManyWindows(t *testing.T) {
	const steps, stepNS, limit = 2000, 43e9, 1 << 20
	s := simulate(t.TempDir(), 0, limit, 1, startUnixNS)
	for step := range int64(steps) {
		point := trace.UsagePoint{UnixNS: startUnixNS + step*stepNS, CPUNS: step, ResidentBytes: 100}
		if step == 777 {
			point.ResidentBytes = 999
		}
		s.Telemetry().AddUsage(point)
		s.Telemetry().AddNode(trace.CPUPoint{UnixNS: point.UnixNS}, nil)
		s.run(stepNS, 300)
	}
	s.exit()
	log := must(ReadLog(s.Path()))
	rank := log.Rank()
	checkTotals(t, s, log)
	checkCoverage(t, s, rank.Trace)
	checkDigest(t, log)
	if windows := rank.Trace.Coverage(trace.MPI); len(windows) < 12 || len(windows) > 34 || log.Header.Edition < 2 {
		t.Errorf("edition %d has the windows %v", log.Header.Edition, windows)
	}
	for i, point := range rank.History[1:] {
		if point.Calls != (point.UnixNS-startUnixNS)/stepNS*300 || point.UnixNS-rank.History[i].UnixNS > rank.WallNS/50 {
			t.Errorf("%+v follows %+v", point, rank.History[i])
		}
	}
	usage := must(rank.Telemetry()).Usage
	hasPeak := slices.ContainsFunc(usage, func(p trace.UsagePoint) bool { return p.ResidentBytes == 999 })
	if !hasPeak || len(usage) >= steps || usage[0].CPUNS != 0 || usage[len(usage)-1].CPUNS != steps-1 {
		t.Errorf("got %d points, from %+v to %+v", len(usage), usage[0], usage[len(usage)-1])
	}
	for i, point := range usage[1:] {
		if between := point.UnixNS - usage[i].UnixNS; between <= 0 || between > rank.WallNS/50 {
			t.Errorf("%+v follows %+v", point, usage[i])
		}
	}
}

func TestTheQuietTimeAfterABurstIsKept(t *testing.T) {
	s := simulate(t.TempDir(), 0, 256<<10, 1, startUnixNS)
	s.run(flushNS, 200_000)
	for range 100 {
		s.run(flushNS, 10)
	}
	s.exit()
	source := must(ReadLog(s.Path())).Rank().Trace
	checkCoverage(t, s, source)
	if windows := source.Coverage(trace.MPI); windows[len(windows)-1].StartNS > startUnixNS+flushNS || len(windows) < 4 {
		t.Errorf("got %v", windows)
	}
}

func TestLostCallsStayKnownAfterThinning(t *testing.T) {
	s := simulate(t.TempDir(), 0, 128<<10, 1, startUnixNS)
	for step := range 200 {
		s.isDropping = step%10 == 0
		s.run(flushNS, 500)
	}
	s.exit()
	rank := must(ReadLog(s.Path())).Rank()
	checkCoverage(t, s, rank.Trace)
	if rank.Thinned == 0 || rank.Dropped-rank.Thinned != 20*500 {
		t.Errorf("%d calls are dropped, and %d thinned", rank.Dropped, rank.Thinned)
	}
}

func TestWindowsKeepTheirCommunicators(t *testing.T) {
	s := simulate(t.TempDir(), 0, 512<<10, 1, startUnixNS)
	for range 1500 {
		for range 20 {
			s.comm++
			s.AddComm(trace.CommIndex(s.comm), trace.Comm{ID: s.random.Uint64(), Size: 2})
		}
		s.run(flushNS, 200)
	}
	s.exit()
	rank := must(ReadLog(s.Path())).Rank()
	unknown := 0
	_ = rank.Trace.Scan(trace.Everything, func(r *trace.Record, _ []trace.RequestEvent) {
		if r.Comm != 0 && rank.Comms[r.Comm].Size == 0 {
			unknown++
		}
	})
	if unknown > 0 || rank.Comms[1].Size != 2 || rank.Thinned == 0 || len(s.losses) > 0 {
		t.Errorf("%d calls have no communicator; %q", unknown, s.losses)
	}
}

const looks, phases = 120_000, 4

// sampledInPhases has a thread that sleeps all the time, a busy one, and one that sleeps 1 s and 3 s in turn.
func sampledInPhases(dir string, limit int64) *simulation {
	s := simulate(dir, 0, limit, 1, startUnixNS)
	s.Samples().Begin(trace.ByPerfEvents, testPeriod)
	busy := NewThread(7, 7, false)
	sleeper := NewThread(7, 8, false)
	s.Samples().Add(NewThread(7, 9, false), startUnixNS, 0, Look{Places: lookOf(9).Places, Blocked: true})
	for i := range int64(looks) {
		// Function 2 has 10% of the first phase, 30% of the second, and so on. The addresses in it are many.
		function := 2 + 2*flag(s.random.Int64N(10) > 2*(i*phases/looks))
		s.Samples().Add(busy, startUnixNS+i*testPeriod, 1, lookOf(2*s.random.Uint64N(5000), function, 1))
		if i%400 == 0 || i%400 == 100 {
			s.Samples().Add(sleeper, startUnixNS+i*testPeriod, 100+2*(i%400),
				Look{Places: lookOf(uint64(i % 400)).Places, Blocked: true})
		}
		if i%100 == 99 {
			s.run(100*testPeriod, 0)
		}
	}
	s.exit()
	return s
}

func TestThinnedSamplesKeepTheirSharesOverTime(t *testing.T) {
	for _, limit := range []int64{100 << 10, 512 << 10} {
		s := sampledInPhases(t.TempDir(), limit)
		log := must(ReadLog(s.Path()))
		stacks := log.Stacks(addressNames{})()
		var all int64
		var inFunction [phases]float64
		asleepNS := map[int]float64{}
		latest := map[int]trace.Sample{}
		err := stacks.Samples(func(sample *trace.Sample) {
			before := latest[sample.Thread]
			if before.UnixNS > sample.UnixNS {
				t.Fatalf("%+v follows %+v", sample, before)
			}
			latest[sample.Thread] = *sample
			if sample.Blocked {
				asleepNS[sample.Stack.Frames[0].Line] += float64(sample.Count * testPeriod)
				return
			}
			all += sample.Count
			if sample.Stack.Frames[1].Line == 1 {
				inFunction[min((sample.UnixNS-startUnixNS)/testPeriod*phases/looks, phases-1)] += float64(sample.Count)
			}
		})
		if err != nil || all != looks || stacks.Lost > 0 || len(stacks.Notes)+len(s.losses) > 0 || log.Header.Edition < 2 {
			t.Fatalf("edition %d has %d samples; %q, %q (%v)", log.Header.Edition, all, stacks.Notes, s.losses, err)
		}
		for phase, count := range inFunction {
			if share := count / (looks / phases); math.Abs(share-0.1-0.2*float64(phase)) > 0.05 {
				t.Errorf("within %d bytes, phase %d has a share of %.3f", limit, phase, share)
			}
		}
		if share := asleepNS[0] / (asleepNS[0] + asleepNS[50]); math.Abs(share-0.25) > 0.02 {
			t.Errorf("within %d bytes, the short sleep has a share of %.3f", limit, share)
		}
		if idle := stacks.Threads[0]; idle.TID != 9 || idle.SinceNS != startUnixNS || !idle.Blocked || idle.Latest == nil {
			t.Errorf("got %+v", idle)
		}
	}
}

func TestAReaderOfAReplacedLogNeverMisreads(t *testing.T) {
	s := simulate(t.TempDir(), 0, 64<<10, 1, startUnixNS)
	s.Telemetry().AddUsage(trace.UsagePoint{UnixNS: startUnixNS})
	s.run(flushNS, 1000)
	var follower Follower
	holder := must(follower.Read(s.Path())).Rank()
	other := must(ReadDigest(s.Path(), must(ReadLog(s.Path())).Digest())).Rank()
	for range 50 {
		s.run(flushNS, 1000)
	}
	s.exit()
	if calls, err := callsIn(holder.Trace, trace.Always, trace.AllKinds); !slices.Equal(calls, s.truth[:1000]) {
		t.Errorf("a reader that held the log open got %d calls (%v)", len(calls), err)
	}
	if calls, err := callsIn(other.Trace, trace.Always, trace.AllKinds); len(calls) > 0 || !errors.Is(err, ErrReplaced) {
		t.Errorf("another got %d calls (%v)", len(calls), err)
	}
	if usage := must(other.Telemetry()).Usage; len(usage) != 1 {
		t.Errorf("got %v", usage)
	}
	checkTotals(t, s, must(follower.Read(s.Path())))
}

func TestAKillWhileThinningLosesNothing(t *testing.T) {
	s := simulate(t.TempDir(), 0, 64<<10, 1, startUnixNS)
	for s.log.next == nil {
		s.run(flushNS, 100)
	}
	<-s.log.next.done
	checkTotals(t, s, must(ReadLog(s.Path())))

	successor, _, _, err := Reopen(s.Path(), 64<<10, s.nameOf, s.lost)
	if err != nil {
		t.Fatal(err)
	}
	s.Writer = successor
	s.exit()
	log := must(ReadLog(s.Path()))
	if left := must(filepath.Glob(s.Path() + "*")); len(left) != 1 || log.Rank().Exit == nil || log.Rank().Dropped > 0 {
		t.Errorf("got %q and %+v", left, log.Rank())
	}
}

func TestALogThatCannotBeThinnedKeepsWhatItHas(t *testing.T) {
	const limit = 64 << 10
	s := simulate(t.TempDir(), 0, limit, 1, startUnixNS)
	if err := os.MkdirAll(filepath.Join(s.Path()+editionEnding, "obstacle"), 0o700); err != nil {
		t.Fatal(err)
	}
	for range 100 {
		s.run(flushNS, 500)
	}
	s.exit()
	log := must(ReadLog(s.Path()))
	rank := log.Rank()
	checkTotals(t, s, log)
	checkCoverage(t, s, rank.Trace)
	size := must(os.Stat(s.Path())).Size() + must(os.Stat(s.Path()+reserveEnding)).Size()
	if size > limit || size < limit*7/8 || !strings.Contains(fmt.Sprint(rank.Notes), "could not be thinned out") {
		t.Errorf("got %d bytes, and %q", size, rank.Notes)
	}
}

func BenchmarkThinning(b *testing.B) {
	for _, limit := range []int64{100 << 10, 256 << 20} {
		b.Run(fmt.Sprint(limit), func(b *testing.B) {
			s := simulate(b.TempDir(), 0, limit, 1, startUnixNS)
			s.isForgetful = true
			for s.log.size < s.log.ceiling()*7/8 {
				s.run(flushNS, int(limit>>10))
			}
			for b.Loop() {
				s.beginThinning(nil)
				<-s.log.next.done
				if err := cmp.Or(s.log.next.err, os.Remove(s.Path()+editionEnding)); err != nil {
					b.Fatal(err)
				}
			}
		})
	}
}
