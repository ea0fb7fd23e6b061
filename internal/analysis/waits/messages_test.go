package waits

import (
	"reflect"
	"slices"
	"testing"

	"pgregory.net/rapid"

	"github.com/rankprof/rankprof/internal/trace"
)

const ms = int64(1e6)

// A play acts out a job on one communicator, with a clock for each rank.
type play struct {
	*job
	now []int64
}

func newPlay(size int) *play {
	p := &play{job: newJob(size), now: make([]int64, size)}
	var all []int
	for number := range p.ranks {
		all = append(all, number)
	}
	p.join(1, all)
	return p
}

// do makes a call that lasts until endNS, or at least a nanosecond.
func (p *play) do(rank int, e trace.Record, endNS int64, parts ...trace.RequestEvent) {
	e.StartNS = p.now[rank]
	e.EndNS = max(e.StartNS+1, endNS)
	if e.Name != barrier {
		e.Sequence = trace.None
	}
	p.call(rank, 1, e, parts...)
	p.now[rank] = e.EndNS
	p.ranks[rank].WorkNS = p.now[rank]
}

func (p *play) post(rank int, kind trace.RequestKind, peer, tag int) trace.RequestEvent {
	p.now[rank]++
	return trace.RequestEvent{
		Kind: kind, Comm: trace.CommIndex(1 + rank), Peer: int32(peer), Tag: int32(tag), Bytes: 8, PostedNS: p.now[rank],
		Order: uint64(p.now[rank]),
	}
}

func (p *play) send(from, to, tag int) (sentNS int64) {
	part := p.post(from, trace.Sent, to, tag)
	p.do(from, trace.Record{Name: send}, 0, part)
	return part.PostedNS
}

func (p *play) pass(from, to int) {
	p.do(to, trace.Record{Name: receive}, p.send(from, to, 0), p.post(to, trace.Received, from, 0))
}

func (p *play) barrier(sequence int) {
	endNS := slices.Max(p.now) + 1
	for rank := range p.ranks {
		p.do(rank, trace.Record{Name: barrier, Sequence: int64(sequence), Bytes: trace.None}, endNS)
	}
}

func inMilliseconds(times []int64) (rounded []int64) {
	for _, ns := range times {
		rounded = append(rounded, (ns+ms/2)/ms)
	}
	return rounded
}

func TestReceivesCompletedInAnyOrderFindTheirSends(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		size := rapid.IntRange(2, 5).Draw(t, "size")
		p := newPlay(size)
		want := make([]int64, size)
		bytes := int64(0)
		type pending struct {
			part   trace.RequestEvent
			sentNS int64
		}
		open := make([][]pending, size)
		complete := func(rank, i int) {
			r := open[rank][i]
			want[rank] += max(0, r.sentNS-p.now[rank])
			open[rank] = slices.Delete(open[rank], i, i+1)
			p.do(rank, trace.Record{Name: receive}, r.sentNS, r.part)
		}
		for range rapid.IntRange(1, 80).Draw(t, "moves") {
			rank := rapid.IntRange(0, size-1).Draw(t, "rank")
			p.now[rank] += rapid.Int64Range(0, 50).Draw(t, "work") * ms
			if len(open[rank]) > 0 && rapid.Bool().Draw(t, "completes") {
				complete(rank, rapid.IntRange(0, len(open[rank])-1).Draw(t, "which"))
				continue
			}
			to := (rank + rapid.IntRange(1, size-1).Draw(t, "distance")) % size
			tag := rapid.IntRange(0, 1).Draw(t, "tag")
			open[to] = append(open[to], pending{p.post(to, trace.Received, rank, tag), p.send(rank, to, tag)})
			bytes += 8
		}
		for rank := range size {
			for len(open[rank]) > 0 {
				complete(rank, 0)
			}
		}
		result := p.match()
		if waited, caused := waitsOf(result); !slices.Equal(waited, want) || sum(caused) != sum(want) {
			t.Fatalf("got %v and %v, want %v", waited, caused, want)
		}
		for _, flow := range result.Traffic.Pairs {
			bytes -= flow.Bytes
		}
		if bytes != 0 || !result.Traffic.Complete {
			t.Fatalf("the traffic is off by %d bytes: %+v", bytes, result.Traffic)
		}
	})
}

func TestWaitingIsFollowedToItsRoot(t *testing.T) {
	for name, c := range map[string]struct {
		step   func(p *play)
		caused []int64 // in one step
	}{
		"0 waits for 1, which waits for 2": {func(p *play) {
			p.now[2] += 100 * ms
			p.pass(2, 1)
			p.pass(1, 0)
		}, []int64{0, 0, 300, 0}},
		"1 has long stopped waiting when 0 begins to": {func(p *play) {
			p.now[2] += 100 * ms
			p.pass(2, 1)
			p.now[0], p.now[1], p.now[2], p.now[3] = p.now[0]+200*ms, p.now[1]+200*ms, p.now[2]+200*ms, p.now[3]+300*ms
			p.pass(1, 0)
		}, []int64{0, 0, 200, 0}},
		"1 adds a delay of its own": {func(p *play) {
			p.now[2] += 100 * ms
			p.pass(2, 1)
			p.now[1], p.now[2], p.now[3] = p.now[1]+30*ms, p.now[2]+30*ms, p.now[3]+130*ms
			p.pass(1, 0)
		}, []int64{0, 30, 200, 0}},
	} {
		const steps = 10
		p := newPlay(4)
		for step := range steps {
			c.step(p)
			p.barrier(step)
		}
		result := p.match()
		_, caused := waitsOf(result)
		for i := range caused {
			caused[i] /= steps
		}
		chain := result.Ranks[2].Chain
		if !slices.Equal(inMilliseconds(caused), c.caused) || len(chain) < 3 ||
			!slices.Equal(chain[len(chain)-2:], []int{1, 2}) {
			t.Errorf("%s: got %v, along %v", name, inMilliseconds(caused), chain)
		}
	}
}

func TestCriticalPathChangesRanksWhereOneWaits(t *testing.T) {
	p := newPlay(3)
	p.now[2] += 100 * ms
	p.pass(2, 1)
	p.now[1] += 30 * ms
	p.pass(1, 0)
	p.now[0] += 5 * ms
	p.do(0, trace.Record{Name: poll}, 0)
	var got [][]int64
	for _, s := range p.match().Path.Segments {
		got = append(got, inMilliseconds([]int64{int64(s.Rank) * ms, s.StartNS, s.EndNS}))
	}
	if want := [][]int64{{2, 0, 100}, {1, 100, 130}, {0, 130, 135}}; !reflect.DeepEqual(got, want) {
		t.Errorf("got %v", got)
	}
}

func TestLongPathKeepsExactShares(t *testing.T) {
	const passes = 3 * maxSegments
	p := newPlay(2)
	for i := range passes {
		p.now[i%2] += int64(1+2*(i%2)) * ms
		p.pass(i%2, 1-i%2)
	}
	path := p.match().Path
	got := inMilliseconds([]int64{path.Ranks[0].TotalNS, path.Ranks[1].TotalNS, path.Segments[len(path.Segments)-1].EndNS})
	if !slices.Equal(got, []int64{passes / 2 * 3, passes / 2, 2 * passes}) || len(path.Segments) > maxSegments {
		t.Errorf("got %v in %d segments", got, len(path.Segments))
	}
}

func TestPollingIsWaitingUnlessThereIsWorkBetween(t *testing.T) {
	for pauseNS, want := range map[int64]int64{1000: 10, ms: 0} {
		p := newPlay(2)
		p.now[1] += 10 * ms
		part := p.post(0, trace.Received, 1, 0)
		sentNS := p.send(1, 0, 0)
		for ; p.now[0] < sentNS; p.now[0] += pauseNS {
			p.do(0, trace.Record{Name: poll}, p.now[0]+1000)
		}
		p.do(0, trace.Record{Name: poll}, 0, part)
		if waited, _ := waitsOf(p.match()); inMilliseconds(waited)[0] != want {
			t.Errorf("with pauses of %d ns: got %v", pauseNS, waited)
		}
	}
}

func TestMessagesAfterAGapAreNotGuessed(t *testing.T) {
	p := newPlay(2)
	for range 4 {
		p.now[1] += 10 * ms
		p.pass(1, 0)
	}
	var kept trace.List
	_ = p.lists[1].Scan(trace.Query{Kinds: trace.AllKinds, Window: trace.Always, Requests: true},
		func(e *trace.Record, requests []trace.RequestEvent) {
			switch e.StartNS / (10 * ms) {
			case 2:
			case 3:
				kept.Add(*e, slices.Insert(requests, 0, trace.RequestEvent{Kind: trace.Gap})...)
			default:
				kept.Add(*e, requests...)
			}
		})
	p.lists[1] = kept
	result := p.match()
	if got := result.Ranks[0]; got.Matched != 1 || got.Expected != 4 || inMilliseconds([]int64{got.WaitNS})[0] != 10 ||
		result.Traffic.Complete {
		t.Errorf("got %+v and %+v", got, result.Traffic)
	}
}
