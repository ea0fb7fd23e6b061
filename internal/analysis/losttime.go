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
)

// lostTime gives the most specific explanation that the recording supports, where there is no straggler.
func lostTime(run *model.Run, waiting *waits.Result, least threshold, crowding []finding.Finding) []finding.Finding {
	// Ranks that wait for one that has died are not waiting for a slow one.
	if slices.ContainsFunc(run.Ranks, func(r *model.Rank) bool {
		return r.Abort != nil || r.Exit.Failed() && r.Exit.Stopped == ""
	}) {
		return crowding
	}
	if imbalance := loadImbalance(run, waiting, least); len(imbalance) > 0 {
		return append(imbalance, crowding...)
	}
	return append(crowding, communicationBound(run, waiting)...)
}

// loadImbalance finds a slow rank from totals alone, for jobs whose waiting could not be matched.
func loadImbalance(run *model.Run, waiting *waits.Result, least threshold) []finding.Finding {
	role := roles(waiting)
	byRole := map[string][]int{}
	for position := range run.Ranks {
		byRole[role[position]] = append(byRole[role[position]], position)
	}
	type slowRank struct {
		*model.Rank
		extraNS, peersOwnNS int64
	}
	var slow []slowRank
	communication := func(position int) int64 { return run.Ranks[position].BusiestThread().CommunicationNS }
	for _, members := range byRole {
		peersCommunication := peerMedians(members, role, communication)
		for position, peersOwn := range peerMedians(members, role, func(position int) int64 {
			return ownNS(run.Ranks[position])
		}) {
			rank := run.Ranks[position]
			extra := min(ownNS(rank)-peersOwn, peersCommunication[position]-communication(position))
			if communication(position) > 0 && least.isReachedBy(extra, rank.WorkNS) {
				slow = append(slow, slowRank{rank, extra, peersOwn})
			}
		}
	}
	if len(slow) == 0 {
		return nil
	}
	slices.SortFunc(slow, func(a, b slowRank) int {
		return cmp.Or(cmp.Compare(b.extraNS, a.extraNS), a.Rank.Rank-b.Rank.Rank)
	})
	f := finding.Finding{
		ID: finding.LoadImbalance, Severity: finding.Warning, Fix: whereToLook(slow[0].Rank, slow[0].extraNS),
		Summary: fmt.Sprintf("rank %d works %s longer than a typical peer, which spends that time in MPI",
			slow[0].Rank.Rank, words.Duration(slow[0].extraNS)),
	}
	for i, s := range slow {
		f.Ranks = append(f.Ranks, s.Rank.Rank)
		if i < maxEvidence {
			f.Evidence = append(f.Evidence, fmt.Sprintf("%s works for %s between communication calls, a typical peer for %s",
				onHost(s.Rank), words.Duration(ownNS(s.Rank)), words.Duration(s.peersOwnNS)))
		}
	}
	return []finding.Finding{f}
}

func communicationBound(run *model.Run, waiting *waits.Result) []finding.Finding {
	notable := threshold{0.3, 100e6}
	var workNS, communicationNS, waitNS int64
	byName := map[string]model.Total{}
	for position, rank := range run.Ranks {
		workNS += rank.WorkNS
		communicationNS += rank.BusiestThread().CommunicationNS
		waitNS += waiting.Ranks[position].WaitNS
		for _, total := range rank.Totals {
			if sum := byName[total.Name]; total.Class.IsCommunication() {
				byName[total.Name] = model.Total{Calls: sum.Calls + total.Calls, NS: sum.NS + total.NS}
			}
		}
	}
	count := int64(len(run.Ranks))
	if count < 2 || communicationNS/count < notable.ns || float64(communicationNS) < notable.share*float64(workNS) {
		return nil
	}
	name := slices.MaxFunc(slices.Sorted(maps.Keys(byName)), func(a, b string) int {
		return cmp.Compare(byName[a].NS, byName[b].NS)
	})
	f := finding.Finding{
		ID: finding.CommunicationBound, Severity: finding.Info,
		Summary: fmt.Sprintf(
			"the ranks spend %s of their working time communicating, most of all in %s, and no single rank stands out",
			words.Percent(min(communicationNS, workNS), workNS), name),
		Fix: "Try fewer ranks for this problem size, or fewer and larger messages.",
		Evidence: []string{
			fmt.Sprintf("%s took %s over all ranks", words.Count(byName[name].Calls, name+" call"),
				words.Duration(byName[name].NS)),
		},
	}
	if waitNS > communicationNS/2 {
		f.Fix = "Most of it is waiting, for a different rank each time or for many: " +
			"even out the work of each step, or synchronise less often."
	}
	return []finding.Finding{f}
}

// sharedCores looks for more ranks than CPUs among the ranks of a host that have one affinity.
func sharedCores(run *model.Run) []finding.Finding {
	byPlace := map[string][]*model.Rank{}
	for _, rank := range run.Ranks {
		if len(rank.CPUs) > 0 {
			place := fmt.Sprint(rank.Machine, rank.CPUs)
			byPlace[place] = append(byPlace[place], rank)
		}
	}
	f := finding.Finding{
		ID: finding.SharedCores, Severity: finding.Info,
		Fix: "Run at most one rank a core (check srun's -c and --cpu-bind, " +
			"or mpirun's --bind-to) before trusting these times.",
	}
	for _, place := range slices.Sorted(maps.Keys(byPlace)) {
		if ranks := byPlace[place]; len(ranks) > len(ranks[0].CPUs) {
			text := fmt.Sprintf("%d ranks share %s on %s", len(ranks), words.Count(len(ranks[0].CPUs), "CPU"), ranks[0].Machine)
			f.Summary = cmp.Or(f.Summary, text+", so time in calls includes waiting for a core")
			f.Ranks = append(f.Ranks, numbersOf(ranks)...)
			f.Evidence = firstFew(append(f.Evidence, text))
		}
	}
	if len(f.Ranks) == 0 {
		return nil
	}
	slices.Sort(f.Ranks)
	return []finding.Finding{f}
}
