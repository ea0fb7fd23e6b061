package main

import (
	"cmp"
	_ "embed"
	"fmt"
	"log"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"

	"github.com/rankprof/rankprof/internal/base/lists"
	"github.com/rankprof/rankprof/internal/base/words"
	"github.com/rankprof/rankprof/internal/planted"
	"github.com/rankprof/rankprof/internal/planted/simulator"
	"github.com/rankprof/rankprof/internal/report"
)

//go:embed testdata/planted.c
var plantedSource string

// realJobs runs generated jobs and their cured twins, and each job again under the first release.
func (b *bench) realJobs(seeds []int) []row {
	log.Printf("running %s with their twins", words.Count(len(seeds), "real job"))
	must(os.WriteFile(filepath.Join(b.dir, "planted.c"), []byte(plantedSource), 0o600))
	b.run("mpicc.openmpi", "-O2", "-g", "-fopenmp", "-fno-optimize-sibling-calls", "-fno-ipa-icf", "-Wall", "-Wextra",
		"-Werror", fmt.Sprint("-DMOST_BYTES=", planted.MostRealBytes),
		"-DFUNCTIONS=X("+strings.Join(planted.Functions(), ") X(")+")", "planted.c", "-o", "planted")
	first := &bench{rankprof: inCheckout("build/first/rankprof"), dir: filepath.Join(b.dir, "first")}
	must(os.Mkdir(first.dir, 0o700))
	program := filepath.Join(b.dir, "planted")

	lines := []string{"seed\tcause\tjob\twall\ttwin gains\tpredicted\treplay\tfirst finding\tthat of the first release"}
	var ours, theirs []planted.Verdict
	for _, seed := range seeds {
		c := value(planted.Real(seed))
		// The twin is bound alike, or it would differ in more than its cure.
		binding := "none"
		if len(c.Job.Taken) > 0 {
			binding = "core"
		}
		rep := b.carryOut(program, binding, c.Job)
		if c.Cause != "" {
			c.Gain = 1 - float64(*b.carryOut(program, binding, c.Twin).Run.WallNS)/float64(*rep.Run.WallNS)
		}
		if len(seeds) <= mostInDetail {
			fmt.Print(inDetail(c, rep))
		}
		v := c.Judge(rep)
		line := fmt.Sprintf("%d\t%s\t%s, %d ranks\t%s\t%s\t%s\t%s\t", seed, v.Label, c.Job.Layout, c.Job.Ranks,
			words.Duration(*rep.Run.WallNS), asPercent(&v.Gain, !v.IsHealthy), asPercent(v.Predicted, true),
			asPercent(v.ReplayError, true))
		if !v.IsHealthy && c.Gain < planted.LeastGain {
			lines = append(lines, line+"not counted: the twin gains too little here\t")
			continue
		}
		old := c.Judge(first.carryOut(program, binding, c.Job))
		ours = append(ours, v)
		theirs = append(theirs, old)
		lines = append(lines, line+cmp.Or(v.Fault, "right")+"\t"+cmp.Or(old.Fault, "right"))
	}
	printTable(lines)
	score := planted.ScoreOf(ours)
	old := planted.ScoreOf(theirs)
	const beside = " by the first release"
	return []row{
		{what: "right first findings, real", ours: score.Right.String(), beside: old.Right.String() + beside},
		{what: "false warnings, real", ours: score.Warned.String(), beside: old.Warned.String() + beside},
		{"gains within 10 points of the twin's, real", score.Gains.String(), "", "all", len(score.Gains.Others) == 0},
		{"replays within 2% of the measured time, real", score.Replays.String(), "", "all", len(score.Replays.Others) == 0},
	}
}

func asPercent(share *float64, applies bool) string {
	if share == nil || !applies {
		return "-"
	}
	return fmt.Sprintf("%.1f%%", 100**share)
}

// carryOut runs a job under rankprof, beside the processes that are to take its cores.
func (b *bench) carryOut(program, binding string, job planted.Job) *report.Report {
	must(os.WriteFile(filepath.Join(b.dir, "script"), []byte(scriptOf(job.Program())), 0o600))
	for rank := range job.Taken {
		rival := exec.Command(program, "rival", fmt.Sprint(rank))
		must(rival.Start())
		defer func() {
			must(rival.Process.Kill())
			_ = rival.Wait() // it was killed
		}()
	}
	line := []string{"mpirun.openmpi", "-n", fmt.Sprint(job.Ranks), "--bind-to", binding}
	if job.CoresPerRank > 1 {
		line = append(line, "-x", "OMP_WAIT_POLICY=passive") // there are more threads than cores
	}
	_, folder := b.profiled(slices.Concat(line, []string{program, "script"})...)
	return new(b.reportOf(folder))
}

// scriptOf writes a program as planted.c reads it.
func scriptOf(program *simulator.Program) string {
	var script strings.Builder
	write := func(owner int, op simulator.Op) {
		value(fmt.Fprintln(&script, owner, op.Kind, op.Function, cmp.Or(op.Caller, "main"), op.NS, op.Bytes, op.Comm,
			op.Peer, op.From, op.Tag, op.FirstTask, op.TaskCount, filepath.Base(op.Path), len(op.ThreadNS),
			strings.Join(lists.Map(op.ThreadNS, func(ns int64) string { return fmt.Sprint(ns) }), " ")))
	}
	for _, task := range program.Tasks {
		write(simulator.Anyone, task)
	}
	for rank, ops := range program.Ranks {
		for _, op := range ops {
			write(rank, op)
		}
	}
	return script.String()
}
