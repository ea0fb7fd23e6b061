package planted

import (
	"testing"

	"github.com/rankprof/rankprof/internal/finding"
	"github.com/rankprof/rankprof/internal/model"
	"github.com/rankprof/rankprof/internal/report"
	"github.com/rankprof/rankprof/internal/trace"
)

func TestEachSeedHasOneJobAndASoundRecording(t *testing.T) {
	for seed := range 2 * len(causes) {
		for _, generate := range []func(int) (*Case, error){Simulated, Real} {
			c, err := generate(seed)
			if err != nil {
				t.Fatal(err)
			}
			if again, _ := generate(seed); again.String() != c.String() || again.Outcome.WallNS != c.Outcome.WallNS {
				t.Errorf("%s\nwas then\n%s", c, again)
			}
			checkRecording(t, seed, c.Outcome.Recording())
		}
	}
}

// checkRecording demands what holds of a real one: totals count all calls, and each message is sent and received.
func checkRecording(t *testing.T, seed int, run *model.Run) {
	t.Helper()
	parts := map[trace.RequestKind]int{}
	var dropped int64
	for _, rank := range run.Ranks {
		missing := -rank.Dropped
		for _, total := range rank.Totals {
			missing += total.Calls
		}
		query := trace.Query{Kinds: trace.AllKinds, Window: rank.Life(), Requests: true}
		err := rank.Trace.Scan(query, func(_ *trace.Record, requests []trace.RequestEvent) {
			missing--
			for _, request := range requests {
				parts[request.Kind]++
			}
		})
		if err != nil || missing != 0 {
			t.Errorf("seed %d: rank %d lacks %d calls (%v)", seed, rank.Rank, missing, err)
		}
		if off := rank.History[len(rank.History)-1].MPINS - rank.Threads[0].MPINS; max(off, -off) > rank.WallNS/1000 {
			t.Errorf("seed %d: the history of rank %d is %d ns off its totals", seed, rank.Rank, off)
		}
		dropped += rank.Dropped
	}
	if dropped == 0 && parts[trace.Sent] != parts[trace.Received] {
		t.Errorf("seed %d: %d messages were sent, and %d received", seed, parts[trace.Sent], parts[trace.Received])
	}
}

func TestTheJudgeWantsTheCauseItsRanksAndItsName(t *testing.T) {
	sick := &Case{Cause: finding.Straggler, Ranks: []int{2}, Names: []string{"relax_grid"}, Gain: 0.3}
	warning := func(id finding.ID, summary string, gainNS int64, ranks ...int) finding.Finding {
		return finding.Finding{ID: id, Severity: finding.Warning, Summary: summary, Ranks: ranks, GainNS: &gainNS}
	}
	right := warning(finding.Straggler, "in relax_grid", 35, 2)
	note := finding.Finding{ID: finding.PartialTimeline, Severity: finding.Info}
	for _, test := range []struct {
		of       *Case
		findings []finding.Finding
		fault    string
		hasGain  bool
	}{
		{sick, []finding.Finding{right, note}, "", true},
		{sick, []finding.Finding{warning(finding.Straggler, "in relax_grid", 41, 2)}, "", false},
		{sick, []finding.Finding{note}, "no warning", false},
		{sick, []finding.Finding{warning(finding.Stall, "in relax_grid", 30, 2), right}, "says stall", false},
		{sick, []finding.Finding{warning(finding.Straggler, "in relax_grid", 30)}, "blames no rank", true},
		{sick, []finding.Finding{warning(finding.Straggler, "in relax_grid", 30, 1)}, "blames rank 1", true},
		{sick, []finding.Finding{warning(finding.Straggler, "in main", 30, 2)}, "does not name relax_grid", true},
		{&Case{}, []finding.Finding{note}, "", false},
		{&Case{}, []finding.Finding{right}, "says straggler", false},
	} {
		v := test.of.Judge(&report.Report{Run: report.RunSummary{WallNS: new(int64(100))}, Findings: test.findings})
		if v.Fault != test.fault || v.HasGain() != test.hasGain || v.HasReplay() {
			t.Errorf("%+v: got %+v, want %q", test.findings, v, test.fault)
		}
	}
}
