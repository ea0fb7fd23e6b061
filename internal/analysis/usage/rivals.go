package usage

import (
	"cmp"
	"fmt"

	"github.com/rankprof/rankprof/internal/base/lists"
	"github.com/rankprof/rankprof/internal/base/scalar"
	"github.com/rankprof/rankprof/internal/model"
)

// A rank that queues for its CPUs records how busy they were. What the job's own ranks did not use of that went to
// other processes, and would otherwise have shortened the job's queues by as much. Each rank is taken to use its CPUs
// evenly. All figures are means over a rank's life, in CPUs.

// Rival says why a rank queued for a core. What its shares leave is owed to the job's own ranks and threads.
type Rival struct {
	// ForeignShare is the part of the queued time for which processes outside the job had the CPUs.
	ForeignShare float64
	// Names are those of the busiest such processes, as far as they were seen.
	Names []string
	// ThrottledShare is the part for which a control group's quota of CPU time was used up.
	ThrottledShare float64
}

// A load is what the ranks that have one set of CPUs ask of them.
type load struct {
	cpus            []int
	running, queued float64
}

// Rivals has an entry for each rank. It is zero if the rank hardly queued.
func Rivals(ranks []*model.Rank) []Rival {
	rivals := make([]Rival, len(ranks))
	loads := loadsOf(ranks)
	for position, rank := range ranks {
		rivalry := scalar.OrZero(scalar.OrZero(rank.Summary).Usage).Rivalry
		if rivalry == nil || rivalry.SpanNS <= 0 || rivalry.QueuedNS <= 0 {
			continue
		}
		foreign := float64(rivalry.BusyNS) / float64(rivalry.SpanNS)
		var queued float64
		for _, l := range loads[nodeOf(rank)] {
			shared := 1 - float64(len(without(l.cpus, rivalry.CPUs)))/float64(len(l.cpus))
			foreign -= shared * l.running
			queued += shared * l.queued
		}
		if queued == 0 {
			continue
		}
		r := &rivals[position]
		r.ThrottledShare = min(1, max(0, float64(rivalry.ThrottledNS)/float64(rivalry.QueuedNS)))
		r.ForeignShare = min(1-r.ThrottledShare, max(0, foreign/queued))
		if r.ForeignShare > 0 {
			r.Names = rivalry.Names
		}
	}
	return rivals
}

func nodeOf(rank *model.Rank) string { return cmp.Or(rank.Machine, rank.Host) }

func loadsOf(ranks []*model.Rank) map[string][]load {
	// The supervisor, the recorder and the rank's part of the launcher are the job's too.
	const helpersNS, helpersShare = 50e6, 0.01
	measured := model.Where(ranks, func(r *model.Rank) bool {
		return r.WallNS > 0 && len(scalar.OrZero(scalar.OrZero(r.Summary).Usage).CPUs) > 0
	})
	byPlace, places := lists.GroupBy(measured, func(r *model.Rank) string {
		return fmt.Sprint(nodeOf(r), r.Summary.Usage.CPUs)
	})
	loads := map[string][]load{}
	for _, place := range places {
		first := byPlace[place][0]
		l := load{cpus: first.Summary.Usage.CPUs}
		for _, rank := range byPlace[place] {
			used := rank.Summary.Usage
			spanNS, cpuNS, queuedNS := rank.WallNS, used.CPUNS, scalar.OrZero(used.RunQueueNS)
			if r := used.Rivalry; r != nil && r.SpanNS > 0 { // a rank that was killed has no figures for its end
				spanNS, cpuNS, queuedNS = r.SpanNS, r.CPUNS, r.QueuedNS
			}
			l.running += float64(cpuNS+helpersNS)/float64(spanNS) + helpersShare
			l.queued += float64(queuedNS) / float64(spanNS)
		}
		loads[nodeOf(first)] = append(loads[nodeOf(first)], l)
	}
	return loads
}
