package main

import (
	"fmt"
	"log"
	"slices"
	"strings"

	"github.com/rankprof/rankprof/internal/base/scalar"
)

var twoRanks = []string{"mpirun.openmpi", "-n", "2"}

func lammpsFor(steps int) []string {
	return []string{
		"lmp", "-log", "none", "-screen", "none", "-in", inCheckout("examples/in.lj"), "-var", "steps", fmt.Sprint(steps),
	}
}

// lammps computes the overhead from its parts, because whole runs differ by far more than 2% on a shared machine.
func (b *bench) lammps(nsPerCall float64) []row {
	const repeats, short, long = 5, 1000, 10000
	nsPerSample := b.costOfASample()
	log.Printf("running LAMMPS on 2 ranks, %d times", 3*repeats+1)
	var shares, sizes, ours, alone, control []float64
	for range repeats {
		alone = append(alone, b.run(slices.Concat(twoRanks, lammpsFor(short))...).wall.Seconds())
		run := b.recordLAMMPS(short, nsPerCall, nsPerSample)
		control = append(control, b.run(slices.Concat(twoRanks, lammpsFor(short))...).wall.Seconds())
		shares = append(shares, run.percent)
		ours = append(ours, run.seconds)
		sizes = append(sizes, run.bytesPerCall)
	}
	longRun := b.recordLAMMPS(long, nsPerCall, nsPerSample)
	return []row{
		{what: "time that a stack sample takes from its thread", ours: fmt.Sprintf("%.1f us", nsPerSample/1e3)},
		{
			"CPU time added to LAMMPS", fmt.Sprintf("%.2f%%", scalar.HighMedian(shares)), "", "2%",
			scalar.HighMedian(shares) <= 2,
		},
		{
			"CPU time added to LAMMPS, ten times the steps", fmt.Sprintf("%.2f%%", longRun.percent), "", "2%",
			longRun.percent <= 2,
		},
		{
			"bytes a call on disk, LAMMPS", fmt.Sprintf("%.1f", scalar.HighMedian(sizes)), "", "16",
			scalar.HighMedian(sizes) <= 16,
		},
		{
			what: "wall time of LAMMPS", ours: fmt.Sprintf("%.2f s", scalar.HighMedian(ours)),
			beside: fmt.Sprintf("%.2f s alone, %.2f s alone again", scalar.HighMedian(alone), scalar.HighMedian(control)),
		},
	}
}

type recordedLAMMPS struct{ percent, seconds, bytesPerCall float64 }

func (b *bench) recordLAMMPS(steps int, nsPerCall, nsPerSample float64) recordedLAMMPS {
	// Prints the CPU seconds of a supervisor together with its rank.
	timed := []string{"bash", "-c", `TIMEFORMAT=$'%U\n%S'; { time "$@" 2>/dev/null; } 2>&1`, "bash"}
	result, folder := b.profiled(slices.Concat(twoRanks, timed, []string{b.rankprof, "run", "--"}, lammpsFor(steps))...)
	report, calls := b.countCalls(folder)
	var ranksNS, samples float64
	for _, rank := range report.Ranks {
		ranksNS += float64(*rank.CPUNS)
		samples += float64(rank.Sampling.Samples + rank.Sampling.Lost)
	}
	supervisorsNS := -ranksNS
	for line := range strings.Lines(result.stdout) {
		supervisorsNS += number(line) * 1e9
	}
	addedNS := float64(calls)*nsPerCall + samples*nsPerSample + supervisorsNS
	return recordedLAMMPS{100 * addedNS / ranksNS, result.wall.Seconds(), sizeAndRemove(folder) / float64(calls)}
}
