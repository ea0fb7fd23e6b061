package main

import (
	"fmt"
	"log"
	"path/filepath"

	"github.com/rankprof/rankprof/internal/base/scalar"
)

// costOfACall returns the CPU time that a call adds to its thread.
func (b *bench) costOfACall(mpi string) (float64, []row) {
	const calls, repeats = 1_000_000, 9
	log.Printf("timing %d calls of MPI_Allreduce on %s, %d times", calls, mpi, repeats)
	launch := []string{"mpirun." + mpi, "-n", "1"}
	program := []string{"./calls." + mpi, fmt.Sprint(calls)}
	var ratios, ours, theirs, ourBytes, theirBytes []float64
	for range repeats {
		// The machine's speed drifts, so each figure is compared only with its neighbours in time.
		alone := number(b.run(append(launch, program...)...).stdout)
		result, folder := b.profiled(append(launch, program...)...)
		if _, counted := b.countCalls(folder); counted < calls {
			log.Fatalf("%s holds only %d calls", folder, counted)
		}
		ours = append(ours, number(result.stdout)-alone)
		ourBytes = append(ourBytes, sizeAndRemove(folder)/calls)
		theirs = append(theirs,
			number(b.run(append(append(launch, "eztrace", "-t", mpi, "-o", "traces"), program...)...).stdout)-alone)
		ratios = append(ratios, ours[len(ours)-1]/theirs[len(theirs)-1])
		theirBytes = append(theirBytes, sizeAndRemove(filepath.Join(b.dir, "traces"))/calls)
	}
	added := scalar.HighMedian(ours)
	theirAdded := scalar.HighMedian(theirs)
	return added, []row{
		{
			"time added to a call, " + mpi, fmt.Sprintf("%.0f ns, ratio %.2f", added, scalar.HighMedian(ratios)),
			fmt.Sprintf("EZTrace %.0f ns", theirAdded),
			"1/5 of EZTrace's", scalar.HighMedian(ratios) <= 1.0/5,
		},
		{
			"bytes a call on disk, " + mpi, fmt.Sprintf("%.1f", scalar.HighMedian(ourBytes)),
			fmt.Sprintf("EZTrace %.1f", scalar.HighMedian(theirBytes)),
			"4", scalar.HighMedian(ourBytes) <= 4,
		},
	}
}
