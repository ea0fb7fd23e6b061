package analysis

import (
	"fmt"
	"math"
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
			Identity:  model.Identity{Rank: number, Host: fmt.Sprint("n", number/8)},
			Outcome:   model.Outcome{Exit: &model.Exit{}},
			Times:     model.Times{Totals: map[trace.NameID]*model.Total{0: total}},
			Recording: model.Recording{Probed: true},
			Comms:     map[trace.CommIndex]trace.Comm{1: {ID: 1, Size: size, Rank: number}},
		}
		duration := func(step int) int64 { return longest[step] - work(number, step) + 1000 }
		calls := &trace.List{}
		rank.History = trace.History{{}}
		for step := range steps {
			total.NS += duration(step)
			rank.WorkNS += longest[step] + 1000
			during := trace.Interval{StartNS: rank.WorkNS - duration(step), EndNS: rank.WorkNS}
			calls.Add(trace.Record{Interval: during, Comm: 1, Sequence: int64(step)})
			rank.History = append(rank.History,
				trace.Checkpoint{UnixNS: rank.WorkNS, Calls: int64(step + 1), CommunicationNS: total.NS})
		}
		rank.WallNS = rank.WorkNS
		rank.LastSeenNS = rank.WorkNS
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
	const want = "rank 2 arrives last at 97% of MPI_Allreduce calls and costs the others 4.07 s; " +
		"with rank 2 at its peers' pace, the job would end 1.36 s (57%) sooner"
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
		rank.LastSeenNS = 1700 * ms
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

// withGPUCollectives gives each rank a profiler's view of its calls. Unless probed, that is all it has.
func withGPUCollectives(run *model.Run, probed bool) *model.Run {
	for _, rank := range run.Ranks {
		s := &summary.GPUSummary{WindowNS: rank.WorkNS, Messages: []trace.Message{{Operation: "allreduce", Group: "0"}}}
		for _, call := range rank.Trace.(*trace.List).Records {
			s.Collectives = append(s.Collectives, summary.CollectivePart{StartNS: call.StartNS, EndNS: call.EndNS})
		}
		rank.Profile = &model.Profile{Summary: s}
		if !probed {
			rank.Trace = nil
			rank.Times = model.Times{WallNS: rank.WallNS, WorkNS: rank.WorkNS}
		}
	}
	return run
}

func TestALagIsJudgedAlikeWithAndWithoutAProfiler(t *testing.T) {
	for percent, want := range map[int64][]int{4: nil, 7: {1}} {
		work := func(rank, _ int) int64 { return []int64{100, 100 + percent, 100}[rank] * ms }
		for basis, run := range map[string]*model.Run{
			"calls": lockstep(3, work), "gpu": withGPUCollectives(lockstep(3, work), false),
			"calls and gpu": withGPUCollectives(lockstep(3, work), true),
		} {
			var listed []int
			for _, s := range Report(run, model.Filter{}).Stragglers {
				listed = append(listed, s.Rank)
			}
			if named := find(run, finding.Straggler).Ranks; !slices.Equal(named, want) || !slices.Equal(listed, want) {
				t.Errorf("%d%% by %s: the finding names %v, and the key %v", percent, basis, named, listed)
			}
		}
	}
}

func TestRanksThatTakeTurnsOnGPUsHaveNoStraggler(t *testing.T) {
	work := func(rank, step int) int64 { return []int64{7, 3, 3, 3}[(rank+step)%4] * ms }
	result := Report(withGPUCollectives(lockstep(4, work), false), model.Filter{})
	if finding.Has(result.Findings, finding.Straggler) || result.Collectives[0].Matched != 100 {
		t.Errorf("got %+v", result)
	}
}

func TestAHungJobHasNoStraggler(t *testing.T) {
	run := withGPUCollectives(lockstep(3, func(rank, _ int) int64 { return []int64{10, 30, 10}[rank] * ms }), true)
	for _, rank := range run.Ranks {
		rank.Outcome = model.Outcome{LastSeenNS: 100_000 * ms, StillRunning: true}
		if rank.Rank != 1 {
			rank.Unfinished = []model.Unfinished{{Name: "MPI_Allreduce", Class: trace.ClassSynchronising, NS: 90_000 * ms}}
		}
	}
	result := Report(run, model.Filter{})
	if !finding.Has(result.Findings, finding.Hang) || finding.Has(result.Findings, finding.Straggler) ||
		len(result.Stragglers) > 0 {
		t.Errorf("got %+v and %+v", result.Findings, result.Stragglers)
	}
}

func TestASlowdownAtTheEndIsNamedWithItsOnset(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		size := rapid.IntRange(2, 12).Draw(t, "size")
		slow := rapid.IntRange(0, size-1).Draw(t, "slow")
		from := rapid.IntRange(60, 93).Draw(t, "from")
		extraNS := rapid.Int64Range(50, 300).Draw(t, "extra") * ms
		run := lockstep(size, func(rank, step int) int64 {
			if rank == slow && step >= from {
				return 100*ms + extraNS
			}
			return 100*ms + int64((rank*7+step*3)%5)*ms
		})
		got := Report(run, model.Filter{}).Stragglers
		if len(got) != 1 || got[0].Rank != slow || got[0].SinceNS == nil ||
			math.Abs(float64(*got[0].SinceNS-int64(from)*104*ms)) > 0.04*float64(run.Ranks[0].WorkNS) {
			t.Fatalf("got %+v", got)
		}
	})
}

func TestAShortStallOrALastPieceOfWorkIsNoSlowdown(t *testing.T) {
	for _, at := range []int{50, 90, 99} {
		run := lockstep(4, func(rank, step int) int64 {
			if rank == 2 && step == at {
				return 800 * ms
			}
			return 100 * ms
		})
		if f := find(run, finding.Straggler); f.Summary != "" {
			t.Errorf("at step %d: %s", at, f.Summary)
		}
	}
}

func TestOverTimeAddsUpAndShowsWhenRanksWaited(t *testing.T) {
	result := Report(lockstep(2, func(rank, step int) int64 {
		return 10*ms + int64(rank*(step/80))*30*ms
	}), model.Filter{})
	var calls, waitNS int64
	for _, period := range result.OverTime {
		calls += period.Calls
		waitNS += *period.WaitNS
		if isLate := period.EndNS > 801*ms; !isLate && *period.WaitNS > ms/10 {
			t.Errorf("got %+v", period)
		}
	}
	if calls != 200 || math.Abs(float64(waitNS-600*ms)) > float64(ms) || result.Coverage.Timeline != 1 {
		t.Errorf("got %d calls, %d ns of waiting, and %+v", calls, waitNS, result.Coverage)
	}
}
