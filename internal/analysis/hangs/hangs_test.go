package hangs

import (
	"slices"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"github.com/rankprof/rankprof/internal/finding"
	"github.com/rankprof/rankprof/internal/model"
	"github.com/rankprof/rankprof/internal/trace"
)

const second, now = int64(1e9), int64(1000e9)

const (
	allreduce trace.NameID = iota
	bcast
)

// world is a job whose ranks have made 811 collectives, and are outside MPI.
func world(size int) (ranks []*model.Rank) {
	for number := range size {
		ranks = append(ranks, &model.Rank{
			Identity: model.Identity{Rank: number, World: &model.World{Rank: number, Size: size}},
			Outcome:  model.Outcome{LastSeenNS: now, Progress: map[trace.CommIndex]trace.Progress{1: {Entered: 811}}},
			Times: model.Times{Totals: map[trace.NameID]*model.Total{
				allreduce: {Name: "MPI_Allreduce", Class: trace.ClassSynchronising},
				bcast:     {Name: "MPI_Bcast", Class: trace.ClassCollective},
			}},
			Recording: model.Recording{Probed: true},
			Comms:     map[trace.CommIndex]trace.Comm{1: {ID: 9, Size: size, Rank: number}},
		})
	}
	return ranks
}

func enter(rank *model.Rank, call trace.NameID, root int32) {
	entered := rank.Progress[1].Entered
	rank.Progress[1] = trace.Progress{Entered: entered + 1, Last: call}
	rank.Unfinished = []model.Unfinished{{
		Name: rank.Totals[call].Name, Class: rank.Totals[call].Class, NS: 94 * second,
		Awaits: []trace.RequestEvent{{Kind: trace.Joined, Comm: 1, Sequence: entered, Peer: root}},
	}}
}

func receive(rank *model.Rank, from int) {
	rank.Unfinished = []model.Unfinished{{
		Name: "MPI_Recv", Class: trace.ClassPointToPoint, NS: 94 * second,
		Awaits: []trace.RequestEvent{{Kind: trace.Received, Comm: 1, Peer: int32(from)}},
	}}
}

func sitIn(rank *model.Rank, frames ...*trace.Frame) {
	rank.Stacks = &trace.Stacks{
		Threads: []trace.SampledThread{
			{PID: 1, TID: 1, Latest: &trace.Stack{Frames: frames}, Blocked: true, SinceNS: now - 94*second},
		},
		Samples: func(func(*trace.Sample)) error { return nil },
	}
}

func inPython(rank *model.Rank, collective string, line int) {
	rank.World = nil
	rank.Totals = nil
	sitIn(rank, &trace.Frame{
		Function: collective, File: "/e/lib/python3.12/site-packages/torch/distributed/distributed_c10d.py", Line: 9,
		Python: true,
	},
		&trace.Frame{Function: "step", File: "/home/train.py", Line: line, Python: true})
}

func hangOf(ranks []*model.Rank) finding.Finding {
	return append(Look(ranks).Find(60*second), finding.Finding{})[0]
}

func TestKindsOfHang(t *testing.T) {
	for name, c := range map[string]struct {
		last    func(rank *model.Rank, others []*model.Rank)
		summary string
		ranks   []int
	}{
		"missing": {func(r *model.Rank, _ []*model.Rank) {
			sitIn(r, &trace.Frame{Function: "read", Library: "/lib/libc.so.6"},
				&trace.Frame{Function: "read_input", File: "src/io.c", Line: 40, Library: "/app"})
		}, "ranks 0-2 have waited 94 s in MPI_Allreduce #812; rank 3 never entered it and is in read_input (io.c:40)",
			[]int{3}},
		"crashed": {func(r *model.Rank, _ []*model.Rank) {
			r.Exit = &model.Exit{Signal: "SIGSEGV"}
		}, "rank 3 never entered it and died of SIGSEGV", []int{3}},
		"node lost in an earlier call": {func(r *model.Rank, _ []*model.Rank) {
			receive(r, 0)
			r.LastSeenNS -= 94 * second
		}, "rank 3 never entered it and fell silent", []int{3}},
		"crashed in an earlier call": {func(r *model.Rank, _ []*model.Rank) {
			receive(r, 0)
			r.Exit = &model.Exit{Signal: "SIGBUS"}
			r.Unfinished[0].NS = 1000
			r.LastSeenNS = now - 5*second
		}, "rank 3 never entered it and died of SIGBUS", []int{3}},
		"left a broadcast early": {func(r *model.Rank, _ []*model.Rank) {
			r.Trace = &trace.List{Records: []trace.Record{{Comm: 1, Sequence: 811, Name: bcast}}}
			r.Progress[1] = trace.Progress{Entered: 812, Last: bcast}
			enter(r, allreduce, trace.None)
		}, "#812 is MPI_Allreduce on ranks 0-2, but MPI_Bcast on rank 3", []int{3}},
		"different roots": {func(r *model.Rank, others []*model.Rank) {
			for _, rank := range append(others, r) {
				rank.Progress[1] = trace.Progress{Entered: 811}
				enter(rank, bcast, int32(rank.Rank/3))
			}
		}, "is MPI_Bcast with root 0 on ranks 0-2, but MPI_Bcast with root 1 on rank 3", []int{3}},
		"receives from one in the collective": {
			func(r *model.Rank, _ []*model.Rank) { receive(r, 1) },
			"rank 3 in MPI_Recv for rank 1, rank 1 in MPI_Allreduce #812 for rank 3", []int{1, 3},
		},
		"all there": {func(r *model.Rank, _ []*model.Rank) {
			enter(r, allreduce, trace.None)
		}, "ranks 0-3 have waited 94 s in MPI_Allreduce #812, and no", nil},
		"different lines of Python": {func(r *model.Rank, others []*model.Rank) {
			for _, other := range others {
				other.Unfinished = nil
				inPython(other, "all_reduce", 20)
			}
			inPython(r, "barrier", 31)
		}, "all_reduce at step (train.py:20) on ranks 0-2, but barrier at step (train.py:31) on rank 3", []int{3}},
		"only just late": {func(r *model.Rank, _ []*model.Rank) {
			receive(r, 1)
			r.Unfinished[0].NS = second
		}, "", nil},
	} {
		ranks := world(4)
		for _, rank := range ranks[:3] {
			enter(rank, allreduce, trace.None)
		}
		c.last(ranks[3], ranks[:3:3])
		if f := hangOf(ranks); !strings.Contains(f.Summary, c.summary) || (f.ID == "") != (c.summary == "") ||
			!slices.Equal(f.Ranks, c.ranks) {
			t.Errorf("%s: got %+v", name, f)
		}
	}
}

func TestReceivesLeadToTheirEndsOrToACycle(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		size := rapid.IntRange(2, 9).Draw(t, "size")
		ranks := world(size)
		sources := rapid.SliceOfN(rapid.IntRange(trace.None, size-1), size, size).Draw(t, "sources")
		var ends []int
		for number, source := range sources {
			if source != trace.None {
				receive(ranks[number], source)
			} else if slices.Contains(sources, number) {
				ends = append(ends, number)
			}
		}
		f := hangOf(ranks)
		if len(ends) > 0 || slices.Max(sources) == trace.None {
			if !slices.Equal(f.Ranks, ends) {
				t.Fatalf("got %+v, want %v", f, ends)
			}
			return
		}
		var awaited []int
		for _, number := range f.Ranks {
			awaited = append(awaited, sources[number])
		}
		slices.Sort(awaited)
		if len(awaited) == 0 || !slices.Equal(awaited, f.Ranks) {
			t.Fatalf("no cycle: %+v", f)
		}
	})
}

func TestOriginsOfUnfinishedCalls(t *testing.T) {
	const nobody = trace.None
	die := func(rank *model.Rank, agoNS int64) {
		rank.Exit = &model.Exit{Signal: "SIGSEGV"}
		rank.LastSeenNS -= agoNS
	}
	for name, c := range map[string]struct {
		arrange func(r []*model.Rank)
		want    []int
	}{
		"a chain to a dead rank": {func(r []*model.Rank) {
			receive(r[0], 1)
			receive(r[1], 2)
			die(r[2], second)
			enter(r[3], allreduce, nobody)
		}, []int{2, 2, nobody, 2}},
		"a death inside the call, and one that follows": {func(r []*model.Rank) {
			for _, rank := range r {
				enter(rank, allreduce, nobody)
			}
			die(r[0], second)
			die(r[3], 2*second)
		}, []int{3, 3, 3, nobody}},
		"a cycle": {func(r []*model.Rank) {
			receive(r[0], 1)
			receive(r[1], 0)
			receive(r[2], 3)
		}, []int{1, 0, 3, nobody}},
		"nobody missing": {func(r []*model.Rank) {
			for _, rank := range r {
				enter(rank, allreduce, nobody)
			}
		}, []int{nobody, nobody, nobody, nobody}},
	} {
		ranks := world(4)
		c.arrange(ranks)
		if got := Look(ranks).Origins(); !slices.Equal(got, c.want) {
			t.Errorf("%s: got %v, want %v", name, got, c.want)
		}
	}
}

func TestOnlyANeighbourThatStaysAwayIsBlamed(t *testing.T) {
	ranks := world(4)
	for _, number := range []int{0, 1} {
		enter(ranks[number], allreduce, trace.None)
	}
	ranks[0].Unfinished = nil
	ranks[1].Unfinished[0].Awaits = []trace.RequestEvent{
		{Kind: trace.Received, Comm: 1, Sequence: 811, Peer: 0, Tag: trace.None},
		{Kind: trace.Received, Comm: 1, Sequence: 811, Peer: 2, Tag: trace.None},
	}
	if got := hangOf(ranks); !slices.Equal(got.Ranks, []int{2}) {
		t.Errorf("got %+v", got)
	}
}

func TestAParkedHelperMakesNoCycle(t *testing.T) {
	ranks := world(2)
	enter(ranks[0], allreduce, trace.None)
	receive(ranks[1], 0)
	ranks[1].Unfinished[0].OfHelper = true
	if got := hangOf(ranks); !slices.Equal(got.Ranks, []int{1}) {
		t.Errorf("got %+v", got)
	}
}

func TestLongCollectiveWriteHangsOnlyWithoutARank(t *testing.T) {
	const write, closing = bcast + 1, bcast + 2
	for name, c := range map[string]struct {
		last   []trace.NameID
		isHang bool
	}{
		"all write":  {[]trace.NameID{write}, false},
		"one is out": {nil, true},
		"one closes": {[]trace.NameID{closing}, true},
	} {
		ranks := world(3)
		for number, call := range append([]trace.NameID{write, write}, c.last...) {
			ranks[number].Totals[write] = &model.Total{Name: "MPI_File_write_all", Class: trace.ClassIO}
			ranks[number].Totals[closing] = &model.Total{Name: "MPI_File_close", Class: trace.ClassIO}
			enter(ranks[number], call, trace.None)
		}
		if got := hangOf(ranks); slices.Equal(got.Ranks, []int{2}) != c.isHang || (got.ID != "") != c.isHang {
			t.Errorf("%s: got %+v", name, got)
		}
	}
}
