package gpu

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/rankprof/rankprof/internal/base/scalar"
	"github.com/rankprof/rankprof/internal/base/words"
	"github.com/rankprof/rankprof/internal/finding"
	"github.com/rankprof/rankprof/internal/report"
	"github.com/rankprof/rankprof/internal/trace/kernelname"
)

// A straggler delays each peer by this share of the recording more than it waits itself, and by this time.
const (
	stragglerShare = 0.05
	stragglerNS    = 1e6
)

// Straggler names the ranks that the others wait for in a profiler's collectives. Where lateness is spread over many,
// it names none.
func (r *Result) Straggler() []finding.Finding {
	delay := func(rank Rank) int64 {
		w := r.Waiting.Ranks[rank.Number]
		return w.CausedNS/int64(max(1, w.Peers)) - w.WaitNS
	}
	late := slices.DeleteFunc(slices.Clone(r.Ranks), func(rank Rank) bool {
		return delay(rank) < stragglerNS || float64(delay(rank)) < stragglerShare*float64(rank.windowOfInterest()) ||
			rank.hasCounters()
	})
	if len(late) == 0 {
		return nil
	}
	slices.SortStableFunc(late, func(a, b Rank) int { return cmp.Compare(delay(b), delay(a)) })
	worst := late[0]
	w := r.Waiting.Ranks[late[0].Number]
	f := finding.Finding{
		ID: finding.Straggler, Severity: finding.Warning,
		Summary: fmt.Sprintf("rank %d arrives last at %s of %s and costs the others %s",
			worst.Number, words.Percent(w.Last, w.Matched), words.Count(w.Matched, "collective"), words.Duration(w.CausedNS)),
		Fix: fmt.Sprintf("%s At its peers' pace the recorded part would end up to %s sooner.",
			r.whereToLook(worst, delay(worst)), words.Duration(delay(worst))),
	}
	for i, rank := range late {
		w := r.Waiting.Ranks[rank.Number]
		f.Ranks = append(f.Ranks, rank.Number)
		if i < 20 {
			f.Evidence = append(f.Evidence, fmt.Sprintf("rank %d waits %s itself, and each of %s waits %s for it",
				rank.Number, words.Duration(w.WaitNS), words.Count(w.Peers, "recorded peer"),
				words.Duration(w.CausedNS/int64(w.Peers))))
		}
	}
	return []finding.Finding{f}
}

func (r Rank) windowOfInterest() int64 {
	if r.GPU != nil && r.GPU.SpanNS != nil {
		return *r.GPU.SpanNS / int64(*r.GPU.Devices)
	}
	return r.WindowNS
}

// excess finds the name under which a rank has the most time beyond the median of its peers.
func (r *Result) excess(rank Rank, timesOf func(Rank) map[string]int64) (name string, extraNS int64) {
	own := timesOf(rank)
	peers := map[string][]int64{}
	for _, peer := range r.Ranks {
		if peer.Number != rank.Number && r.Waiting.Ranks[peer.Number].Matched > 0 {
			times := timesOf(peer)
			for name := range own {
				peers[name] = append(peers[name], times[name])
			}
		}
	}
	for candidate, times := range peers {
		slices.Sort(times)
		if extra := own[candidate] - times[len(times)/2]; extra > extraNS || extra == extraNS && candidate < name {
			name = candidate
			extraNS = extra
		}
	}
	return name, extraNS
}

func (r *Result) whereToLook(rank Rank, delayNS int64) string {
	kernel, kernelNS := r.excess(rank, func(r Rank) map[string]int64 {
		times := map[string]int64{}
		for _, k := range r.Kernels {
			if kernelname.Kind(k.Name) != report.CommunicationKernel {
				times[k.Name] = scalar.OrZero(k.TotalNS)
			}
		}
		return times
	})
	part, partNS := r.excess(rank, func(r Rank) map[string]int64 {
		g := scalar.OrZero(r.GPU)
		return map[string]int64{
			"computes": scalar.OrZero(g.ComputeNS), "copies": scalar.OrZero(g.ExposedCopyNS), "idles": scalar.OrZero(g.IdleNS),
		}
	})
	switch {
	case kernelNS >= delayNS/2:
		return fmt.Sprintf("It spends %s more than its peers in %s: give it less of that work, or suspect its GPU.",
			words.Duration(kernelNS), kernelname.Short(kernel))
	case partNS >= delayNS/2 && part == "idles":
		return fmt.Sprintf("Its GPU idles %s longer than its peers': look at its host (data loading, I/O, CPU binding).",
			words.Duration(partNS))
	case partNS >= delayNS/2:
		return fmt.Sprintf("Its GPU %s %s longer than its peers': give it less work, or suspect that GPU's clock and power.",
			part, words.Duration(partNS))
	}
	return "Compare it with a peer (--ranks); if the slow rank changes with the placement, suspect its node."
}
