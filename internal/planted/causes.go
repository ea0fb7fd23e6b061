package planted

import (
	"fmt"
	"slices"

	"github.com/rankprof/rankprof/internal/base/lists"
	"github.com/rankprof/rankprof/internal/base/words"
	"github.com/rankprof/rankprof/internal/finding"
	"github.com/rankprof/rankprof/internal/planted/simulator"
)

// A cause is a kind of loss that can be planted, in the layouts in which there is no doubt about its name and its
// ranks.
type cause struct {
	id      finding.ID
	layouts []Layout // a layout is as likely as it is frequent here
	// plant changes the case's job and its twin, which are both healthy before. It fails if the job does not suit it.
	plant func(*drawer, *Case) bool
	// needsCores is set if sleeping cannot stand in for the job's work.
	needsCores bool
}

var (
	inSteps   = []Layout{OneTeam, OneTeam, OneTeam, OneTeam, OneTeam, WithServers}
	inTeams   = slices.Concat(inSteps, []Layout{TwoTeams})
	anyLayout = slices.Concat(inTeams, []Layout{Pipeline, Farm})
	healthy   = cause{layouts: slices.Concat(anyLayout, []Layout{TwoTeams, Pipeline, Farm})}
)

// causes take turns by the seed.
var causes = []cause{
	healthy,
	{id: finding.Straggler, layouts: slices.Concat(inTeams, []Layout{Pipeline}), plant: plantStraggler},
	{id: finding.LoadImbalance, layouts: inSteps, plant: plantImbalance},
	{id: finding.TakingTurns, layouts: slices.Concat(inSteps, []Layout{Pipeline, Pipeline}), plant: plantTurns},
	healthy,
	{id: finding.SerialPhase, layouts: anyLayout, plant: plantSerialPhase},
	{id: finding.Slowdown, layouts: inTeams, plant: plantSlowdown},
	{id: finding.Stall, layouts: inTeams, plant: plantStall},
	healthy,
	{id: finding.IOBound, layouts: []Layout{OneTeam, OneTeam, OneTeam, TwoTeams}, plant: plantIO, needsCores: true},
	{id: finding.ThreadImbalance, layouts: slices.Concat(inSteps, []Layout{Farm}), plant: plantUnevenThreads},
	{id: finding.Starved, layouts: []Layout{OneTeam, OneTeam, TwoTeams, Pipeline}, plant: plantRivals, needsCores: true},
	healthy,
	{id: finding.CommunicationBound, layouts: inTeams, plant: plantTransfers, needsCores: true},
}

func (c *Case) tell(format string, values ...any) { c.Story += fmt.Sprintf(format, values...) }

// loss draws how much longer the steps get, as a share of their time.
func (d *drawer) loss() float64 {
	if d.isReal {
		return d.between(0.5, 1)
	}
	return d.scale(0.2, 1.5)
}

// addExtra plants work in the steps: in a function that a team has already, or in a new one of one of some kinds.
func (d *drawer) addExtra(c *Case, team *Team, share func(rank, step int) float64, kinds ...simulator.Kind) {
	extra := &Extra{Share: share}
	c.Job.Extra = extra
	if team != nil {
		extra.Phase = d.IntN(len(lists.Where(team.Phases, func(p Phase) bool { return p.Every == 1 })))
		if d.happens(0.5) {
			c.Names = []string{team.Phases[extra.Phase].Function}
			c.tell(", in %s", c.Names[0])
			return
		}
	}
	extra.Work = d.newWork(c, float64(c.Job.StepNS), kinds...)
}

// newWork is a function that only the cause has.
func (d *drawer) newWork(c *Case, ns float64, kinds ...simulator.Kind) Work {
	work := d.work(ns)
	work.Kind = oneOf(d, kinds...)
	c.Names = []string{work.Function}
	if work.Kind == simulator.Write || work.Kind == simulator.Read {
		work = d.fileWork(work.Kind, ns)
		work.File = oneOf(d, "snapshot.h5", "state.chk", "samples.bin")
		c.Names = []string{work.Function, work.File}
	}
	c.tell(", in the new function %s (%s)", work.Function, work.Kind)
	return work
}

// soleTeam is nil if there are two, which have no function in common.
func (j Job) soleTeam() *Team {
	if len(j.Teams) > 1 {
		return nil
	}
	return &j.Teams[0]
}

// minority draws a rank of a team, a few, or a host's. They are fewer than the rest, or one of two.
func (d *drawer) minority(j Job, team Team) []int {
	members := team.members()
	one := oneOf(d, members...)
	ranks := []int{one}
	if d.happens(0.35) {
		ranks = lists.Where(j.workers(), func(rank int) bool { return rank/j.RanksPerHost == one/j.RanksPerHost })
	} else if d.happens(0.2) {
		ranks = lists.Set(append(ranks, oneOf(d, members...), oneOf(d, members...)))
	}
	if 2*len(ranks) >= team.Size || ranks[0] < team.First || ranks[len(ranks)-1] >= team.First+team.Size {
		return []int{one}
	}
	return ranks
}

func only(isSo bool, share float64) float64 {
	if isSo {
		return share
	}
	return 0
}

func plantStraggler(d *drawer, c *Case) bool {
	j := c.Job
	team := oneOf(d, j.Teams...)
	c.Ranks = d.minority(j, team)
	loss := d.loss()
	isSlow := func(rank, _ int) bool { return slices.Contains(c.Ranks, rank) }
	if j.Layout == Pipeline {
		stage := d.IntN(team.Columns)
		if team.Columns > 2 && d.happens(0.7) {
			c.Ranks = lists.Where(team.members(), func(rank int) bool { return rank%team.Columns == stage })
		}
		j.Extra = &Extra{Share: func(rank, step int) float64 { return only(isSlow(rank, step), loss) }}
		c.Job = j
		c.Names = []string{team.Phases[0].Function, inBackward}
		c.tell("the microbatches of %s take %.0f%% longer", words.Ranks(c.Ranks), 100*loss)
		return true
	}
	from := 0
	every := 1
	if d.happens(0.2) {
		from = int(float64(j.Steps) * d.between(0.25, 0.6))
	} else if d.happens(0.25) {
		every = d.count(2, min(6, j.Steps/5))
	}
	loss *= float64(every*j.Steps) / float64(j.Steps-from)
	share := func(rank, step int) float64 { return only(isSlow(rank, step) && step >= from && step%every == 0, loss) }
	c.tell("%.0f%% more work on %s, every %d steps from step %d", 100*loss, words.Ranks(c.Ranks), every, from)
	if d.happens(0.25) {
		c.Job.Extra = &Extra{Phase: -1, Share: share}
		c.Names = lists.Map(team.Phases, func(p Phase) string { return p.Function })
		c.tell(", in all functions")
		return true
	}
	d.addExtra(c, &team, share, d.kind, d.kind, simulator.Sleep, simulator.Write)
	return true
}

// plantImbalance gives the ranks a load by their place in a ring, which turns so that each gets every place as often.
func plantImbalance(d *drawer, c *Case) bool {
	team := c.Job.Teams[0]
	loads := make([]float64, team.Size)
	shape := oneOf(d, "one rank", "a few ranks", "a slope")
	loss := d.loss()
	var mean float64
	for i := range loads {
		loads[i] = only(i == 0 || shape == "a few ranks" && i < team.Size/4, loss)
		if shape == "a slope" {
			loads[i] = 2 * loss * float64(i) / float64(team.Size-1)
		}
		mean += loads[i] / float64(team.Size)
	}
	var turns []int
	isInOrder := d.happens(0.3) && c.Job.Steps >= team.Size
	for len(turns) < c.Job.Steps {
		round := d.Perm(team.Size)
		if isInOrder {
			slices.Sort(round)
		}
		turns = append(turns, round...)
	}
	c.tell("%.0f%% more work on %s, which moves with each step (in order: %t)", 100*slices.Max(loads), shape, isInOrder)
	d.addExtra(c, &team, func(rank, step int) float64 { return loads[(rank+turns[step])%team.Size] }, d.kind)
	even := *c.Job.Extra
	even.Share = func(int, int) float64 { return mean }
	c.Twin.Extra = &even
	return true
}

func plantTurns(d *drawer, c *Case) bool {
	j := c.Job
	team := j.Teams[0]
	if j.Layout == Pipeline {
		pieces := d.count(1, 3*(team.Columns-1))
		// With few microbatches, the steps are shorter and more.
		const times = 6
		c.Job = j.withPhases(func(phases []Phase) []Phase {
			phases[0].Pieces = pieces
			phases[0].NS /= times
			phases[1].NS /= times
			return phases
		})
		c.Job.Steps *= times
		c.Job.StepNS /= times
		c.Job.Output.Every *= times
		c.Twin = c.Job.withPhases(func(phases []Phase) []Phase {
			phases[0].Pattern = unchained
			return phases
		})
		c.Names = []string{team.Phases[0].Function, inBackward}
		c.tell("a pipeline's bubble: %d microbatches for %d stages", pieces, team.Columns)
		return true
	}
	turns := Turns{Every: oneOf(d, 1, 1, d.count(2, j.Steps/5)), By: oneOf(d, simulator.Send, simulator.Barrier)}
	if turns.By == simulator.Barrier && team.Size > 16 {
		turns.Every = j.Steps / 5
	}
	c.tell("the ranks take turns by %s, every %d steps", turns.By, turns.Every)
	ns := d.loss() * float64(j.StepNS) * float64(turns.Every) / float64(team.Size-1)
	turns.Work = d.newWork(c, ns, d.kind, d.kind, simulator.Sleep)
	c.Job.Turns = &turns
	c.Twin.Turns = &Turns{Work: turns.Work, Every: turns.Every}
	return true
}

func plantSerialPhase(d *drawer, c *Case) bool {
	j := c.Job
	serial := Serial{
		Rank: oneOf(d, 0, 0, 0, oneOf(d, j.workers()...)),
		When: oneOf(d, beforeInit, beforeSteps, beforeSteps, beforeFinalize, beforeFinalize, afterFinalize),
	}
	onFile := simulator.Write
	if serial.When == beforeInit || serial.When == beforeSteps {
		onFile = simulator.Read
	}
	c.Ranks = []int{serial.Rank}
	c.tell("rank %d works alone %s", serial.Rank, serial.When)
	serial.Work = d.newWork(c, d.loss()*float64(j.StepNS)*float64(j.Steps), d.kind, d.kind, simulator.Sleep, onFile)
	c.Job.Serial = &serial
	if serial.When == beforeSteps && len(j.SetUp) == 0 {
		// The others wait for the result. If they went ahead, the loss would lie in their first step.
		c.Job.SetUp = []Work{d.work(float64(j.StepNS) / 100)}
		c.Twin.SetUp = c.Job.SetUp
	}
	return true
}

func plantSlowdown(d *drawer, c *Case) bool {
	steps := c.Job.Steps
	from := int(float64(steps) * d.between(0.25, 0.65))
	loss := d.loss() * float64(steps) / float64(steps-from)
	isRamp := d.happens(0.4)
	workers := c.Job.workers()
	c.tell("all ranks have %.0f%% more work from step %d on (as a ramp: %t)", 100*loss, from, isRamp)
	d.addExtra(c, c.Job.soleTeam(), func(rank, step int) float64 {
		share := only(step >= from && slices.Contains(workers, rank), loss)
		if isRamp {
			share *= 2 * float64(step-from+1) / float64(steps-from+1)
		}
		return share
	}, d.kind, d.kind, simulator.Sleep)
	return true
}

func plantStall(d *drawer, c *Case) bool {
	j := c.Job
	at := int(float64(j.Steps) * d.between(0.2, 0.8))
	loss := d.loss() * float64(j.Steps)
	team := j.soleTeam()
	who := "all ranks"
	if d.happens(0.6) {
		team = new(oneOf(d, j.Teams...))
		c.Ranks = []int{oneOf(d, team.members()...)}
		who = words.Ranks(c.Ranks)
	}
	c.tell("step %d takes %s longer on %s", at, words.Duration(int64(loss*float64(j.StepNS))), who)
	d.addExtra(c, team, func(rank, step int) float64 {
		return only(step == at && (c.Ranks == nil || c.Ranks[0] == rank), loss)
	}, d.kind, simulator.Sleep, simulator.Sleep)
	return true
}

func plantIO(d *drawer, c *Case) bool {
	every := oneOf(d, 1, d.count(2, min(20, c.Job.Steps/5)))
	loss := d.loss() * float64(every)
	c.tell("all ranks do I/O every %d steps", every)
	d.addExtra(c, nil, func(_, step int) float64 { return only((step+1)%every == 0, loss) },
		simulator.Write, simulator.Write, simulator.Read)
	return true
}

func plantUnevenThreads(d *drawer, c *Case) bool {
	threads := make([]float64, max(c.Job.CoresPerRank, d.count(2, 4)))
	heavy := d.IntN(len(threads))
	isSlope := d.happens(0.4)
	light := d.between(0.05, 0.5)
	var mean float64
	for i := range threads {
		threads[i] = max(light, only(i == heavy, 1))
		if isSlope {
			threads[i] = float64(i+1) / float64(len(threads))
		}
		mean += threads[i] / float64(len(threads))
	}
	c.Job.CoresPerRank = len(threads)
	withThreads := func(shares []float64) Job {
		return c.Job.withPhases(func(phases []Phase) []Phase {
			phases[0].Kind = simulator.Region
			phases[0].Threads = shares
			return phases
		})
	}
	c.Twin = withThreads(slices.Repeat([]float64{mean}, len(threads)))
	c.Job = withThreads(threads)
	c.Names = []string{c.Job.Teams[0].Phases[0].Function}
	c.tell("the threads of %s are uneven on all ranks", c.Names[0])
	return true
}

func plantRivals(d *drawer, c *Case) bool {
	ranks := c.Job.workers()
	if d.happens(0.6) {
		ranks = d.minority(c.Job, oneOf(d, c.Job.Teams...))
		c.Ranks = ranks
	}
	taken := d.between(0.25, 0.67)
	if d.isReal {
		taken = 0.5 // by one process
	}
	c.Job.Taken = map[int]float64{}
	for _, rank := range ranks {
		c.Job.Taken[rank] = taken
	}
	c.tell("other processes take %.0f%% of the cores of %s", 100*taken, words.Ranks(ranks))
	return true
}

// plantTransfers adds an exchange of large messages to every step.
func plantTransfers(d *drawer, c *Case) bool {
	j := c.Job
	heavy := Exchange{
		Pattern: oneOf(d, simulator.Alltoall, simulator.Allreduce, simulator.Allgather, haloShifted, haloPosted),
		Caller:  d.name(exchangeNames), Among: wholeTeam, Dimensions: 1, Periodic: true, Repeats: d.count(1, 3),
	}
	bytes := d.loss() * float64(j.StepNS) / j.Network.NSPerByte / 2
	if d.isReal {
		heavy.Repeats = int(2*bytes/MostRealBytes) + 1
		bytes *= 2
	}
	heavy.Bytes = int64(bytes) / int64(heavy.Repeats) / 8 * 8
	withBytes := func(bytes int64) Job {
		exchange := heavy
		exchange.Bytes = bytes
		return j.withPhases(func(phases []Phase) []Phase { return append(phases, Phase{Every: 1, Exchange: exchange}) })
	}
	c.Job = withBytes(heavy.Bytes)
	c.Twin = withBytes(8)
	c.Twin.Network = simulator.Network{}
	c.Names = []string{heavy.Caller}
	c.tell("%s moves %d bytes a call", heavy.Caller, heavy.Bytes)
	return heavy.Bytes < 1<<31
}
