package stragglers

import (
	"cmp"
	"fmt"
	"maps"
	"slices"

	"github.com/rankprof/rankprof/internal/analysis/waits"
	"github.com/rankprof/rankprof/internal/base/words"
	"github.com/rankprof/rankprof/internal/finding"
	"github.com/rankprof/rankprof/internal/model"
	"github.com/rankprof/rankprof/internal/trace"
)

func (v *verdict) finding() finding.Finding {
	worst := v.found[0]
	rank := v.Ranks[worst.position]
	f := finding.Finding{ID: finding.Straggler, Severity: finding.Warning, Evidence: v.evidence()}
	for _, s := range v.found {
		f.Ranks = append(f.Ranks, v.Ranks[s.position].Rank)
	}
	f.Fix = v.advice(worst)
	f.GainNS = new(worst.gainNS)
	switch gain := words.Duration(worst.gainNS); v.times.Basis {
	case Totals:
		f.ID = finding.LoadImbalance
		f.Summary = fmt.Sprintf("rank %d works %s longer than a typical peer, which spends that time in MPI", rank.Rank, gain)
	case GPU:
		var last int64
		for _, call := range worst.Waiting.Calls {
			last += call.Last
		}
		f.Summary = fmt.Sprintf("rank %d arrives last at %s of %s and costs the others %s", rank.Rank,
			words.Percent(last, worst.Waiting.Matched), words.Count(worst.Waiting.Matched, "collective"),
			words.Duration(worst.causedNS))
		f.Fix += fmt.Sprintf(" At its peers' pace the recorded part would end up to %s sooner.", gain)
	default:
		f.Summary = words.Ranks(f.Ranks) + " " + v.describeLateness()
		f.Fix += fmt.Sprintf(" At its peers' pace the job would end up to %s (%s) sooner.", gain,
			words.Percent(worst.gainNS, rank.WallNS))
	}
	if place := worst.excess.place(); place != "" {
		subject := "it"
		if len(v.found) > 1 {
			subject = fmt.Sprint("rank ", rank.Rank)
		}
		f.Summary += fmt.Sprintf("; %s spends %s more than its peers in %s", subject, words.Duration(worst.excess.ns), place)
	}
	return f
}

func (v *verdict) evidence() (lines []string) {
	add := func(format string, values ...any) { lines = append(lines, fmt.Sprintf(format, values...)) }
	for i, s := range finding.FirstFew(v.found) {
		rank := v.Ranks[s.position]
		if v.times.Basis == GPU {
			add("rank %d waits %s itself, and each of %s waits %s for it", rank.Rank, words.Duration(s.Waiting.WaitNS),
				words.Count(s.peers, "recorded peer"), words.Duration(s.eachPeerNS()))
		} else {
			add("%s works for %s between communication calls, a typical peer for %s, which waits %s", rank.OnHost(),
				words.Duration(s.WorkNS), words.Duration(s.peersWorkNS), words.Duration(s.peersWaitNS))
		}
		if i == 0 && len(s.Waiting.Chain) > 0 && s.spreadsAlongChains() {
			add("the delay spreads: %s", v.chainText(s.Waiting.Chain))
		} else if place := s.excess.place(); i > 0 && place != "" {
			add("rank %d spends %s more than its peers in %s", rank.Rank, words.Duration(s.excess.ns), place)
		}
	}
	first := v.Ranks[v.found[0].position]
	if v.times.Basis != GPU && v.found[0].Waiting == &unknownWaiting && v.sinceNS > 0 {
		add("these times are those of the last %s", words.Duration(v.found[0].Covered.DurationNS()))
	} else if v.sinceNS > 0 {
		add("rank %d keeps pace for the first %s", first.Rank, words.Duration(v.sinceNS))
	}
	if v.times.Basis == Stacks {
		add("these times are from stacks, sampled every %s",
			words.Duration(max(first.Stacks.PeriodNS, first.Stacks.MeanPeriodNS)))
	}
	return lines
}

// verb gives a verb in the number of the stragglers.
func (v *verdict) verb(plain string) string {
	if len(v.found) == 1 {
		return plain + "s"
	}
	return plain
}

// describeLateness says how the stragglers hold up the others, by the call in which they do it most.
func (v *verdict) describeLateness() string {
	worst := v.found[0]
	causedNS, byName := v.sumCalls()
	if worst.Waiting == &unknownWaiting {
		causedNS = worst.causedNS // nothing tells which of several is waited for
	}
	cost := fmt.Sprintf("and %s the others %s", v.verb("cost"), words.Duration(causedNS))
	name, reason := costliest(byName)
	// Its messages may reach a collective by way of others, who then often come later than it does.
	if call := byName[name]; reason == waits.LateArrival && 2*call.Last < call.Matched && worst.spreadsAlongChains() {
		others := maps.Clone(byName)
		delete(others, name)
		if other, why := costliest(others); why != waits.LateArrival && others[other].CausedNS[why] >= worst.gainNS/2 {
			name = other
			reason = why
		}
	}
	switch call := byName[name]; {
	case v.sinceNS > 0 && (worst.Waiting == &unknownWaiting || 2*v.sinceNS > worst.Covered.DurationNS()):
		return fmt.Sprintf("%s behind %s into the run, %s", v.verb("fall"), words.Duration(v.sinceNS), cost)
	case v.times.Basis == Stacks:
		return fmt.Sprintf("%s last at torch.distributed's collectives %s", v.verb("arrive"), cost)
	case v.isBeyondTheTimeline(byName, causedNS):
		return fmt.Sprintf("%s longer than the others, %s", v.verb("work"), cost)
	case reason == waits.LateSender:
		return fmt.Sprintf("%s late what others wait for in %s, %s", v.verb("send"), name, cost)
	case reason == waits.LateReceiver:
		return fmt.Sprintf("%s late what others send in %s, %s", v.verb("receive"), name, cost)
	case reason == waits.LateStart:
		return fmt.Sprintf("%s late the collectives that others wait for in %s, %s", v.verb("start"), name, cost)
	case len(v.found) == 1:
		return fmt.Sprintf("arrives last at %s of %s calls %s", words.Percent(call.Last, call.Matched), name, cost)
	default:
		return fmt.Sprintf("arrive last at %s %s", words.Count(call.Last, name+" call"), cost)
	}
}

// isBeyondTheTimeline reports whether the measured calls show far less of the delay than their share of the run.
func (v *verdict) isBeyondTheTimeline(byName map[string]waits.Call, causedNS int64) bool {
	var measuredNS, estimatedNS, waitNS float64
	for _, call := range byName {
		for _, ns := range call.CausedNS {
			measuredNS += float64(ns)
		}
	}
	for _, rank := range v.Waiting.Ranks {
		estimatedNS += float64(rank.EstimatedNS)
		waitNS += float64(rank.WaitNS)
	}
	directNS := float64(causedNS - v.found[0].Waiting.InheritedNS)
	return measuredNS == 0 || estimatedNS > 0 && measuredNS < directNS*(1-estimatedNS/waitNS)/4
}

func (v *verdict) sumCalls() (causedNS int64, byName map[string]waits.Call) {
	byName = map[string]waits.Call{}
	for _, s := range v.found {
		causedNS += s.causedNS
		for _, call := range s.Waiting.Calls {
			sum := byName[call.Name]
			sum.Matched = max(sum.Matched, call.Matched)
			sum.Last += call.Last
			for reason, ns := range call.CausedNS {
				sum.CausedNS[reason] += ns
			}
			byName[call.Name] = sum
		}
	}
	return causedNS, byName
}

func costliest(calls map[string]waits.Call) (name string, reason waits.Reason) {
	most := int64(-1)
	for _, candidate := range slices.Sorted(maps.Keys(calls)) {
		for r, ns := range calls[candidate].CausedNS {
			if ns > most {
				name = candidate
				reason = waits.Reason(r)
				most = ns
			}
		}
	}
	return name, reason
}

// spreadsAlongChains reports whether a notable part of what it costs reaches the others by way of third ranks.
func (s *straggler) spreadsAlongChains() bool { return s.Waiting.InheritedNS > s.Waiting.CausedNS/10 }

func (v *verdict) chainText(chain []int) string {
	const longest = 5
	number := func(i int) int { return v.Ranks[chain[i]].Rank }
	text := fmt.Sprintf("rank %d waits for rank %d", number(0), number(1))
	if len(chain) > longest {
		return text + fmt.Sprintf(", and so on through %s to rank %d", words.Count(len(chain)-3, "more rank"),
			number(len(chain)-1))
	}
	for i := 2; i < len(chain); i++ {
		text += fmt.Sprint(", which waits for rank ", number(i))
	}
	return text
}

// advice says what to do about a slow rank, by the most exact place that is known of its extra time.
func (v *verdict) advice(s *straggler) string {
	const orSuspect = "; if the slow rank changes with the placement, suspect its "
	rank := v.Ranks[s.position]
	halfNS := s.gainNS / 2
	switch e := s.excess; {
	case e.kernel != "":
		return fmt.Sprintf("Give rank %d less of that kernel's work%sGPU.", rank.Rank, orSuspect)
	case e.frame != nil && e.blocked:
		return fmt.Sprintf("Rank %d is off the CPU in %s: look there for I/O, sleeping or a lock.", rank.Rank,
			e.frame.Function)
	case e.frame != nil:
		return fmt.Sprintf("Give rank %d less of the work in %s%snode or core.", rank.Rank, e.frame.Function, orSuspect)
	}
	switch part, ns := v.largestExcess(s, gpuParts); {
	case ns >= halfNS && part == "idles":
		return fmt.Sprintf("Its GPU idles %s longer than its peers': look at its host (data loading, I/O, CPU binding).",
			words.Duration(ns))
	case ns >= halfNS:
		return fmt.Sprintf("Its GPU %s %s longer than its peers': give it less work, or suspect that GPU's clock and power.",
			part, words.Duration(ns))
	case v.times.Basis == GPU:
		return "Compare it with a peer (--ranks)" + orSuspect + "node."
	}
	var largest model.Total
	for _, total := range rank.TotalsByName() {
		isOwnWork := total.Class == trace.ClassIO || total.Class == trace.ClassHIP || total.Class == trace.ClassRCCL
		if isOwnWork && cmp.Or(cmp.Compare(total.NS, largest.NS), cmp.Compare(largest.Name, total.Name)) > 0 {
			largest = total
		}
	}
	switch {
	case largest.NS >= halfNS:
		return fmt.Sprintf("Rank %d spends %s in %s: compare that with its peers (--ranks).", rank.Rank,
			words.Duration(largest.NS), largest.Name)
	case rank.CPUNS != nil && *rank.CPUNS < s.WorkNS-halfNS:
		return fmt.Sprintf("Rank %d is off the CPU for much of that time: look for I/O, sleeping, or another process on "+
			"its core.", rank.Rank)
	}
	return fmt.Sprintf("Give rank %d less work%snode or core.", rank.Rank, orSuspect)
}
