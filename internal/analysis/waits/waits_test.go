package waits

import (
	"fmt"
	"slices"
	"testing"

	"pgregory.net/rapid"

	"github.com/rankprof/rankprof/internal/analysis/clocks"
	"github.com/rankprof/rankprof/internal/model"
	"github.com/rankprof/rankprof/internal/trace"
)

const (
	barrier trace.NameID = iota
	bcast
	send
	receive
	poll
)

type job struct {
	ranks []*model.Rank
	lists []trace.List
}

func newJob(size int) *job {
	j := &job{lists: make([]trace.List, size)}
	for number := range size {
		j.ranks = append(j.ranks, &model.Rank{
			Identity: model.Identity{Rank: number},
			Times: model.Times{Totals: map[trace.NameID]*model.Total{
				barrier: {Name: "MPI_Barrier", Class: trace.ClassSynchronising},
				bcast:   {Name: "MPI_Bcast", Class: trace.ClassCollective},
				send:    {Name: "MPI_Isend", Class: trace.ClassPointToPoint},
				receive: {Name: "MPI_Wait", Class: trace.ClassCompletion},
				poll:    {Name: "MPI_Test", Class: trace.ClassCompletion, Role: trace.RolePoll},
			}},
			Comms: map[trace.CommIndex]trace.Comm{},
			Trace: &j.lists[number],
		})
	}
	return j
}

// join gives a communicator a different index on each member.
func (j *job) join(id uint64, members []int) {
	for own, rank := range members {
		j.ranks[rank].Comms[trace.CommIndex(id)+trace.CommIndex(rank)] = trace.Comm{ID: id, Size: len(members), Rank: own}
	}
}

func (j *job) call(rank int, id uint64, event trace.Record, requests ...trace.RequestEvent) {
	event.Comm = trace.CommIndex(id) + trace.CommIndex(rank)
	j.ranks[rank].Totals[event.Name].Calls++
	j.ranks[rank].Totals[event.Name].NS += event.DurationNS()
	j.lists[rank].Add(event, requests...)
}

func (j *job) match() *Result { return Match(j.ranks, clocks.Align(j.ranks)) }

func waitsOf(result *Result) (waited, caused []int64) {
	for _, rank := range result.Ranks {
		waited = append(waited, rank.WaitNS)
		caused = append(caused, rank.CausedNS)
	}
	return waited, caused
}

// directBlame is each rank's blame before chains are followed.
func directBlame(result *Result) []int64 {
	blame := make([]int64, len(result.Ranks))
	for position, rank := range result.Ranks {
		for _, call := range rank.Calls {
			blame[position] += sum(call.CausedNS[:])
		}
	}
	return blame
}

func sum(values []int64) (total int64) {
	for _, value := range values {
		total += value
	}
	return total
}

func TestWaitsEqualThoseOfASimulatedJob(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		size := rapid.IntRange(2, 6).Draw(t, "size")
		j := newJob(size)
		comms := rapid.SliceOfN(rapid.SliceOfNDistinct(rapid.IntRange(0, size-1), 1, size, rapid.ID), 1, 4).Draw(t, "comms")
		for i, members := range comms {
			j.join(uint64(i+1), members)
		}
		now := make([]int64, size)
		sequences := make([]int64, len(comms))
		clockErrors := rapid.SliceOfN(rapid.Int64Range(-1e12, 1e12), size, size).Draw(t, "clock errors")
		for number, rank := range j.ranks {
			rank.Host = fmt.Sprint("n", number)
		}
		wantWaited := make([]int64, size)
		wantCaused := make([]int64, size)
		for range rapid.IntRange(1, 200).Draw(t, "calls") {
			i := rapid.IntRange(0, len(comms)-1).Draw(t, "comm")
			members := slices.Sorted(slices.Values(comms[i]))
			for _, rank := range members {
				now[rank] += 1000 * rapid.Int64Range(0, 1000).Draw(t, "work")
			}
			last := slices.MaxFunc(members, func(a, b int) int { return int(now[a] - now[b]) })
			arrival := now[last]
			end := now[last] + 7
			for _, rank := range members {
				j.call(rank, uint64(i+1), trace.Record{
					Interval: trace.Interval{
						StartNS: now[rank] + clockErrors[rank], EndNS: now[rank] + clockErrors[rank] + end - now[rank],
					}, Name: barrier, Sequence: sequences[i],
				})
				wantWaited[rank] = wantWaited[rank] + arrival - now[rank]
				wantCaused[last] = wantCaused[last] + arrival - now[rank]
				now[rank] = end
			}
			sequences[i]++
		}
		result := j.match()
		waited, caused := waitsOf(result)
		if direct := directBlame(result); !slices.Equal(waited, wantWaited) || !slices.Equal(direct, wantCaused) {
			t.Fatalf("got %v and %v, want %v and %v", waited, direct, wantWaited, wantCaused)
		}
		if sum(caused) != sum(waited) || slices.Min(caused) < 0 {
			t.Fatalf("%v was waited, and %v caused", waited, caused)
		}
	})
}

func TestCollectivesThatRanksMayLeaveEarly(t *testing.T) {
	const ms = 1e6
	for name, c := range map[string]struct {
		starts, ends, waited, caused []int64
		onOwnHosts                   bool
	}{
		"late root": {
			[]int64{50, 0, 10}, []int64{51, 52, 52}, []int64{0, 50, 40}, []int64{90, 0, 0}, false,
		},
		"late receiver delays nobody":  {[]int64{0, 1, 80}, []int64{2, 3, 81}, []int64{0, 0, 0}, []int64{0, 0, 0}, false},
		"late receiver holds the root": {[]int64{0, 1, 80}, []int64{81, 3, 81}, []int64{80, 0, 0}, []int64{0, 0, 80}, false},
		"late root, later receiver": {
			[]int64{50, 0, 90}, []int64{51, 52, 91}, []int64{0, 50, 0}, []int64{50, 0, 0}, false,
		},
		"within the clocks' error": {[]int64{30, 29, 0}, []int64{31, 31, 29}, []int64{0, 0, 29}, []int64{29, 0, 0}, true},
	} {
		j := newJob(3)
		j.join(1, []int{0, 1, 2})
		for rank := range 3 {
			if c.onOwnHosts {
				j.ranks[rank].Machine = string(rune('a' + rank))
			}
			j.call(rank, 1, trace.Record{
				Interval: trace.Interval{
					StartNS: c.starts[rank] * ms, EndNS: c.starts[rank]*ms + (c.ends[rank]-c.starts[rank])*ms,
				}, Name: bcast,
			})
			c.waited[rank] *= ms
			c.caused[rank] *= ms
		}
		if waited, caused := waitsOf(j.match()); !slices.Equal(waited, c.waited) || !slices.Equal(caused, c.caused) {
			t.Errorf("%s: got %v and %v", name, waited, caused)
		}
	}
}

func TestWhatCannotBeMatchedIsNotCounted(t *testing.T) {
	j := newJob(2)
	j.join(1, []int{0, 1})
	for sequence, other := range []trace.Record{{Name: barrier}, {Name: bcast}, {Name: barrier, Failed: true}} {
		other.Sequence = int64(sequence)
		other.EndNS = 10
		j.call(0, 1, trace.Record{Interval: trace.Interval{StartNS: 0, EndNS: 110}, Name: barrier, Sequence: int64(sequence)})
		j.call(1, 1, other)
	}
	j.call(0, 1, trace.Record{Interval: trace.Interval{StartNS: 0, EndNS: 110}, Name: barrier, Sequence: 3})
	j.call(0, 9, trace.Record{Interval: trace.Interval{StartNS: 0, EndNS: 110}, Name: barrier})
	if got := j.match().Ranks[0]; got.WaitNS != 100 || got.Matched != 1 || got.Expected != 5 {
		t.Errorf("got %+v", got)
	}
}
