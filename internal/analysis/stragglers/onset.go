package stragglers

import (
	"slices"

	"github.com/rankprof/rankprof/internal/base/scalar"
	"github.com/rankprof/rankprof/internal/trace"
)

// A rank that falls behind late in a long run hardly shows in the totals, and would go on costing that much if the run
// were longer. So the run is cut into periods, and a rank's lag in each is how much less it communicates than a
// typical rank. The onset is the period from which on the lag most exceeds a steady share. The ranks must go on making
// calls from then on, or it is a last piece of work that one rank does alone.

const (
	periodCount = 64
	// steadyLag is the share of each period by which a rank must lag. It is above the rule's, since few periods count.
	steadyLag = 0.15
	// leastLoss is the share of the whole run that the lag must come to.
	leastLoss = 0.02
	// leastSlowdownNS is four of the steps in which a recorder writes the totals.
	leastSlowdownNS = 1e9
)

// An onset is where a rank began to lag for good.
type onset struct {
	period int
	// score is its lag beyond the steady share, or 0 if there is no onset.
	score int64
}

// typicalCommunication has the median rank's time in each period, from at most a thousand ranks.
func (t *Times) typicalCommunication() (typical [periodCount]int64) {
	stride := len(t.Ranks)/1000 + 1
	for period := range typical {
		var times []int64
		for position := 0; position < len(t.Ranks); position += stride {
			if rank := &t.Ranks[position]; len(rank.History) > 0 {
				times = append(times, rank.History.Between(rank.Covered.Part(period, periodCount)).CommunicationNS)
			}
		}
		typical[period] = scalar.HighMedian(times)
	}
	return typical
}

func (r *RankTime) onset(typical *[periodCount]int64) (best onset) {
	// Two checkpoints tell only of the whole run.
	if len(r.History) <= 2 {
		return best
	}
	var lagNS, bestLagNS int64
	var steady int
	for period := periodCount - 1; period >= 0; period-- {
		part := r.Covered.Part(period, periodCount)
		done := r.History.Between(part)
		lagNS += typical[period] - done.CommunicationNS
		if float64(typical[period]-done.CommunicationNS) >= steadyLag/2*float64(part.DurationNS()) {
			steady++
		}
		rest := trace.Interval{StartNS: part.StartNS, EndNS: r.Covered.EndNS}
		score := lagNS - int64(steadyLag*float64(rest.DurationNS()))
		if score > best.score && 4*steady >= 3*(periodCount-period) && rest.DurationNS() >= leastSlowdownNS/2 {
			best = onset{period, score}
			bestLagNS = lagNS
		}
	}
	isNew := 2*lagNS < 3*bestLagNS && best.period > 0
	if !isNew || float64(bestLagNS) < leastLoss*float64(r.Covered.DurationNS()) || !r.keepsCalling(r.since(best.period)) {
		return onset{}
	}
	return best
}

func (r *RankTime) since(period int) trace.Interval {
	return trace.Interval{StartNS: r.Covered.Part(period, periodCount).StartNS, EndNS: r.Covered.EndNS}
}

// keepsCalling reports whether the rank finishes calls in the middle of an interval, and not only at its ends.
func (r *RankTime) keepsCalling(during trace.Interval) bool {
	return r.History.Between(during.Part(2, 5)).Calls > 0 && r.History.Between(during.Part(3, 5)).Calls > 0
}

// sinceOnset returns the times from the clearest onset on, by the totals. It is nil if no rank has one.
func (t *Times) sinceOnset() *Times {
	typical := t.typicalCommunication()
	var best onset
	for position := range t.Ranks {
		if own := t.Ranks[position].onset(&typical); own.score > best.score {
			best = own
		}
	}
	if best.score == 0 {
		return nil
	}
	late := &Times{Basis: t.Basis, Ranks: slices.Clone(t.Ranks), NoiseNS: max(t.NoiseNS, leastSlowdownNS/4)}
	for position := range late.Ranks {
		rank := &late.Ranks[position]
		rank.Covered = rank.since(best.period)
		rank.WorkNS = rank.Covered.DurationNS()
		if len(rank.History) > 0 {
			rank.WorkNS -= rank.History.Between(rank.Covered).CommunicationNS
		}
	}
	late.groupBy(roles(t))
	return late
}
