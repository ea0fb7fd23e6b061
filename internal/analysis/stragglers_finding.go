package analysis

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

func stragglerFinding(run *model.Run, p *pace, found []*straggler) finding.Finding {
	worst := found[0]
	f := finding.Finding{ID: finding.Straggler, Severity: finding.Warning}
	for _, s := range found {
		f.Ranks = append(f.Ranks, s.Rank.Rank)
	}
	f.Summary = words.Ranks(f.Ranks) + " " + offence(p, found)
	if place := worst.excess.place(); place != "" {
		subject := "it"
		if len(found) > 1 {
			subject = fmt.Sprint("rank ", worst.Rank.Rank)
		}
		f.Summary += fmt.Sprintf("; %s spends %s more than its peers in %s", subject, words.Duration(worst.excess.ns), place)
	}
	for i, s := range firstFew(found) {
		f.Evidence = append(f.Evidence,
			fmt.Sprintf("%s works for %s between communication calls, a typical peer for %s, which waits %s",
				onHost(s.Rank), words.Duration(s.ownNS), words.Duration(s.peersOwnNS), words.Duration(s.peersWaitNS)))
		if i == 0 && len(s.waiting.Chain) > 0 && spreadsAlongChains(s) {
			f.Evidence = append(f.Evidence, "the delay spreads: "+chainText(run, s.waiting.Chain))
		} else if place := s.excess.place(); i > 0 && place != "" {
			f.Evidence = append(f.Evidence, fmt.Sprintf("rank %d spends %s more than its peers in %s", s.Rank.Rank,
				words.Duration(s.excess.ns), place))
		}
	}
	if p.sampledNS > 0 {
		f.Evidence = append(f.Evidence, "these times are from stacks, sampled every "+words.Duration(p.sampledNS))
	}
	gain := worst.gainNS()
	f.Fix = fmt.Sprintf("%s At its peers' pace the job would end up to %s (%s) sooner.",
		cmp.Or(worst.excess.advice(worst.Rank.Rank), whereToLook(worst.Rank, gain)), words.Duration(gain),
		words.Percent(gain, worst.WallNS))
	return f
}

// offence says how the stragglers hold up the others, by the call in which they do it most.
func offence(p *pace, found []*straggler) string {
	verb := func(plain string) string {
		if len(found) == 1 {
			return plain + "s"
		}
		return plain
	}
	var causedNS int64
	byName := map[string]waits.Call{}
	for _, s := range found {
		causedNS += s.waiting.CausedNS
		for name, call := range s.waiting.Calls {
			sum := byName[name]
			sum.Matched = max(sum.Matched, call.Matched)
			sum.Last += call.Last
			for reason, ns := range call.CausedNS {
				sum.CausedNS[reason] += ns
			}
			byName[name] = sum
		}
	}
	if p.sampledNS > 0 {
		// Stacks cannot tell which of several is waited for.
		return fmt.Sprintf("%s last at torch.distributed's collectives and %s the others %s", verb("arrive"), verb("cost"),
			words.Duration(found[0].waiting.CausedNS))
	}
	name, reason := costliest(byName)
	// Its messages may reach a collective by way of others, who then often come later than it does.
	if call := byName[name]; reason == waits.LateArrival && 2*call.Last < call.Matched && spreadsAlongChains(found[0]) {
		others := maps.Clone(byName)
		delete(others, name)
		if other, why := costliest(others); why != waits.LateArrival && others[other].CausedNS[why] >= found[0].gainNS()/2 {
			name = other
			reason = why
		}
	}
	cost := fmt.Sprintf(" and %s the others %s", verb("cost"), words.Duration(causedNS))
	switch call := byName[name]; {
	case reason == waits.LateSender:
		return fmt.Sprintf("%s late what others wait for in %s,%s", verb("send"), name, cost)
	case reason == waits.LateReceiver:
		return fmt.Sprintf("%s late what others send in %s,%s", verb("receive"), name, cost)
	case reason == waits.LateStart:
		return fmt.Sprintf("%s late the collectives that others wait for in %s,%s", verb("start"), name, cost)
	case len(found) == 1:
		return fmt.Sprintf("arrives last at %s of %s calls%s", words.Percent(call.Last, call.Matched), name, cost)
	default:
		return fmt.Sprintf("arrive last at %s%s", words.Count(call.Last, name+" call"), cost)
	}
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

// spreadsAlongChains reports whether a notable part of what a straggler costs reaches the others by way of third ranks.
func spreadsAlongChains(s *straggler) bool {
	directNS := -s.waiting.PassedOnNS
	for _, call := range s.waiting.Calls {
		for _, ns := range call.CausedNS {
			directNS += ns
		}
	}
	return s.waiting.CausedNS-directNS > s.waiting.CausedNS/10
}

func chainText(run *model.Run, chain []int) string {
	const longest = 5
	number := func(i int) int { return run.Ranks[chain[i]].Rank }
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

// whereToLook says what a slow rank does with its extra time, where no function or kernel accounts for it.
func whereToLook(rank *model.Rank, extraNS int64) string {
	var largest model.Total
	for _, total := range rank.Totals {
		isOwnWork := total.Class == trace.ClassIO || total.Class == trace.ClassHIP || total.Class == trace.ClassRCCL
		if isOwnWork && cmp.Or(cmp.Compare(total.NS, largest.NS), cmp.Compare(largest.Name, total.Name)) > 0 {
			largest = *total
		}
	}
	switch {
	case largest.NS >= extraNS/2:
		return fmt.Sprintf("Rank %d spends %s in %s: compare that with its peers (--ranks).", rank.Rank,
			words.Duration(largest.NS), largest.Name)
	case rank.CPUNS != nil && *rank.CPUNS < ownNS(rank)-extraNS/2:
		return fmt.Sprintf(
			"Rank %d is off the CPU for much of that time: look for I/O, sleeping, or another process on its core.", rank.Rank)
	default:
		return fmt.Sprintf("Give rank %d less work; if the slow rank changes with the placement, suspect its node or core.",
			rank.Rank)
	}
}
