// Package synthetic writes the run folder of a simulated job, for tests and benchmarks at sizes,
// and with clocks, that one machine does not have.
package synthetic

import (
	"cmp"
	"errors"
	"fmt"
	"math"

	"github.com/rankprof/rankprof/internal/base/parallel"
	"github.com/rankprof/rankprof/internal/model"
	"github.com/rankprof/rankprof/internal/rundir"
	"github.com/rankprof/rankprof/internal/trace"
)

// Job is a loop in which each rank works, exchanges halos, and joins an MPI_Allreduce.
type Job struct {
	Ranks, RanksPerHost, Steps int
	// Halo adds nine calls to each step: an MPI_Irecv and an MPI_Isend for each of four neighbours, and MPI_Waitall.
	Halo   bool
	WorkNS func(rank, step int) int64
	// Clocks has an entry for each host whose clock is wrong.
	Clocks map[int]Clock
	// MaxSize is each rank's --max-size; 0 for no limit.
	MaxSize int64
	// FlushNS is the least time between two states of a rank, from which its history is known. With 0 it has only
	// the last, unless there is a MaxSize: then it flushes as often as a recorder.
	FlushNS int64
}

// Clock is how far a host's clock is ahead at the start, and how fast it gains.
type Clock struct {
	OffsetNS int64
	DriftPPM float64
}

// What all simulated jobs share.
const (
	StartUnixNS  = 1_700_000_000e9
	MessageBytes = 32 << 10
	// LatencyNS is the least time from the last arrival to the end of a call. A rank may take twice that.
	LatencyNS = 10_000
)

// WithStraggler is a job of 1,000 calls a rank, whose steps take 20 to 22 ms, and on the slow rank 10 ms more.
func WithStraggler(ranks, slow int, halo bool) Job {
	job := Job{Ranks: ranks, RanksPerHost: 8, Steps: 1000, Halo: halo, WorkNS: func(rank, step int) int64 {
		if rank == slow {
			return 30e6 + Jitter(rank, step, 2e6)
		}
		return 20e6 + Jitter(rank, step, 2e6)
	}}
	if halo {
		job.Steps = 100
	}
	return job
}

// Jitter is a number below limit that looks random, and is the same for the same rank and step.
func Jitter(rank, step int, limit int64) int64 {
	x := (uint64(rank)<<32 + uint64(step) + 1) * 0x9e3779b97f4a7c15
	x = (x ^ x>>31) * 0xbf58476d1ce4e5b9
	return int64((x ^ x>>29) % uint64(limit))
}

// Write makes dir the job's run folder.
func (j Job) Write(dir string) error {
	manifest := rundir.Manifest{
		Key: key, Command: []string{"srun", "-n", fmt.Sprint(j.Ranks), program}, Launcher: "srun", StartUnixNS: StartUnixNS,
	}
	if !rundir.IsFree(dir) {
		return fmt.Errorf("%s: %w", dir, rundir.ErrUsed)
	}
	if err := rundir.Claim(dir, manifest); err != nil {
		return err
	}
	// No rank is more than a step's slack behind the slowest worker, and all start the next step together.
	starts := make([]int64, j.Steps+1)
	for step := range j.Steps {
		var longest int64
		for rank := range j.Ranks {
			longest = max(longest, j.WorkNS(rank, step))
		}
		starts[step+1] = starts[step] + longest + j.exchangeNS() + 2*LatencyNS
	}
	faults := make([]error, j.Ranks)
	parallel.Each(j.Ranks, func(rank int) { faults[rank] = j.writeRank(dir, rank, starts) })
	return errors.Join(append(faults, rundir.WriteOutcome(dir, model.Exit{UnixNS: StartUnixNS + starts[j.Steps]}))...)
}

const key, program = "synthetic", "./simulated"

// neighbours are those on a torus: left, right, above and below.
func (j Job) neighbours(rank int) [4]int {
	row := int(math.Sqrt(float64(j.Ranks)))
	at := func(distance int) int { return (rank + j.Ranks + distance) % j.Ranks }
	return [4]int{at(-1), at(1), at(-row), at(row)}
}

func (j Job) writeRank(dir string, rank int, starts []int64) (err error) {
	host := rank / j.RanksPerHost
	header := rundir.Header{
		Key: key, Rank: rank, LocalRank: rank % j.RanksPerHost, Size: j.Ranks, Launcher: "srun",
		Host: fmt.Sprint("n", host), Machine: fmt.Sprint("n", host), Command: []string{program},
	}
	w, err := rundir.Create(dir, header, cmp.Or(j.MaxSize, math.MaxInt64),
		func(id trace.NameID) rundir.Name { return names[id] }, func(loss string) { err = errors.New(loss) })
	if err != nil {
		return err
	}
	w.AddComm(world, trace.Comm{ID: 1, Size: j.Ranks, Rank: rank})
	t := newCallEncoder(w)
	clock := j.Clocks[host]
	w.Now = func() rundir.Anchor { return clock.anchorAt(int64(t.end)) }
	facts := rundir.Facts{Probed: true, World: &model.World{Rank: rank, Size: j.Ranks, Library: "MPICH"}}
	flushNS := j.FlushNS
	if flushNS == 0 && j.MaxSize > 0 {
		flushNS = 250e6
	}
	var flushed int64
	for step := range j.Steps {
		if flushNS > 0 && starts[step]-flushed >= flushNS {
			flushed = starts[step]
			t.flush()
			w.Flush(facts, rundir.State{Anchor: clock.anchorAt(flushed), Totals: t.usedTotals()})
		}
		j.addStep(t, rank, step, starts[step], starts[step+1])
	}
	t.flush()
	end := clock.anchorAt(starts[j.Steps])
	facts.Exit = &model.Exit{UnixNS: int64(end.UnixNS)}
	w.Close(facts, rundir.State{Anchor: end, Totals: t.usedTotals()})
	return err
}

func (c Clock) anchorAt(ticks int64) rundir.Anchor {
	elapsed := ticks + int64(float64(ticks)*c.DriftPPM/1e6)
	return rundir.Anchor{
		Ticks: uint64(ticks), UnixNS: uint64(StartUnixNS + c.OffsetNS + elapsed),
		ElapsedTicks: uint64(ticks), ElapsedNS: uint64(elapsed),
	}
}
