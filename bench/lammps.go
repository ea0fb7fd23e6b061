package main

import (
	"fmt"
	"log"
	"path/filepath"
	"slices"
	"strings"
)

// lammps computes the overhead from its parts, because whole runs differ by far more than 2% on a shared machine.
func (b *bench) lammps(nsPerCall float64) []row {
	const repeats = 5
	log.Printf("running LAMMPS on 2 ranks, %d times", 3*repeats)
	launch := []string{"mpirun.openmpi", "-n", "2"}
	program := []string{"lmp", "-log", "none", "-screen", "none", "-in", value(filepath.Abs("examples/in.lj")), "-var", "steps", "1000"}
	// Prints the CPU seconds of a supervisor together with its rank.
	timed := []string{"bash", "-c", `TIMEFORMAT=$'%U\n%S'; { time "$@" 2>/dev/null; } 2>&1`, "bash"}
	nsPerSample := b.costOfASample()
	var shares, sizes, ours, alone, control []float64
	for range repeats {
		alone = append(alone, b.run(slices.Concat(launch, program)...).wall.Seconds())
		result, folder := b.profiled(slices.Concat(launch, timed, []string{b.rankprof, "run", "--"}, program)...)
		control = append(control, b.run(slices.Concat(launch, program)...).wall.Seconds())
		report, calls := b.countCalls(folder)
		var ranksNS, samples float64
		for _, rank := range report.Ranks {
			ranksNS, samples = ranksNS+float64(*rank.CPUNS), samples+float64(rank.Sampling.Samples+rank.Sampling.Lost)
		}
		supervisorsNS := -ranksNS
		for line := range strings.Lines(result.stdout) {
			supervisorsNS += number(line) * 1e9
		}
		shares = append(shares, 100*(float64(calls)*nsPerCall+samples*nsPerSample+supervisorsNS)/ranksNS)
		ours, sizes = append(ours, result.wall.Seconds()), append(sizes, sizeAndRemove(folder)/float64(calls))
	}
	return []row{
		{what: "time that a stack sample takes from its thread", ours: fmt.Sprintf("%.1f us", nsPerSample/1e3)},
		{"CPU time added to LAMMPS", fmt.Sprintf("%.2f%%", median(shares)), "", "2%", median(shares) <= 2},
		{"bytes a call on disk, LAMMPS", fmt.Sprintf("%.1f", median(sizes)), "", "16", median(sizes) <= 16},
		{
			what: "wall time of LAMMPS", ours: fmt.Sprintf("%.2f s", median(ours)),
			beside: fmt.Sprintf("%.2f s alone, %.2f s alone again", median(alone), median(control)),
		},
	}
}
