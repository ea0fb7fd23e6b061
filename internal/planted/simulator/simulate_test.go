package simulator

import (
	"math"
	"slices"
	"strings"
	"testing"

	"github.com/rankprof/rankprof/internal/trace"
)

const ms = 1_000_000

func programOf(ranks ...[]Op) *Program {
	p := &Program{
		Ranks: ranks, Comms: [][]int{nil},
		Machine: Machine{RanksPerHost: len(ranks), CoresPerRank: 1, StartNS: make([]int64, len(ranks)), Clocks: []Clock{{}}},
	}
	for rank := range ranks {
		p.Comms[0] = append(p.Comms[0], rank)
	}
	return p
}

func work(millis int64) Op { return Op{Kind: Compute, Function: "work", NS: millis * ms} }

func TestRanksEndWhenMPISays(t *testing.T) {
	const large = 1 << 20
	for name, c := range map[string]struct {
		ranks  [][]Op
		tasks  []Op
		trees  bool
		endsMS []int64
	}{
		"a small send does not wait": {
			ranks: [][]Op{{{Kind: Send, Peer: 1}}, {work(5), {Kind: Recv}}}, endsMS: []int64{0, 5},
		},
		"a large send waits": {
			ranks: [][]Op{{{Kind: Send, Peer: 1, Bytes: large}}, {work(5), {Kind: Recv}}}, endsMS: []int64{5, 5},
		},
		"messages match by tag": {
			ranks: [][]Op{
				{{Kind: Send, Peer: 1, Tag: 1}, work(4), {Kind: Send, Peer: 1, Tag: 2}},
				{{Kind: Recv, Tag: 2}, work(3), {Kind: Recv, Tag: 1}},
			},
			endsMS: []int64{4, 7},
		},
		"work hides a request": {
			ranks:  [][]Op{{{Kind: Irecv, Peer: 1}, work(3), {Kind: Waitall}}, {work(5), {Kind: Send}, work(1)}},
			endsMS: []int64{5, 6},
		},
		"a barrier waits for the last": {
			ranks: [][]Op{{{Kind: Barrier}}, {work(2), {Kind: Barrier}}, {work(7), {Kind: Barrier}}}, endsMS: []int64{7, 7, 7},
		},
		"a broadcast waits for its root alone": {
			ranks: [][]Op{{work(2), {Kind: Bcast}}, {{Kind: Bcast}}, {work(7), {Kind: Bcast}}}, endsMS: []int64{2, 2, 7},
		},
		"in a tree it also waits for its parent": {
			ranks: [][]Op{{{Kind: Bcast}}, {{Kind: Bcast}}, {work(7), {Kind: Bcast}}, {{Kind: Bcast}}}, trees: true,
			endsMS: []int64{0, 0, 7, 7},
		},
		"only the root of a reduction waits": {
			ranks: [][]Op{{{Kind: Reduce}}, {{Kind: Reduce}}, {work(7), {Kind: Reduce}}}, endsMS: []int64{7, 0, 7},
		},
		"the worker that is free gets the task": {
			ranks: [][]Op{{{Kind: Deal, TaskCount: 4}}, {{Kind: Ask}}, {{Kind: Ask}}},
			tasks: []Op{work(9), work(2), work(2), work(2)}, endsMS: []int64{9, 9, 6},
		},
		"a parked thread delays only the join": {
			ranks: [][]Op{{work(5), {Kind: Send, Peer: 1}}, {{Kind: Listen}, work(3), {Kind: Join}}}, endsMS: []int64{5, 5},
		},
	} {
		program := programOf(c.ranks...)
		program.Tasks = c.tasks
		program.Network.Trees = c.trees
		outcome, err := Simulate(program)
		if err != nil {
			t.Fatalf("%s: %v", name, err)
		}
		if !slices.EqualFunc(outcome.LifeNS, c.endsMS, func(ns, millis int64) bool { return ns/ms == millis }) {
			t.Errorf("%s: the ranks end at %v ns, not at %v ms", name, outcome.LifeNS, c.endsMS)
		}
	}
}

func TestLargeSendsThatCrossHang(t *testing.T) {
	exchange := func(peer int) []Op { return []Op{{Kind: Send, Peer: peer, Bytes: 1 << 20}, {Kind: Recv, Peer: peer}} }
	if _, err := Simulate(programOf(exchange(1), exchange(0))); err == nil || !strings.Contains(err.Error(), "hangs") {
		t.Errorf("got %v", err)
	}
}

func TestSamplesTellWhatARankDid(t *testing.T) {
	program := programOf([]Op{work(20_000), {Kind: Sleep, Function: "nap", NS: 30_000 * ms}})
	program.Taken = map[int]float64{0: 0.5}
	outcome, err := Simulate(program)
	if err != nil {
		t.Fatal(err)
	}
	stacks := outcome.Recording().Ranks[0].Stacks
	seconds := map[[2]bool]float64{}
	err = stacks.Samples(func(s *trace.Sample) {
		seconds[[2]bool{s.Blocked, s.Queued}] += float64(s.Count*stacks.PeriodNS) / 1e9
	})
	for state, want := range map[[2]bool]float64{{false, false}: 20, {false, true}: 20, {true, false}: 30} {
		if err != nil || math.Abs(seconds[state]-want) > 2 {
			t.Errorf("blocked and queued %v: %.1f s, not %.0f s (%v)", state, seconds[state], want, err)
		}
	}
}
