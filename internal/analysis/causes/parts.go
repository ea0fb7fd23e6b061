package causes

import (
	"cmp"
	"fmt"
	"maps"
	"slices"

	"github.com/rankprof/rankprof/internal/analysis/replay"
	"github.com/rankprof/rankprof/internal/base/lists"
	"github.com/rankprof/rankprof/internal/base/words"
	"github.com/rankprof/rankprof/internal/finding"
	"github.com/rankprof/rankprof/internal/model"
	"github.com/rankprof/rankprof/internal/trace"
)

// cutPart takes a part of a rank's work away. The timeline says in which pieces its longer calls lie. The rest of its
// total is spread evenly: over the periods if there are any, and else over all pieces.
func (j *job) cutPart(position int, totalNS float64, within func(*replay.Node) float32, cuts []float32) {
	hasPeriods := slices.ContainsFunc(j.lanes[position], func(l lane) bool { return l.FromTotals })
	var roomNS float64
	for i, l := range j.nodesOf(position) {
		n := &j.graph.Nodes[i]
		totalNS -= float64(within(n))
		// What earlier changes took from a piece may have been this part.
		cuts[i] = max(0, within(n)-max(0, j.onCores[i]-j.cured.Work[i]))
		if l.FromTotals == hasPeriods {
			roomNS += l.Weight * float64(n.WorkNS-within(n))
		}
	}
	if totalNS <= 0 || roomNS == 0 {
		return
	}
	for i, l := range j.nodesOf(position) {
		if n := &j.graph.Nodes[i]; l.FromTotals == hasPeriods {
			cuts[i] += max(0, (n.WorkNS-within(n))*float32(min(1, totalNS/roomNS))-max(0, j.onCores[i]-j.cured.Work[i]))
		}
	}
}

// atFault gives the ranks that have far more of a loss than a typical one, or none if most are alike.
func (j *job) atFault(lossOf func(position int) float64) []int {
	losses := make([]float64, len(j.Ranks))
	for position := range losses {
		losses[position] = lossOf(position)
	}
	mostNS := slices.Max(losses)
	var positions []int
	for position, ns := range losses {
		if ns >= mostNS/3 {
			positions = append(positions, position)
		}
	}
	if 2*len(positions) > j.working() {
		return nil
	}
	return j.numbers(positions)
}

// subject gives "rank 2 spends", or "the ranks spend" where none is at fault.
func subject(ranks []int, plainVerb string) string {
	if len(ranks) == 0 {
		return "the ranks " + plainVerb
	}
	return words.Ranks(ranks) + " " + verb(plainVerb, len(ranks))
}

// A heap sums the totals of one file, region or call over ranks.
type heap struct {
	name string
	model.Total
	lostNS int64
}

// largest groups the totals of some ranks by a name, and returns those that lose the most first.
func largest(ranks []*model.Rank, lossOf func(*model.Total) (name string, ns int64)) []*heap {
	byName := map[string]*heap{}
	for _, rank := range ranks {
		for _, total := range rank.Totals {
			name, ns := lossOf(total)
			if ns <= 0 {
				continue
			} else if byName[name] == nil {
				byName[name] = &heap{name: name, Total: model.Total{Site: total.Site}}
			}
			h := byName[name]
			h.lostNS += ns
			h.Calls += total.Calls
			h.Bytes += total.Bytes
			h.MeanWorkNS += total.MeanWorkNS
			h.MostWorkNS += total.MostWorkNS
		}
	}
	return slices.SortedFunc(maps.Values(byName), func(a, b *heap) int {
		return cmp.Or(cmp.Compare(b.lostNS, a.lostNS), cmp.Compare(a.name, b.name))
	})
}

func inFile(total *model.Total) (path string, ns int64) {
	if total.Path == "" {
		return "", 0
	}
	return total.Path, total.NS
}

func inRegion(total *model.Total) (site string, ns int64) {
	if total.Site == nil {
		return "an OpenMP region", total.MostWorkNS - total.MeanWorkNS
	}
	return total.Site.String(), total.MostWorkNS - total.MeanWorkNS
}

// evenThreads shares each OpenMP region's work evenly among its threads.
func (j *job) evenThreads() *change {
	c := &change{id: finding.ThreadImbalance, work: j.noCuts(), cure: "with the threads' work even"}
	losses := make([]float64, len(j.Ranks))
	for position, rank := range j.Ranks {
		for _, total := range rank.Totals {
			losses[position] += float64(total.MostWorkNS - total.MeanWorkNS)
		}
		if losses[position] > 0 {
			j.cutPart(position, losses[position], func(n *replay.Node) float32 { return n.UnevenNS }, c.work)
			// Threads that share cores end at the scheduler's whim.
			c.noiseNS = max(c.noiseNS, j.runNS*j.shares[position].allQueued/2)
		}
	}
	c.describe = func(int64) finding.Finding {
		f := finding.Finding{Ranks: j.atFault(func(position int) float64 { return losses[position] })}
		regions := largest(j.Ranks, inRegion)
		for _, r := range lists.First(regions, 3) {
			f.Evidence = append(f.Evidence, fmt.Sprintf("%s ran %s, with a thread balance of %s", r.name,
				words.Count(r.Calls, "time"), words.Percent(r.MeanWorkNS, r.MostWorkNS)))
		}
		f.Summary = fmt.Sprintf("%s for the slowest thread in %s, where the mean thread has %s of its work",
			subject(f.Ranks, "wait"), regions[0].name, words.Percent(regions[0].MeanWorkNS, regions[0].MostWorkNS))
		f.Fix = "Share out that region's work more evenly: try schedule(dynamic) or schedule(guided), smaller chunks, " +
			"or fewer threads and more ranks."
		return f
	}
	return c
}

// withoutIO lets files take no time.
func (j *job) withoutIO() *change {
	c := &change{id: finding.IOBound, work: j.noCuts(), own: j.noCuts(), warningShare: 0.1, cure: "if I/O took no time"}
	losses := make([]float64, len(j.Ranks))
	for position, rank := range j.Ranks {
		driver := rank.Driver()
		losses[position] = float64(driver.FileNS + driver.MPIFileNS - j.shares[position].waitInIONS)
		if losses[position] <= 0 {
			continue
		}
		outsideNS := losses[position]
		for i := range j.nodesOf(position) {
			if j.keyOf(i).class == trace.ClassIO {
				c.own[i] = j.cured.Own[i]
				outsideNS -= float64(j.measured.Own[i])
			}
		}
		j.cutPart(position, outsideNS, func(n *replay.Node) float32 { return n.FileNS }, c.work)
	}
	c.describe = func(int64) finding.Finding { return j.describeIO(losses) }
	return c
}

func (j *job) describeIO(losses []float64) finding.Finding {
	f := finding.Finding{Ranks: j.atFault(func(position int) float64 { return losses[position] })}
	worst := slices.Index(losses, slices.Max(losses))
	at := j.locateIO(worst)
	f.Summary = fmt.Sprintf("%s up to %s on I/O%s", subject(f.Ranks, "spend"), words.Duration(int64(losses[worst])),
		at.in())
	f.Fix = fmt.Sprintf("Do the I/O%s less often or with less data, overlap it with the work, or use a faster file "+
		"system, such as the node's own disk.", at.inFunction())
	files := largest(j.Ranks, inFile)
	for _, file := range lists.First(files, 3) {
		f.Evidence = append(f.Evidence, fmt.Sprintf("%s: %s in %s took %s over all ranks", file.name, words.Bytes(file.Bytes),
			words.Count(file.Calls, "call"), words.Duration(file.lostNS)))
	}
	if len(files) > 0 && files[0].Bytes/max(1, files[0].Calls) < 4<<10 {
		f.Fix += " Its calls are small: gather them into large ones, and open and flush less often."
	}
	return f
}

// isTransfer reports whether a node's own time is known to go into moving data.
func (j *job) isTransfer(i int32) bool {
	return j.keyOf(i).class.IsCommunication() && !j.graph.Nodes[i].Flags.Has(replay.Unexplained)
}

// withoutTransfers lets every call end as soon as all that it needs has come.
func (j *job) withoutTransfers() *change {
	c := &change{
		id: finding.CommunicationBound, own: j.noCuts(), isBetweenCalls: true, warningShare: 0.15,
		cure: "if transfers took no time",
	}
	byKey := make([]float64, len(j.all))
	for position := range j.Ranks {
		for i := range j.nodesOf(position) {
			if j.isTransfer(i) {
				c.own[i] = min(j.cured.Own[i], j.measured.Own[i]*float32(1-j.shares[position].queuedInCalls))
				byKey[j.byNode[i]] += float64(c.own[i])
			}
		}
	}
	c.describe = func(int64) finding.Finding { return j.describeTransfers(keyID(slices.Index(byKey, slices.Max(byKey)))) }
	return c
}

func (j *job) describeTransfers(worst keyID) finding.Finding {
	const smallBytes = 16 << 10
	var calls, own, bytes int64
	for _, rank := range j.Ranks {
		for _, total := range rank.Totals {
			if total.Class.IsCommunication() && total.HasBytes {
				calls += total.Calls
				bytes += total.Bytes
			}
			if total.Name == j.all[worst].call {
				own += total.Calls
			}
		}
	}
	each := bytes / max(1, calls)
	f := finding.Finding{
		Summary: "transfers take much of the time even when no rank is late, most of all in " + j.all[worst].String(),
		Fix: "The messages are large: send less, overlap them with work, keep partners on one node, " +
			"and check that MPI uses the fast network.",
		Evidence: []string{fmt.Sprintf("the ranks made %s, and their calls moved %s on average",
			words.Count(own, j.all[worst].call+" call"), words.Bytes(each))},
	}
	if each < smallBytes {
		f.Fix = "The messages are small, so each call's latency counts: send fewer and larger ones, synchronise less " +
			"often, or try fewer ranks for this problem size."
	}
	return f
}
