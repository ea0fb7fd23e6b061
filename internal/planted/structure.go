package planted

import (
	"maps"
	"math"
	"math/rand/v2"
	"slices"

	"github.com/rankprof/rankprof/internal/planted/simulator"
)

// A drawer makes the random choices of one job.
type drawer struct {
	*rand.Rand
	// isReal keeps a job within what two cores of one host can run undisturbed, in a few seconds.
	isReal bool
	// needsCores is set if the job must compute, so that a real one has only two ranks.
	needsCores bool
	kind       simulator.Kind // of ordinary work
	used       map[string]bool
}

func oneOf[T any](d *drawer, choices ...T) T { return choices[d.IntN(len(choices))] }

func (d *drawer) happens(chance float64) bool { return d.Float64() < chance }

func (d *drawer) between(least, most float64) float64 { return least + (most-least)*d.Float64() }

func (d *drawer) count(least, most int) int { return least + d.IntN(max(1, most-least+1)) }

// scale draws so that each order of magnitude is as likely.
func (d *drawer) scale(least, most float64) float64 {
	return math.Exp(d.between(math.Log(least), math.Log(most)))
}

// name returns one that the job does not have yet.
func (d *drawer) name(names []string) string {
	name := oneOf(d, slices.DeleteFunc(slices.Clone(names), func(name string) bool { return d.used[name] })...)
	d.used[name] = true
	return name
}

func (d *drawer) work(ns float64) Work {
	return Work{Function: d.name(workNames), Kind: d.kind, NS: int64(ns)}
}

func (d *drawer) fileWork(kind simulator.Kind, ns float64) Work {
	file := oneOf(d, "fields.h5", "restart.bin", "frames.xtc", "history.nc", "records.dat")
	return Work{Function: d.name(fileNames), Kind: kind, NS: int64(ns), File: file}
}

// structure draws a job in which nothing was planted. It need not be healthy.
func (d *drawer) structure(layout Layout) Job {
	j := Job{Layout: layout, Ranks: d.size(layout), Listens: d.happens(0.15)}
	d.kind = simulator.Compute
	if !d.needsCores && (d.happens(0.1) || d.isReal && j.Ranks > 2) {
		d.kind = simulator.Sleep
	}
	d.addMachine(&j)
	d.addLength(&j)
	d.addTeams(&j)
	runNS := float64(j.StepNS) * float64(j.Steps)
	for range d.count(0, 2) {
		j.SetUp = append(j.SetUp, d.work(runNS*d.scale(0.005, 0.15)))
	}
	if d.happens(0.3) {
		j.SetUp = append(j.SetUp, d.fileWork(simulator.Read, runNS*d.between(0.002, 0.015)))
	}
	if d.happens(0.25) {
		j.WrapUp = []Work{d.work(runNS * d.scale(0.005, 0.08))}
	}
	d.addOutput(&j)
	for range j.Ranks {
		j.StartNS = append(j.StartNS, int64(d.Float64()*simulator.Chance(j.Seed)*min(0.02*runNS, 500e6)))
	}
	j.Noise = Noise{
		Shape: oneOf(d, slices.Sorted(maps.Keys(noiseShapes))...), Size: d.scale(0.002, 0.04),
		Steady: oneOf(d, 0, d.between(0, 0.015)), Common: oneOf(d, 0, d.between(0, 0.06)),
	}
	if j.Steps < 12 {
		j.Noise.Common = 0 // among a few steps, chance would make a trend
	}
	if d.isReal {
		j.Noise.Size /= 3 // the machine adds its own
	}
	return j
}

func (d *drawer) size(layout Layout) int {
	least := max(2, map[Layout]int{WithServers: 3, TwoTeams: 4}[layout])
	switch {
	case d.isReal && d.needsCores:
		return least
	case d.isReal:
		return d.count(least, 4)
	default:
		return max(least, oneOf(d, 2, 3, 4, 4, 6, 8, 8, 9, 12, 16, 16, 24, 32, 48, 64, d.count(5, 40)))
	}
}

func (d *drawer) addMachine(j *Job) {
	j.Machine = simulator.Machine{
		Seed: d.Uint64(), RanksPerHost: j.Ranks, CoresPerRank: 1, InitNS: 250e6, FinalizeNS: 45e6,
		Network: simulator.Network{LatencyNS: 20_000, NSPerByte: 0.25, EagerBytes: 4096}, Clocks: []simulator.Clock{{}},
	}
	if d.isReal {
		return
	}
	j.RanksPerHost = max(oneOf(d, 1, 2, 4, 4, 8, 8, 16), j.Ranks/16)
	j.CoresPerRank = oneOf(d, 1, 1, 1, 2, 4, 8)
	j.InitNS = int64(d.scale(30e6, 600e6))
	j.FinalizeNS = int64(d.scale(2e6, 60e6))
	j.Network = simulator.Network{
		LatencyNS: int64(d.scale(1500, 40_000)), NSPerByte: d.scale(0.05, 0.8),
		EagerBytes: oneOf[int64](d, 4<<10, 16<<10, 64<<10), Trees: d.happens(0.5),
	}
	offsetNS := oneOf(d, 50e3, 50e3, 1e6, 30e6, 2e9)
	for range (j.Ranks - 1) / j.RanksPerHost {
		j.Clocks = append(j.Clocks, simulator.Clock{
			OffsetNS: int64(offsetNS * d.between(-1, 1)), DriftPPM: math.Round(min(20, offsetNS/1e6) * d.between(-1, 1)),
		})
	}
}

func (d *drawer) addLength(j *Job) {
	// This bounds the steps of all ranks together, which is what a simulation's cost follows.
	const mostRankSteps = 2000
	runNS := d.scale(3e9, 90e9)
	j.Steps = int(d.scale(20, min(400, mostRankSteps/float64(j.Ranks))))
	switch {
	case d.isReal:
		runNS = d.between(1.8e9, 2.6e9)
		j.Steps = d.count(14, 24)
	case j.Ranks <= 16 && j.Layout != Farm && j.Layout != Pipeline && d.happens(0.15):
		runNS = d.scale(600e9, 7200e9)
		j.Steps = d.count(400, 4*mostRankSteps/j.Ranks)
		j.Kept = d.between(0.15, 0.5)
	}
	if j.Layout == Farm || j.Layout == Pipeline {
		j.Steps = d.count(1, min(10, 64/j.Ranks+1))
		if d.isReal {
			j.Steps = d.count(1, 3)
		}
	}
	j.StepNS = int64(runNS) / int64(j.Steps)
}

func (d *drawer) addTeams(j *Job) {
	sizes := []int{j.Ranks}
	switch j.Layout {
	case Pipeline:
		j.Teams = []Team{d.pipelines(j)}
		return
	case Farm:
		j.Teams = []Team{d.farm(j)}
		return
	case TwoTeams:
		first := d.count(max(2, j.Ranks/4), min(j.Ranks-2, 3*j.Ranks/4))
		sizes = []int{first, j.Ranks - first}
	case WithServers:
		sizes = []int{j.Ranks - d.count(1, j.Ranks/6)}
	case OneTeam:
	}
	first := 0
	for _, size := range sizes {
		j.Teams = append(j.Teams, Team{First: first, Size: size, Columns: d.divisor(size, 2, size/2), Phases: d.phases(j)})
		first += size
	}
}

// divisor returns one within the bounds, or the number itself if it has none there.
func (d *drawer) divisor(number, least, most int) int {
	var divisors []int
	for n := least; n <= most; n++ {
		if number%n == 0 {
			divisors = append(divisors, n)
		}
	}
	if divisors == nil {
		return number
	}
	return oneOf(d, divisors...)
}

// steadyWork is that of a phase. With cores to spare it may be a region, whose threads are nearly even.
func (d *drawer) steadyWork(j *Job, ns float64) Work {
	work := d.work(ns)
	if j.CoresPerRank > 1 && d.kind == simulator.Compute && d.happens(0.7) {
		work.Kind = simulator.Region
		for range j.CoresPerRank {
			work.Threads = append(work.Threads, d.between(0.96, 1))
		}
	}
	return work
}

// phases has first those of every step, the longest first. Not all of them end in an exchange, but some does.
func (d *drawer) phases(j *Job) (phases []Phase) {
	shares := []float64{1}
	whole := 1.0
	for range d.count(0, 3) {
		shares = append(shares, d.scale(0.1, 1))
		whole += shares[len(shares)-1]
	}
	for i, share := range shares {
		phase := Phase{Work: d.steadyWork(j, float64(j.StepNS)*share/whole), Every: 1, Exchange: d.exchange()}
		if i < len(shares)-1 && d.happens(0.2) {
			phase.Exchange = Exchange{Pattern: noExchange, Among: wholeTeam}
		}
		phases = append(phases, phase)
	}
	if d.happens(0.4) && j.Layout != TwoTeams {
		now := Phase{Work: d.work(float64(j.StepNS) * d.scale(0.02, 0.8)), Every: d.count(2, min(20, j.Steps/5))}
		now.Exchange = Exchange{Pattern: simulator.Allreduce, Caller: d.name(exchangeNames), Bytes: 8, Among: wholeTeam}
		phases = append(phases, now)
	}
	return phases
}

func (d *drawer) exchange() Exchange {
	e := Exchange{Caller: d.name(exchangeNames), Among: wholeTeam, Bytes: 8 * int64(d.scale(16, 40_000))}
	if d.happens(0.45) {
		e.Pattern = oneOf(d, haloShifted, haloShifted, haloPosted, haloHidden, haloPaired)
		e.Dimensions = d.count(1, 2)
		e.Periodic = d.happens(0.5)
		return e
	}
	e.Pattern = oneOf(d, simulator.Allreduce, simulator.Allreduce, simulator.Allreduce, simulator.Barrier,
		simulator.Allgather, simulator.Alltoall, simulator.Bcast, simulator.Reduce, simulator.Gather, simulator.Iallreduce)
	e.Among = oneOf(d, wholeTeam, wholeTeam, wholeTeam, wholeTeam, rows, columns)
	e.Root = oneOf(d, 0, 0, d.IntN(64))
	e.Bytes = oneOf(d, 8, 64, e.Bytes)
	return e
}

func (d *drawer) pipelines(j *Job) Team {
	stages := d.divisor(j.Ranks, 2, 8)
	flow := Exchange{
		Pattern: oneOf(d, forwardOnly, forwardFirst, alternating), Caller: d.name(exchangeNames), Among: rows,
		Bytes: 8 * int64(d.scale(64, 20_000)), Pieces: (min(stages, 8) - 1) * d.count(30, 50),
	}
	update := Exchange{Pattern: simulator.Allreduce, Caller: d.name(exchangeNames), Among: wholeTeam, Bytes: 64 << 10}
	if stages < j.Ranks && d.happens(0.6) {
		update.Among = columns
	}
	return Team{Size: j.Ranks, Columns: stages, Phases: []Phase{
		{d.work(0.97 * float64(j.StepNS)), 1, flow}, {d.work(0.03 * float64(j.StepNS)), 1, update},
	}}
}

func (d *drawer) farm(j *Job) Team {
	deal := Exchange{
		Pattern: tasks, Caller: d.name(exchangeNames), Among: wholeTeam, Bytes: 8 * int64(d.scale(1, 2000)),
		Pieces: d.count(35, 70),
	}
	collect := Exchange{Pattern: simulator.Allreduce, Caller: d.name(exchangeNames), Among: wholeTeam, Bytes: 64}
	return Team{Size: j.Ranks, Columns: j.Ranks, Phases: []Phase{
		{d.steadyWork(j, float64(j.StepNS)), 1, deal}, {Every: 1, Exchange: collect},
	}}
}

func (d *drawer) addOutput(j *Job) {
	every := d.count(1, min(20, j.Steps/4))
	intervalNS := float64(j.StepNS) * float64(every)
	if j.Layout == WithServers {
		// The servers are busy for a part of their time. What they write after the last step delays the end.
		clients := math.Ceil(float64(j.Teams[0].Size) / float64(j.Ranks-j.Teams[0].Size))
		j.Output = Output{Work: d.fileWork(simulator.Write, intervalNS*d.between(0.05, 0.6)/clients), Every: every}
	} else if d.happens(0.4) {
		j.Output = Output{d.fileWork(simulator.Write, intervalNS*d.scale(0.002, 0.02)), every, d.happens(0.5)}
	}
}
