package rundir

import (
	"bytes"
	"errors"
	"os"
	"path/filepath"
	"slices"
	"sync"
	"testing"

	"pgregory.net/rapid"

	"github.com/rankprof/rankprof/internal/model"
	"github.com/rankprof/rankprof/internal/rundir/eventcode"
	"github.com/rankprof/rankprof/internal/trace"
)

const (
	steps       = 12
	stepTicks   = 2000 // two ticks are a nanosecond
	startUnixNS = 1_700_000_000e9
)

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func stateAfter(step uint64) State {
	ticks := step * stepTicks
	return State{
		Anchor: Anchor{Ticks: ticks, UnixNS: startUnixNS + ticks/2, ElapsedTicks: ticks, ElapsedNS: ticks / 2},
		Totals: []Total{{Name: 7, Calls: step, Ticks: 600 * step, Bytes: 8 * step}},
	}
}

// record writes a rank that makes one call of 300 ns in each step.
func record(dir string, limit int64) (path string, losses []string) {
	nameOf := func(id trace.NameID) Name {
		return Name{ID: id, Text: "MPI_Allreduce", Class: trace.ClassSynchronising, HasBytes: true}
	}
	w := must(Create(dir, Header{Key: "k", Rank: 3, Host: "n1"}, limit, nameOf, func(text string) {
		losses = append(losses, text)
	}))
	for step := range uint64(steps) {
		event := eventcode.Event{
			Name: 7, Start: step*stepTicks + 100, Duration: 600, Flags: eventcode.HasSequence, Sequence: step,
		}
		batch, _ := eventcode.Measure(0, 0, eventcode.Append(nil, 0, event))
		w.AddEvents(batch)
		w.Flush(Facts{Probed: true}, stateAfter(step+1))
	}
	w.Close(Facts{Probed: true, Exit: &model.Exit{Code: 4}}, stateAfter(steps))
	return LogPath(dir, 3), losses
}

// checkEvents fails on any event that was not written so, and returns how many there are.
func checkEvents(t rapid.TB, rank *model.Rank) (count int64) {
	if rank.Trace == nil {
		return 0
	}
	err := rank.Trace.Scan(trace.Everything, func(e *trace.Record, _ []trace.RequestEvent) {
		count++
		if rank.WallNS > 0 &&
			(e.DurationNS() != 300 || e.StartNS != startUnixNS+e.Sequence*1000+50 || e.Bytes != trace.None) {
			t.Fatalf("wrong event %+v", *e)
		}
	})
	if err != nil {
		t.Fatal(err)
	}
	return count
}

func TestAnyLimitKeepsTotalsAndExitStatus(t *testing.T) {
	dir := t.TempDir()
	rapid.Check(t, func(t *rapid.T) {
		path, losses := record(must(os.MkdirTemp(dir, "")), rapid.Int64Range(1, 1500).Draw(t, "limit"))
		log := must(ReadLog(path))
		rank := log.Rank()
		want := model.Total{
			Name: "MPI_Allreduce", Class: trace.ClassSynchronising, Calls: steps, NS: 300 * steps, Bytes: 8 * steps,
			HasBytes: true,
		}
		if *rank.Totals[7] != want || rank.Exit.Code != 4 || rank.WallNS != 1000*steps || len(log.Problems) > 0 {
			t.Fatalf("got %+v, %+v, %q", rank, rank.Totals[7], log.Problems)
		}
		_, noReserve := os.Stat(path + reserveEnding)
		if checkEvents(t, rank)+rank.Dropped != steps || !slices.Equal(rank.Notes, losses) ||
			(noReserve != nil) != (len(losses) == 0) {
			t.Fatalf("%d dropped, notes %q, losses %q", rank.Dropped, rank.Notes, losses)
		}
	})
}

func TestDamageIsNoticedAndNeverYieldsAWrongNumber(t *testing.T) {
	path, _ := record(t.TempDir(), 1<<20)
	whole := must(os.ReadFile(path))
	rapid.Check(t, func(t *rapid.T) {
		at := rapid.IntRange(0, len(whole)-1).Draw(t, "at")
		end := min(len(whole), at+rapid.IntRange(0, 60).Draw(t, "length"))
		damaged := slices.Concat(whole[:at], rapid.SliceOfN(rapid.Byte(), 1, 40).Draw(t, "noise"), whole[end:])
		if err := os.WriteFile(path, damaged, 0o600); err != nil || bytes.Equal(damaged, whole) {
			t.Skip(err)
		}
		log := must(ReadLog(path))
		rank := log.Rank()
		total := rank.Totals[7]
		if len(log.Problems) == 0 || rank.Rank != 3 || total.Calls != steps || total.NS != 300*steps ||
			checkEvents(t, rank) < steps-3 {
			t.Fatalf("got %+v, %+v, %q", rank, total, log.Problems)
		}
	})
}

func TestCutLogIsReadUpToItsLastWholeBlock(t *testing.T) {
	path, _ := record(t.TempDir(), 1<<20)
	var previous int64 = steps
	for size := must(os.Stat(path)).Size() - 1; size >= 0; size-- {
		if err := os.Truncate(path, size); err != nil {
			t.Fatal(err)
		}
		rank := must(ReadLog(path)).Rank()
		calls := rank.WallNS / 1000
		if rank.Exit != nil || calls > previous || calls < previous-1 || calls > 0 && rank.Totals[7].Calls != calls ||
			checkEvents(t, rank) < calls {
			t.Fatalf("at %d bytes: %+v", size, rank)
		}
		previous = calls
	}
}

func TestLaterFormatsAreRefusedAndUnknownBlocksSkipped(t *testing.T) {
	path, _ := record(t.TempDir(), 1<<20)
	whole := must(os.ReadFile(path))
	read := func(content []byte) (*Log, error) {
		if err := os.WriteFile(path, content, 0o600); err != nil {
			t.Fatal(err)
		}
		return ReadLog(path)
	}
	if log, err := read(appendBlock(whole, 'Z', []byte("later"))); err != nil || len(log.Problems) > 0 {
		t.Errorf("got %v, %v", log, err)
	}
	if _, err := read(appendJSON(nil, headerBlock, Header{Format: Format + 1})); !errors.As(err, new(*NewerFormatError)) {
		t.Errorf("got %v", err)
	}
}

func TestOfTwoRacingLaunchesExactlyOneGetsTheFolder(t *testing.T) {
	for range 20 {
		dir := filepath.Join(t.TempDir(), "R")
		var results [2][8]error
		var ranks sync.WaitGroup
		for rank := range 8 {
			for launch, key := range []string{"a", "b"} {
				ranks.Go(func() { results[launch][rank] = Claim(dir, Manifest{Key: key}) })
			}
		}
		ranks.Wait()
		refused := [8]error(slices.Repeat([]error{ErrUsed}, 8))
		if results != [2][8]error{refused, {}} && results != [2][8]error{{}, refused} {
			t.Fatalf("got %v", results)
		}
	}
}
