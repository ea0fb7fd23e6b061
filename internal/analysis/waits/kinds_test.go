package waits

import (
	"slices"
	"testing"

	"pgregory.net/rapid"

	"github.com/rankprof/rankprof/internal/model"
	"github.com/rankprof/rankprof/internal/trace"
)

const rare = poll + 1

// arrive lets each rank make one call of a kind, which ends when those that it needs have come.
// It returns how long each waited.
func (j *job) arrive(t *rapid.T, total model.Total, needs func(rank, other int) bool, withParts bool) (waits []int64) {
	size := len(j.ranks)
	starts := rapid.SliceOfNDistinct(rapid.Int64Range(1, 99), size, size, rapid.ID).Draw(t, "starts")
	for rank := range j.ranks {
		j.ranks[rank].Totals[rare] = new(total)
		untilMS := starts[rank]
		var parts []trace.RequestEvent
		for other := range j.ranks {
			if other == rank || !needs(rank, other) {
				continue
			}
			untilMS = max(untilMS, starts[other])
			if withParts {
				parts = append(parts, trace.RequestEvent{
					Kind: trace.Received, Comm: trace.CommIndex(1 + rank), Peer: int32(other), Tag: trace.None,
				})
			}
		}
		during := trace.Interval{StartNS: starts[rank] * 1e6, EndNS: untilMS*1e6 + 5000}
		j.call(rank, 1, trace.Record{Interval: during, Name: rare, Peer: trace.None}, parts...)
		waits = append(waits, (untilMS-starts[rank])*1e6)
	}
	return waits
}

func worldOf(t *rapid.T) *job {
	j := newJob(rapid.IntRange(2, 7).Draw(t, "size"))
	var members []int
	for number, rank := range j.ranks {
		rank.World = &model.World{Rank: number, Size: len(j.ranks)}
		members = append(members, number)
	}
	j.join(1, members)
	return j
}

func (j *job) expectWaits(t *rapid.T, want []int64) {
	if waited, caused := waitsOf(j.match()); !slices.Equal(waited, want) || sum(caused) != sum(want) {
		t.Fatalf("waited %v and caused %v, want waits of %v", waited, caused, want)
	}
}

func TestAnyCallOfAllMembersWaitsOnlyIfItLasts(t *testing.T) {
	classes := []trace.Class{
		trace.ClassInit, trace.ClassFinalize, trace.ClassCommunicator, trace.ClassOneSided, trace.ClassIO,
	}
	rapid.Check(t, func(t *rapid.T) {
		j := worldOf(t)
		total := model.Total{Name: "MPI_Any", Class: rapid.SampledFrom(classes).Draw(t, "class")}
		stays := rapid.SliceOfN(rapid.Bool(), len(j.ranks), len(j.ranks)).Draw(t, "stays")
		j.expectWaits(t, j.arrive(t, total, func(rank, _ int) bool { return stays[rank] }, false))
	})
}

func TestARankWaitsForItsNeighboursOnly(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		j := worldOf(t)
		links := rapid.Uint64().Draw(t, "links")
		total := model.Total{Name: "MPI_Neighbor_alltoall", Class: trace.ClassNonBlocking, Role: trace.RoleMeetNeighbours}
		j.expectWaits(t, j.arrive(t, total, func(rank, other int) bool { return links>>(8*rank+other)&1 == 1 }, true))
	})
}

func TestEachGroupOfAnIntercommunicatorWaitsForTheOther(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		j := worldOf(t)
		first := rapid.IntRange(1, len(j.ranks)-1).Draw(t, "first group")
		for number, rank := range j.ranks {
			rank.Comms[trace.CommIndex(1+number)] = trace.Comm{ID: 1, Size: len(j.ranks), Rank: number, FirstGroup: first}
		}
		total := model.Total{Name: "MPI_Allreduce", Class: trace.ClassSynchronising}
		j.expectWaits(t, j.arrive(t, total, func(rank, other int) bool { return (rank < first) != (other < first) }, false))
	})
}

func TestAHelperIsWaitedForAndDoesNotWait(t *testing.T) {
	j := newJob(3)
	j.join(1, []int{0, 1, 2})
	for rank, c := range []struct {
		startNS int64
		track   trace.TrackID
	}{{1e6, 0}, {2e6, 1}, {9e6, 1}} {
		j.ranks[rank].Threads = []model.Thread{{Dealings: model.Dealings{StartedMPI: true}}, {Track: 1}}
		j.call(rank, 1, trace.Record{
			Interval: trace.Interval{StartNS: c.startNS, EndNS: 10e6}, Name: barrier, Track: c.track, Peer: trace.None,
		})
	}
	waited, caused := waitsOf(j.match())
	if !slices.Equal(waited, []int64{8e6, 0, 0}) || !slices.Equal(caused, []int64{0, 0, 8e6}) {
		t.Errorf("waited %v and caused %v", waited, caused)
	}
}
