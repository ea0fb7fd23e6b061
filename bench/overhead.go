package main

import (
	"cmp"
	"fmt"
	"log"
	"os"
	"path/filepath"
	"slices"
	"strings"
)

// Whole runs differ by far more than the overhead on a shared machine, so that is added up from its parts:
// (calls × the cost of a call + interrupts × the cost of a sample + the CPU time of the ranks' supervisors, witnesses
// and recorders, from start to exit) ÷ the ranks' CPU time.

// overhead has those parts, in seconds for all ranks together.
type overhead struct {
	ranks, calls, samples, helpers float64
	seconds, bytesPerCall          float64 // of the whole run
}

func (o overhead) percent() float64 { return 100 * (o.calls + o.samples + o.helpers) / o.ranks }

func (o overhead) row(what string, target float64) row {
	parts := fmt.Sprintf("calls %.0f + samples %.0f + own processes %.0f ms, of %.1f s in %.1f s",
		o.calls*1e3, o.samples*1e3, o.helpers*1e3, o.ranks, o.seconds)
	return row{what, fmt.Sprintf("%.2f%%", o.percent()), parts, fmt.Sprintf("%.1f%%", target), o.percent() <= target}
}

func medianOverhead(runs []overhead) overhead {
	slices.SortFunc(runs, func(a, b overhead) int { return cmp.Compare(a.percent(), b.percent()) })
	return runs[len(runs)/2]
}

// timer returns a command that runs its arguments, and adds their CPU seconds, children included, to a file.
func (b *bench) timer(file string) string {
	script := filepath.Join(b.dir, "time-"+file)
	text := "#!/bin/bash\nTIMEFORMAT=$'%U\\n%S'\n{ time \"$@\" 2>&3; } 3>&2 2>>" + file + "\n"
	must(os.WriteFile(script, []byte(text), 0o700))
	return script
}

// timed sums and removes a timer's file.
func (b *bench) timed(file string) (seconds float64) {
	path := filepath.Join(b.dir, file)
	for line := range strings.Lines(string(value(os.ReadFile(path)))) {
		seconds += number(line)
	}
	must(os.Remove(path))
	return seconds
}

// overheadOf records a line that starts each rank's supervisor through the timer "ranks".
func (b *bench) overheadOf(line ...string) (overhead, outcome) {
	if b.nsPerCall == 0 {
		b.nsPerCall, _ = b.costOfACall("openmpi")
	}
	if b.nsPerSample == 0 {
		b.nsPerSample = b.costOfASample()
	}
	result, folder := b.profiled(line...)
	rep, calls := b.countCalls(folder)
	o := overhead{calls: float64(calls) * b.nsPerCall / 1e9, seconds: result.wall.Seconds()}
	for _, rank := range rep.Ranks {
		if rank.Sampling.Interrupts == 0 {
			log.Fatalf("rank %d of %s was not sampled by perf events", rank.Rank, folder)
		}
		o.ranks += float64(*rank.CPUNS) / 1e9
		o.samples += float64(rank.Sampling.Interrupts) * b.nsPerSample / 1e9
	}
	o.helpers = b.timed("ranks") - o.ranks
	o.bytesPerCall = sizeAndRemove(folder) / float64(max(1, calls))
	return o, result
}

// long measures jobs of two minutes.
func (b *bench) long() []row {
	const seconds, target, trialSteps = 120, 0.4, 2000
	trial, _ := b.overheadOf(b.timedLAMMPS(trialSteps)...)
	log.Print("running LAMMPS and a training job for two minutes each")
	lammps, _ := b.overheadOf(b.timedLAMMPS(int(trialSteps * seconds / (trial.ranks / 2)))...)
	training, _ := b.overheadOf(tool("torch/bin/torchrun"), "--nproc-per-node", "2", "--master-addr", "127.0.0.1",
		"--no-python", b.timer("ranks"), b.rankprof, "run", "--",
		tool("torch/bin/python"), inCheckout("bench/testdata/training.py"), fmt.Sprint(seconds))
	return []row{
		lammps.row("CPU time added to two minutes of LAMMPS", target),
		training.row("CPU time added to two minutes of training", target),
	}
}
