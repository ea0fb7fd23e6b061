package analysis

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"github.com/rankprof/rankprof/internal/finding"
	"github.com/rankprof/rankprof/internal/model"
	"github.com/rankprof/rankprof/internal/report"
	"github.com/rankprof/rankprof/internal/summary"
	"github.com/rankprof/rankprof/internal/trace"
)

const ms = int64(1e6)

// lockstep simulates ranks that work and then meet in MPI_Allreduce, 100 times.
func lockstep(size int, work func(rank, step int) int64) *model.Run {
	const steps = 100
	run := &model.Run{Size: size, Launcher: "srun", Exit: &model.Exit{}}
	longest := make([]int64, steps)
	for rank := range size {
		for step := range steps {
			longest[step] = max(longest[step], work(rank, step))
		}
	}
	for number := range size {
		total := &model.Total{Name: "MPI_Allreduce", Class: trace.ClassSynchronising, Calls: steps}
		rank := &model.Rank{
			Rank: number, Host: fmt.Sprint("n", number/8), Exit: &model.Exit{}, Probed: true,
			Totals: map[trace.NameID]*model.Total{0: total},
			Comms:  map[trace.CommIndex]trace.Comm{1: {ID: 1, Size: size, Rank: number}},
		}
		duration := func(step int) int64 { return longest[step] - work(number, step) + 1000 }
		calls := &trace.List{}
		for step := range steps {
			total.NS += duration(step)
			rank.WorkNS += longest[step] + 1000
			during := trace.Interval{StartNS: rank.WorkNS - duration(step), EndNS: rank.WorkNS}
			calls.Add(trace.Record{Interval: during, Comm: 1, Sequence: int64(step)})
		}
		rank.WallNS = rank.WorkNS
		rank.Threads = []model.Thread{{MPINS: total.NS, CommunicationNS: total.NS}}
		rank.Trace = calls
		run.Ranks = append(run.Ranks, rank)
	}
	return run
}

func find(run *model.Run, id finding.ID) finding.Finding {
	for _, f := range Report(run, model.Filter{}).Findings {
		if f.ID == id {
			return f
		}
	}
	return finding.Finding{}
}

func TestStragglersSummary(t *testing.T) {
	run := lockstep(4, func(rank, step int) int64 {
		if rank == 2 && step >= 3 || rank == 0 && step < 3 {
			return 24 * ms
		}
		return 10 * ms
	})
	const want = "rank 2 arrives last at 97% of MPI_Allreduce calls and costs the others 4.07 s"
	if got := find(run, finding.Straggler).Summary; got != want {
		t.Errorf("got %q", got)
	}
}

func TestExactlyThePlantedRanksAreStragglers(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		size := rapid.IntRange(2, 40).Draw(t, "size")
		seed := rapid.Uint64().Draw(t, "seed")
		planted := rapid.SliceOfNDistinct(rapid.IntRange(0, size-1), 0, size/2, rapid.ID).Draw(t, "planted")
		run := lockstep(size, func(rank, step int) int64 {
			jitter := int64((seed + uint64(rank*1000+step)) * 0x9e3779b97f4a7c15 >> 40 % uint64(4*ms))
			if slices.Contains(planted, rank) {
				return 30*ms + jitter
			}
			return 20*ms + jitter
		})
		got := find(run, finding.Straggler).Ranks
		if !slices.Equal(slices.Sorted(slices.Values(got)), slices.Sorted(slices.Values(planted))) {
			t.Fatalf("got %v", got)
		}
	})
}

func TestCallSpreadOverChosenRanks(t *testing.T) {
	run := lockstep(4, func(rank, _ int) int64 { return []int64{2, 1, 5, 4}[rank] * ms })
	chosen, _ := model.ParseRankSet("0-1,3")
	got := Report(run, model.Filter{Ranks: chosen}).Calls[0]
	const own = 100 * 1000
	if got.Ranks != 3 || got.Calls != 300 || got.MinRank != 3 || got.MinNS != 100*ms+own || got.MaxRank != 1 ||
		got.MaxNS != 400*ms+own || got.MeanNS != 800*ms/3+own {
		t.Errorf("got %+v", got)
	}
}

func TestFailures(t *testing.T) {
	stopped := func(at int64) *model.Exit { return &model.Exit{Signal: "SIGTERM", Stopped: "SIGTERM", UnixNS: at} }
	ok := &model.Exit{}
	for name, c := range map[string]struct {
		exits   []*model.Exit
		ranks   []int
		summary string
	}{
		"victims are not at fault": {
			[]*model.Exit{stopped(5), {Signal: "SIGSEGV", UnixNS: 2}, {Signal: "SIGKILL", UnixNS: 6}, nil}, []int{1},
			"rank 1 on n0 was killed by SIGSEGV",
		},
		"first failure first": {
			[]*model.Exit{{Code: 1, UnixNS: 9}, ok, {Code: 7, UnixNS: 2}, ok}, []int{2, 0}, "rank 2 on n0 exited with status 7",
		},
		"time limit": {
			[]*model.Exit{stopped(2), stopped(1), {Code: 1, UnixNS: 3}, ok}, []int{1, 0, 2}, "stopped from outside by SIGTERM",
		},
		"lost node": {[]*model.Exit{ok, ok, nil, nil}, []int{2, 3}, "ranks 2-3 vanished"},
	} {
		run := lockstep(4, func(int, int) int64 { return ms })
		run.Exit = &model.Exit{Code: 1}
		for i, exit := range c.exits {
			run.Ranks[i].Exit = exit
		}
		if f := find(run, finding.RankFailed); !slices.Equal(f.Ranks, c.ranks) || !strings.Contains(f.Summary, c.summary) {
			t.Errorf("%s: got %+v", name, f)
		}
	}
}

func TestStragglersKernelIsNamed(t *testing.T) {
	run := lockstep(4, func(rank, _ int) int64 { return []int64{10, 10, 10, 25}[rank] * ms })
	for number, rank := range run.Ranks {
		kernel := func(name string, usual, slow int64) summary.KernelSums {
			return summary.KernelSums{
				KernelTotal: report.KernelTotal{Name: name, Calls: 100, TotalNS: new([]int64{usual, slow}[number/3] * ms)},
			}
		}
		rank.Profile = &model.Profile{Summary: &summary.GPUSummary{WindowNS: rank.WorkNS, Kernels: []summary.KernelSums{
			kernel("gemm", 900, 910), kernel("void stencil<double>(double*)", 50, 1500),
			kernel("ncclDevKernel_Generic", 10, 2000),
		}}}
	}
	if got, want := find(run,
		finding.Straggler).Summary, "it spends 1.45 s more than its peers in the kernel stencil"; !strings.Contains(got,
		want) {
		t.Errorf("got %q", got)
	}
}

func TestADelayThatSpreadsFromATeamToTheWorldCountsOnce(t *testing.T) {
	run := lockstep(4, func(int, int) int64 { return 0 })
	for number, rank := range run.Ranks {
		// Rank 2 holds up its partner in their allreduce, and then the other team in the barrier.
		team := []int64{0, 0, 0, 1500 * ms}[number]
		world := []int64{1502 * ms, 1502 * ms, 0, 0}[number]
		rank.Comms[2] = trace.Comm{ID: uint64(2 + number/2), Size: 2, Rank: number % 2}
		rank.WallNS = 1700 * ms
		rank.WorkNS = 1700 * ms
		rank.Threads[0] = model.Thread{MPINS: team + world, CommunicationNS: team + world}
		if number == 2 {
			rank.WorkNS -= 5 * ms
		}
		rank.Totals[0].Calls = 2
		rank.Totals[0].NS = team + world
		rank.Trace = &trace.List{Records: []trace.Record{
			{Interval: trace.Interval{StartNS: 1700*ms - world - team, EndNS: 1700*ms - world}, Comm: 2},
			{Interval: trace.Interval{StartNS: 1700*ms - world, EndNS: 1700 * ms}, Comm: 1},
		}}
	}
	if got := find(run, finding.Straggler).Ranks; !slices.Equal(got, []int{2}) {
		t.Errorf("the stragglers are %v", got)
	}
}
