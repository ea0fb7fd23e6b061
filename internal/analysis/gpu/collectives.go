package gpu

import (
	"cmp"
	"math"
	"slices"

	"github.com/rankprof/rankprof/internal/analysis/waits"
	"github.com/rankprof/rankprof/internal/base/scalar"
	"github.com/rankprof/rankprof/internal/report"
	"github.com/rankprof/rankprof/internal/summary"
	"github.com/rankprof/rankprof/internal/trace"
	"github.com/rankprof/rankprof/internal/trace/kernelname"
)

// collectives lists the communication kernels, and the collectives that run on the host.
func (t *timeline) collectives() (messages []trace.Message, parts []summary.CollectivePart) {
	positions := map[trace.Message]int{}
	offset := scalar.OrZero(t.UnixOffsetNS)
	add := func(record *trace.Timed, message trace.Message) {
		if _, isKnown := positions[message]; !isKnown {
			positions[message] = len(messages)
			messages = append(messages, message)
		}
		parts = append(parts, summary.CollectivePart{
			StartNS: record.StartNS + offset, EndNS: record.EndNS + offset, Message: positions[message],
		})
	}
	inherited := t.messagesAtLaunch()
	shortName := byName(t.Activity, kernelname.Short)
	for i := range t.work {
		if w := &t.work[i]; w.class == communication && t.hasRecord(int(w.record)) {
			k := &t.Kernels[w.record]
			if id := cmp.Or(k.Message, inherited[w.record]); id != 0 && t.Messages.Value(id).Operation != "" {
				add(&k.Timed, t.Messages.Value(id))
			} else {
				// RCCL runs all operations in one kernel, whose name may be that of any.
				add(&k.Timed, trace.Message{Operation: shortName(k.Name), Bytes: trace.None})
			}
		}
	}
	for _, i := range t.byStart {
		if s := &t.Spans[i]; s.Kind == trace.Collective && s.Message != 0 && t.hasSpan(i) {
			add(&s.Timed, t.Messages.Value(s.Message))
		}
	}
	slices.SortStableFunc(parts, func(a, b summary.CollectivePart) int { return cmp.Compare(a.StartNS, b.StartNS) })
	return messages, parts
}

// messagesAtLaunch gives each communication kernel the fullest message among the spans around its launch.
// If one span launched several, its size is none of theirs.
func (t *timeline) messagesAtLaunch() map[int32]trace.MessageID {
	around := t.sweep(func(s *trace.Span) bool { return s.Message != 0 && s.Kind != trace.Collective })
	detail := func(span int32) int {
		m := t.Messages.Value(t.Spans[span].Message)
		return min(len(m.Group), 1) + min(m.GroupSize, 1) + int(min(m.Bytes+1, 1))
	}
	launchedIn := map[int32][]int32{}
	for _, i := range t.launched {
		if w := &t.work[i]; w.class == communication && w.launch != trace.None {
			lane, ns := t.origin(w)
			around.advance(ns)
			best := int32(trace.None)
			for _, open := range around.open {
				if t.Spans[open].Track == lane && (best == trace.None || detail(open) >= detail(best)) {
					best = open
				}
			}
			launchedIn[best] = append(launchedIn[best], w.record)
		}
	}
	found := map[int32]trace.MessageID{}
	for span, records := range launchedIn {
		if span != trace.None && len(records) == 1 {
			found[records[0]] = t.Spans[span].Message
		}
	}
	return found
}

// busFactor turns bytes a second into the load on the busiest link, as rccl-tests does. It is 0 if unknown.
func busFactor(operation string, ranks int) float64 {
	n := float64(ranks)
	switch {
	case operation == "broadcast", operation == "reduce", operation == "send", operation == "recv":
		return 1
	case ranks < 2:
		return 0
	case operation == "allreduce":
		return 2 * (n - 1) / n
	case slices.Contains([]string{"allgather", "reducescatter", "alltoall", "gather", "scatter"}, operation):
		return (n - 1) / n
	}
	return 0
}

// kindOfMessage is what collectives are summed by: all but the group.
func kindOfMessage(m trace.Message) trace.Message {
	m.Group = ""
	return m
}

func (r *Result) mergeCollectives(ranks []Rank) []report.CollectiveReport {
	byKind := map[trace.Message]*report.CollectiveReport{}
	for _, rank := range ranks {
		for _, part := range rank.Collectives {
			kind := kindOfMessage(rank.Messages[part.Message])
			ns := part.EndNS - part.StartNS
			if byKind[kind] == nil {
				byKind[kind] = &report.CollectiveReport{
					Operation: kind.Operation, GroupSize: scalar.UnlessZero(kind.GroupSize), MinNS: math.MaxInt64,
				}
			}
			c := byKind[kind]
			c.Calls++
			c.TotalNS += ns
			c.MinNS = min(c.MinNS, ns)
		}
	}
	list := []report.CollectiveReport{}
	for kind, c := range byKind {
		if kind.Bytes != trace.None {
			c.Bytes = &kind.Bytes
		}
		if load := busFactor(kind.Operation, kind.GroupSize) * float64(kind.Bytes); load > 0 && c.MinNS > 0 {
			c.BusGBps = new(load * float64(c.Calls) / float64(c.TotalNS))
			c.BestBusGBps = new(load / float64(c.MinNS))
		}
		r.addWaiting(c, waits.NameOf(kind), ranks)
		list = append(list, *c)
	}
	slices.SortFunc(list, func(a, b report.CollectiveReport) int {
		return cmp.Or(cmp.Compare(b.TotalNS, a.TotalNS), cmp.Compare(a.Operation, b.Operation),
			cmp.Compare(scalar.OrZero(a.Bytes), scalar.OrZero(b.Bytes)),
			cmp.Compare(scalar.OrZero(a.GroupSize), scalar.OrZero(b.GroupSize)))
	})
	return list
}

// addWaiting sums the waiting of the chosen ranks. The one that came last may be any.
func (r *Result) addWaiting(c *report.CollectiveReport, name string, chosen []Rank) {
	c.Matched = r.Waiting.Instances[name]
	if c.Matched == 0 {
		return
	}
	c.WaitNS = new(int64)
	for _, rank := range chosen {
		*c.WaitNS += rank.waiting.Call(name).WaitNS
	}
	for _, rank := range r.Ranks {
		if last := rank.waiting.Call(name).Last; last > c.LastCount {
			c.LastRank = &rank.Number
			c.LastCount = last
		}
	}
}
