package main

import (
	"fmt"
	"log"

	"github.com/rankprof/rankprof/internal/base/scalar"
)

// startUp times a whole run of a program that loads MPI and exits, its short report included.
func (b *bench) startUp() row {
	log.Print("timing start-up")
	var alone, ours []float64
	for range 31 {
		result, _ := b.profiled("./calls.openmpi")
		alone = append(alone, b.run("./calls.openmpi").wall.Seconds()*1e3)
		ours = append(ours, result.wall.Seconds()*1e3)
	}
	added := scalar.HighMedian(ours) - scalar.HighMedian(alone)
	return row{
		"start-up and exit added to a rank", fmt.Sprintf("%.0f ms", added),
		fmt.Sprintf("%.0f ms alone", scalar.HighMedian(alone)),
		"50 ms", added <= 50,
	}
}

// privateMemory counts the supervisor, its witness, the shared rings and the probe's part of the rank,
// after enough calls to have filled every buffer.
func (b *bench) privateMemory() row {
	log.Print("measuring memory")
	command := []string{"mpirun.openmpi", "-n", "1", "./calls.openmpi", "5000000", "memory"}
	var alone, ours []float64
	for range 3 {
		result, folder := b.profiled(command...)
		sizeAndRemove(folder)
		alone = append(alone, number(b.run(command...).stdout)/1e6)
		ours = append(ours, number(result.stdout)/1e6)
	}
	added := scalar.HighMedian(ours) - scalar.HighMedian(alone)
	return row{
		"private memory added to a rank", fmt.Sprintf("%.1f MB", added),
		fmt.Sprintf("%.1f MB alone", scalar.HighMedian(alone)),
		"20 MB", added <= 20,
	}
}
