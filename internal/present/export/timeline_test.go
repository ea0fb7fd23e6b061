package export

import (
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/ncruces/go-sqlite3"

	"github.com/rankprof/rankprof/internal/model"
	"github.com/rankprof/rankprof/internal/trace"
)

// skewed is a clock by which each rank is a second further ahead.
type skewed struct{}

func (skewed) Correct(position int, unixNS int64) int64 { return unixNS - int64(position)*1e9 }

// launching has a launch, its kernel and a gap, all from the probe.
func launching(number int) *model.Rank {
	startNS := int64(1e18) + int64(number)*1e9
	own := &trace.List{Gaps: trace.Intervals{{StartNS: startNS + 500, EndNS: startNS + 900}}}
	add := func(kind trace.Kind, name string, track trace.Track, from, to int64) {
		own.Add(trace.Record{
			Interval: trace.Interval{StartNS: startNS + from, EndNS: startNS + to}, Kind: kind, Correlation: 7,
			Name: own.Names.ID(name), Track: own.Tracks.ID(track), Bytes: trace.None, Peer: trace.None, Tag: trace.None,
		})
	}
	add(trace.Kernel, "gemm", trace.Track{Device: "0"}, 30, 90)
	add(trace.HIP, "hipLaunchKernel", trace.Track{Name: "#0"}, 10, 20)
	return &model.Rank{
		Identity: model.Identity{Rank: number},
		Outcome:  model.Outcome{LastSeenNS: startNS + 1000},
		Times:    model.Times{WallNS: 1000},
		Trace:    own,
	}
}

func TestADatabaseHasLinksAndGapsOnOneClock(t *testing.T) {
	var warnings []string
	path := filepath.Join(t.TempDir(), "run.db")
	err := SQLite(path, &Source{
		Run: &model.Run{Ranks: []*model.Rank{launching(0), launching(1)}}, Clock: skewed{},
		Warn: func(text string) { warnings = append(warnings, text) },
	})
	if err != nil || len(warnings) != 1 || !strings.Contains(warnings[0], "has gaps") {
		t.Fatal(err, warnings)
	}
	conn, err := sqlite3.Open(path)
	if err != nil {
		t.Fatal(err)
	}
	defer func() { _ = conn.Close() }()
	for query, want := range map[string]string{
		"SELECT group_concat(k.name || c.rank || c.name || k.start_ns, ' ') " +
			"FROM kernels k JOIN calls c ON c.id = launch_id": "gemm0hipLaunchKernel1000000000000000030 " +
			"gemm1hipLaunchKernel1000000000000000030",
		"SELECT group_concat(rank || ':' || (start_ns % 1000) || '-' || (end_ns % 1000), " +
			"' ') FROM gaps": "0:500-900 1:500-900",
	} {
		statement, _, err := conn.Prepare(query)
		if err != nil || !statement.Step() {
			t.Fatal(query, err)
		}
		if got := statement.ColumnText(0); got != want {
			t.Errorf("%s gives %q, want %q", query, got, want)
		}
		_ = statement.Close()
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
	one := &rankTimeline{
		rank: &model.Rank{Telemetry: func() (*trace.Telemetry, error) { return telemetry, nil }},
		at:   func(ns int64) int64 { return ns / 1e9 },
	}
	var got []telemetryPoint
	err := one.eachPoint(func(r telemetryPoint) { got = append(got, r) })
	want := []telemetryPoint{
		{"memory", "bytes", 1, 7}, {"memory", "bytes", 3, 9}, {"CPU", "cores", 1, 1.5}, {"read", "bytes/s", 1, 0},
		{"written", "bytes/s", 1, 5}, {"GPU c1 power", "W", 2, 250},
	}
	if err != nil || !slices.Equal(got, want) {
		t.Errorf("got %v, %v", got, err)
	}
}
