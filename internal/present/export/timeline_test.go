package export

import (
	"slices"
	"testing"

	"github.com/rankprof/rankprof/internal/model"
	"github.com/rankprof/rankprof/internal/trace"
)

func starts(t *testing.T, ranks []*model.Rank) (first []int64, warnings int) {
	t.Helper()
	source := &Source{Run: &model.Run{Ranks: ranks, Foreign: ranks[0].Profile != nil}, Warn: func(string) { warnings++ }}
	err := source.eachTimeline(func(one *timeline) error {
		ns, _ := one.window()
		first = append(first, one.at(ns))
		return nil
	})
	if err != nil {
		t.Fatal(err)
	}
	return first, warnings
}

func TestHostsClocksAreCorrected(t *testing.T) {
	const start, aheadNS = int64(1e18), int64(3e9)
	var ranks []*model.Rank
	for number, host := range []string{"n1", "n2"} {
		own := start + int64(number)*aheadNS
		calls := &trace.List{}
		for i := range int64(100) {
			during := trace.Interval{StartNS: own + i*1e7, EndNS: own + i*1e7 + 5000}
			calls.Add(trace.Record{Interval: during, Kind: trace.MPI, Comm: 1, Sequence: i, Bytes: trace.None})
		}
		ranks = append(ranks, &model.Rank{
			Rank: number, Host: host, WorkStartNS: own, WorkNS: 1e9,
			Comms:  map[trace.CommIndex]trace.Comm{1: {ID: 7, Size: 2, Rank: number}},
			Totals: map[trace.NameID]*model.Total{0: {Name: "MPI_Barrier", Class: trace.ClassSynchronising, Calls: 100}},
			Trace:  calls,
		})
	}
	if first, _ := starts(t, ranks); first[0] != start || max(first[1]-start, start-first[1]) > 5000 {
		t.Errorf("the ranks start at %v", first)
	}
}

func TestUnrelatedBootClocksStartTogether(t *testing.T) {
	var ranks []*model.Rank
	for number, ns := range []int64{50e9, 51e9, 9000e9} {
		activity := &trace.Activity{Kernels: []trace.Dispatch{{Timed: trace.Timed{StartNS: ns, EndNS: ns + 10}}}}
		ranks = append(ranks, &model.Rank{
			Rank: number, Profile: &model.Profile{Timeline: func() (*trace.Activity, error) { return activity, nil }},
		})
	}
	if first, warnings := starts(t, ranks); [3]int64(first) != [3]int64{50e9, 51e9, 50e9} || warnings != 1 {
		t.Errorf("the ranks start at %v, with %d warnings", first, warnings)
	}
}

func TestSumsBecomeRatesAndWhatIsUnknownIsLeftOut(t *testing.T) {
	telemetry := &trace.Telemetry{
		Usage: []trace.UsagePoint{
			{UnixNS: 1e9, CPUNS: 1e9, ResidentBytes: 7}, {UnixNS: 3e9, CPUNS: 4e9, ResidentBytes: 9, WrittenBytes: 10},
		},
		GPUs: []trace.GPUSeries{{
			GPUDevice: trace.GPUDevice{Address: "c1"},
			Points: []trace.GPUPoint{
				{UnixNS: 2e9, BusyPercent: trace.None, UsedBytes: trace.None, Microwatts: 250e6, MilliCelsius: trace.None},
			},
		}},
	}
	one := &timeline{
		rank:   &model.Rank{Telemetry: func() (*trace.Telemetry, error) { return telemetry, nil }},
		atUnix: func(ns int64) int64 { return ns / 1e9 },
	}
	var got []reading
	err := one.eachReading(func(r reading) { got = append(got, r) })
	want := []reading{
		{"memory", "bytes", 1, 7}, {"memory", "bytes", 3, 9}, {"CPU", "cores", 1, 1.5}, {"read", "bytes/s", 1, 0},
		{"written", "bytes/s", 1, 5}, {"GPU c1 power", "W", 2, 250},
	}
	if err != nil || !slices.Equal(got, want) {
		t.Errorf("got %v, %v", got, err)
	}
}
