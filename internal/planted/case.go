package planted

import (
	"fmt"
	"math/rand/v2"
	"slices"

	"github.com/rankprof/rankprof/internal/finding"
	"github.com/rankprof/rankprof/internal/planted/simulator"
)

// A case's truth rests on simulation, and not on what its maker meant. A structure is drawn until it is healthy: no
// cure would gain more than mostHealthyLoss. A cause is then planted in it, and counts only if the cured twin is faster
// by LeastGain. Whatever lies between those two is never used.

const (
	// LeastGain is the share of a job's time that the cure of a planted cause must win.
	LeastGain       = 0.15
	mostHealthyLoss = 0.04
	// MostRealBytes bounds a real job's messages.
	MostRealBytes = 16 << 20
)

// Case is a job, and the truth about it.
type Case struct {
	Seed      int
	Job, Twin Job
	// Cause is "" if the job is healthy. Story tells what was planted.
	Cause finding.ID
	Story string
	// Ranks are those at fault, and Names those of which a finding must have one.
	Ranks []int
	Names []string
	// Outcome is the job's simulation, and Gain the share of its time by which the twin's is shorter.
	Outcome *simulator.Outcome
	Gain    float64
}

// Simulated returns the case of a seed, with up to 64 ranks.
func Simulated(seed int) (*Case, error) { return generate(seed, false) }

// Real returns a case that two cores can run in a few seconds, with up to 4 ranks.
func Real(seed int) (*Case, error) { return generate(seed, true) }

func generate(seed int, isReal bool) (*Case, error) {
	const attempts = 1000
	wanted := causes[seed%len(causes)]
	d := &drawer{Rand: rand.New(rand.NewPCG(uint64(seed), 1)), isReal: isReal, needsCores: wanted.needsCores}
	layout := oneOf(d, wanted.layouts...)
	if isReal && wanted.needsCores {
		layout = OneTeam
	} else if isReal && wanted.id == "" {
		// Real jobs are too few to leave it to chance that each layout is among them.
		all := []Layout{OneTeam, TwoTeams, Farm, Pipeline, WithServers}
		layout = all[seed%len(all)]
	}
	for range attempts {
		d.used = map[string]bool{}
		job := d.structure(layout)
		c := &Case{Seed: seed, Job: job, Twin: job, Cause: wanted.id}
		if wanted.plant != nil && !wanted.plant(d, c) {
			continue
		}
		isClear, err := c.establish(job)
		if err != nil {
			return nil, fmt.Errorf("seed %d: %w\n%s", seed, err, c)
		} else if isClear {
			return c, nil
		}
	}
	return nil, fmt.Errorf("seed %d: none of %d jobs had a clear truth", seed, attempts)
}

// establish simulates the case, and reports whether its truth is clear. plain is its job before anything was planted.
func (c *Case) establish(plain Job) (isClear bool, err error) {
	if c.Outcome, err = healthyOutcome(plain); c.Outcome == nil || c.Cause == "" {
		return c.Outcome != nil, err
	}
	if c.Outcome, err = simulator.Simulate(c.Job.Program()); err != nil {
		return false, err
	}
	cured, err := simulator.Simulate(c.Twin.Program())
	if err != nil {
		return false, err
	}
	c.Gain = 1 - float64(cured.WallNS)/float64(c.Outcome.WallNS)
	return c.Gain >= LeastGain, nil
}

// healthyOutcome is nil if the job has a notable loss. With transfers that take no time, all that remains of a rank's
// time in MPI is waiting, and no change to the balance or the order of the work can gain more than that.
func healthyOutcome(j Job) (*simulator.Outcome, error) {
	program := j.Program()
	instant := *program
	instant.Network = simulator.Network{EagerBytes: j.Network.EagerBytes, Trees: j.Network.Trees}
	ideal, err := simulator.Simulate(&instant)
	if err != nil {
		return nil, err
	}
	limitNS := int64(mostHealthyLoss * float64(ideal.WallNS))
	if slices.ContainsFunc(j.workers(), func(rank int) bool {
		busyNS := ideal.LifeNS[rank] - ideal.MPINS[rank]
		return ideal.WallNS-busyNS-j.InitNS-j.FinalizeNS > limitNS || ideal.FileNS[rank] > limitNS
	}) {
		return nil, nil
	}
	outcome, err := simulator.Simulate(program)
	if err != nil || outcome.WallNS-ideal.WallNS > limitNS {
		return nil, err
	}
	return outcome, nil
}

// Label is the cause's id, or "healthy".
func (c *Case) Label() string {
	if c.Cause == "" {
		return "healthy"
	}
	return string(c.Cause)
}

func (c *Case) String() string {
	if c.Cause == "" {
		return fmt.Sprintf("seed %d, %shealthy\n", c.Seed, c.Job)
	}
	return fmt.Sprintf("seed %d, %s%s: %s\n  ranks at fault %v, names %v; the twin gains %.1f%%\n",
		c.Seed, c.Job, c.Cause, c.Story, c.Ranks, c.Names, 100*c.Gain)
}
