package main

import (
	"fmt"
	"log"
	"slices"

	"github.com/rankprof/rankprof/internal/base/scalar"
)

var twoRanks = []string{"mpirun.openmpi", "-n", "2"}

func lammpsFor(steps int) []string {
	return []string{
		"lmp", "-log", "none", "-screen", "none", "-in", inCheckout("examples/in.lj"), "-var", "steps", fmt.Sprint(steps),
	}
}

// timedLAMMPS is a line for `rankprof run` to stand in front of. Open MPI puts the timer before each rank's supervisor.
func (b *bench) timedLAMMPS(steps int) []string {
	return slices.Concat(twoRanks, []string{"--mca", "orte_fork_agent", b.timer("ranks")}, lammpsFor(steps))
}

func (b *bench) lammps() []row {
	const repeats, steps, target = 5, 1000, 1.5
	log.Printf("running LAMMPS on 2 ranks, %d times", 4*repeats)
	plain := slices.Concat(twoRanks, lammpsFor(steps))
	// Here each rank has to search for a GPU profiler itself, which the outer run otherwise does once.
	inner := slices.Concat([]string{b.timer("launcher")}, twoRanks, []string{b.timer("ranks"), b.rankprof, "run", "--"},
		lammpsFor(steps))
	var inFront, behind []overhead
	var sizes, ours, alone, control, outer []float64
	for range repeats {
		alone = append(alone, b.run(plain...).wall.Seconds())
		run, _ := b.overheadOf(b.timedLAMMPS(steps)...)
		control = append(control, b.run(plain...).wall.Seconds())
		inFront = append(inFront, run)
		ours = append(ours, run.seconds)
		sizes = append(sizes, run.bytesPerCall)
		run, whole := b.overheadOf(inner...)
		behind = append(behind, run)
		outer = append(outer, whole.cpu.Seconds()-b.timed("launcher"))
	}
	return []row{
		{what: "time that a stack sample takes from its thread", ours: fmt.Sprintf("%.1f us", b.nsPerSample/1e3)},
		medianOverhead(inFront).row("CPU time added to LAMMPS", target),
		medianOverhead(behind).row("the same, with rankprof behind the launcher", target),
		{what: "CPU time of the outer run and its report", ours: fmt.Sprintf("%.0f ms", 1e3*scalar.HighMedian(outer))},
		{
			"bytes a call on disk, LAMMPS", fmt.Sprintf("%.1f", scalar.HighMedian(sizes)), "", "4",
			scalar.HighMedian(sizes) <= 4,
		},
		{
			what: "wall time of LAMMPS", ours: fmt.Sprintf("%.2f s", scalar.HighMedian(ours)),
			beside: fmt.Sprintf("%.2f s alone, %.2f s alone again", scalar.HighMedian(alone), scalar.HighMedian(control)),
		},
	}
}
