package planted

import (
	"testing"

	"github.com/rankprof/rankprof/internal/analysis"
	"github.com/rankprof/rankprof/internal/base/parallel"
	"github.com/rankprof/rankprof/internal/model"
)

func TestTheFirstWarningNamesWhatWasPlanted(t *testing.T) {
	// These seeds are not the benchmark's.
	const firstSeed, jobs = 5001, 200
	verdicts := make([]Verdict, jobs)
	parallel.Each(jobs, func(i int) {
		c, err := Simulated(firstSeed + i)
		if err != nil {
			t.Error(err)
			return
		}
		verdicts[i] = c.Judge(analysis.Report(c.Outcome.Recording(), model.Filter{}))
	})
	if score := ScoreOf(verdicts); score.Right.Percent() < 97 || score.Warned.Percent() > 1 {
		t.Errorf("right first findings: %v; false warnings: %v", score.Right, score.Warned)
		for _, v := range verdicts {
			if v.Fault != "" {
				t.Logf("seed %d, %s: %s", v.Seed, v.Label, v.Fault)
			}
		}
	}
}
