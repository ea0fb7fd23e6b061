package main

import (
	"fmt"
	"log"
	"os"
	"strings"
	"text/tabwriter"

	"github.com/rankprof/rankprof/internal/analysis"
	"github.com/rankprof/rankprof/internal/base/lists"
	"github.com/rankprof/rankprof/internal/base/parallel"
	"github.com/rankprof/rankprof/internal/base/words"
	"github.com/rankprof/rankprof/internal/model"
	"github.com/rankprof/rankprof/internal/planted"
	"github.com/rankprof/rankprof/internal/report"
)

// diagnosis judges the findings on generated jobs. docs/testing.md gives the method, and the variables.
func (b *bench) diagnosis() (rows []row) {
	simulated := os.Getenv("RANKPROF_SEEDS")
	real := os.Getenv("RANKPROF_REAL_SEEDS")
	if simulated == "" && real == "" {
		simulated = "1-1000"
		real = "1-28"
	}
	if simulated != "" {
		rows = simulatedJobs(seedsIn(simulated))
	}
	if real != "" {
		rows = append(rows, b.realJobs(seedsIn(real))...)
	}
	return rows
}

func seedsIn(list string) (seeds []int) {
	const most = 1_000_000
	chosen, err := model.ParseRankSet(list)
	for seed := 0; err == nil && len(chosen) > 0 && seed < most; seed++ {
		if chosen.Has(seed) {
			seeds = append(seeds, seed)
		}
	}
	if len(seeds) == 0 {
		log.Fatalf("%q is no list of seeds below %d; write one such as 7,101-200", list, most)
	}
	return seeds
}

// mostInDetail is the number of seeds up to which each job is printed with its findings.
const mostInDetail = 5

func simulatedJobs(seeds []int) []row {
	log.Printf("simulating %s", words.Count(len(seeds), "job"))
	verdicts := make([]planted.Verdict, len(seeds))
	details := make([]string, len(seeds))
	parallel.Each(len(seeds), func(i int) {
		c := value(planted.Simulated(seeds[i]))
		rep := analysis.Report(c.Outcome.Recording(), model.Filter{})
		verdicts[i] = c.Judge(rep)
		if len(seeds) <= mostInDetail {
			details[i] = inDetail(c, rep)
		}
	})
	fmt.Print(strings.Join(details, ""))
	printByCause(verdicts)
	score := planted.ScoreOf(verdicts)
	return []row{
		{"right first findings, simulated", score.Right.String(), "", "98%", score.Right.Percent() >= 98},
		{"false warnings, simulated", score.Warned.String(), "", "1%", score.Warned.Percent() <= 1},
		{what: "gains within 10 points of the twin's, simulated", ours: score.Gains.String()},
		{what: "replays within 2% of the measured time, simulated", ours: score.Replays.String()},
	}
}

func inDetail(c *planted.Case, rep *report.Report) string {
	text := c.String()
	percent := func(ns int64) float64 { return 100 * float64(ns) / float64(*rep.Run.WallNS) }
	text += fmt.Sprintf("the report on its %s:\n", words.Duration(*rep.Run.WallNS))
	for _, f := range rep.Findings {
		text += fmt.Sprintf("  %s %s, ranks %v", f.Severity, f.ID, f.Ranks)
		if f.GainNS != nil {
			text += fmt.Sprintf(", gains %.1f%%", percent(*f.GainNS))
		}
		text += fmt.Sprintf(": %s\n    %s\n", f.Summary, f.Fix)
	}
	if r := rep.Replay; r != nil {
		text += fmt.Sprintf("  replayed %s as %s, covering %.0f%%\n", words.Duration(r.MeasuredNS),
			words.Duration(r.ReplayedNS), 100*r.Covered)
		for _, change := range r.Changes {
			text += fmt.Sprintf("    %.1f%% by %s: %s\n", percent(change.GainNS), change.ID, change.Change)
		}
	}
	return text + "\n"
}

// printByCause gives each cause's shares, and the seeds of what was missed.
func printByCause(verdicts []planted.Verdict) {
	const mostSeeds = 12
	few := func(seeds []int) string { return fmt.Sprint(lists.First(seeds, mostSeeds)) }
	byLabel, labels := lists.GroupBy(verdicts, func(v planted.Verdict) string { return v.Label })
	lines := []string{"cause\tright\tgain within 10 points\treplay within 2%"}
	var misses []string
	for _, label := range lists.Set(labels) {
		own := byLabel[label]
		score := planted.ScoreOf(own)
		if own[0].IsHealthy {
			quiet := planted.Share{Count: len(score.Warned.Others), Of: len(own)}
			lines = append(lines, fmt.Sprintf("%s\t%v\t\t%v", label, quiet, score.Replays))
		} else {
			lines = append(lines, fmt.Sprintf("%s\t%v\t%v\t%v", label, score.Right, score.Gains, score.Replays))
		}
		byFault, faults := lists.GroupBy(own, kindOfMiss)
		for _, fault := range lists.Set(faults) {
			seeds := lists.Map(byFault[fault], func(v planted.Verdict) int { return v.Seed })
			if fault != "" {
				misses = append(misses, fmt.Sprintf("%s\t%s\t%d\t%s", label, fault, len(seeds), few(seeds)))
			}
		}
	}
	printTable(lines)
	if len(misses) > 0 {
		printTable(append([]string{"cause\tthe report\tjobs\tfirst seeds"}, misses...))
	}
}

// kindOfMiss is the worst that is wrong, without the job's own ranks and names.
func kindOfMiss(v planted.Verdict) string {
	switch {
	case strings.HasPrefix(v.Fault, "blames rank"):
		return "blames other ranks"
	case strings.HasPrefix(v.Fault, "does not name"):
		return "does not name the place"
	case v.Fault != "":
		return v.Fault
	case !v.IsHealthy && !v.HasGain():
		return "is right, with another gain"
	case !v.HasReplay():
		return "is right, with another replayed time"
	default:
		return ""
	}
}

func printTable(lines []string) {
	table := tabwriter.NewWriter(os.Stdout, 0, 0, 2, ' ', 0)
	value(fmt.Fprintln(table, strings.Join(lines, "\n")+"\n"))
	must(table.Flush())
}
