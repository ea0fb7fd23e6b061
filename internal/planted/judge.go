package planted

import (
	"fmt"
	"math"
	"slices"
	"strings"

	"github.com/rankprof/rankprof/internal/base/lists"
	"github.com/rankprof/rankprof/internal/base/scalar"
	"github.com/rankprof/rankprof/internal/base/words"
	"github.com/rankprof/rankprof/internal/finding"
	"github.com/rankprof/rankprof/internal/report"
)

// How far a report's figures may be off, as a share of the run's time.
const (
	gainTolerance   = 0.10
	replayTolerance = 0.02
)

// Verdict is how a report did on a case.
type Verdict struct {
	Seed  int
	Label string
	// IsHealthy is set if nothing was planted.
	IsHealthy bool
	// Fault says what is wrong with the first warning, and is "" if nothing is.
	Fault string
	// Gain is the share of the run's time that the twin wins. Predicted is that of a first warning with the right id.
	Gain      float64
	Predicted *float64
	// ReplayError is the share by which the replay with nothing changed is off; nil if there was none.
	ReplayError *float64
}

// Judge compares a report with the truth.
func (c *Case) Judge(r *report.Report) Verdict {
	v := Verdict{Seed: c.Seed, Label: c.Label(), IsHealthy: c.Cause == "", Gain: c.Gain}
	if r.Replay != nil && r.Replay.MeasuredNS > 0 {
		v.ReplayError = new(float64(r.Replay.ReplayedNS)/float64(r.Replay.MeasuredNS) - 1)
	}
	first := slices.IndexFunc(r.Findings, func(f finding.Finding) bool { return f.Severity != finding.Info })
	if first < 0 {
		if !v.IsHealthy {
			v.Fault = "no warning"
		}
		return v
	}
	f := r.Findings[first]
	if f.ID == c.Cause && f.GainNS != nil {
		v.Predicted = new(float64(*f.GainNS) / float64(scalar.OrZero(r.Run.WallNS)))
	}
	isNamed := func(name string) bool { return strings.Contains(f.Summary+" "+f.Fix, name) }
	switch {
	case f.ID != c.Cause:
		v.Fault = "says " + string(f.ID)
	case len(f.Ranks) == 0 && len(c.Ranks) > 0:
		v.Fault = "blames no rank"
	case !slices.Equal(lists.Set(f.Ranks), lists.Set(c.Ranks)):
		v.Fault = "blames " + words.Ranks(f.Ranks)
	case len(c.Names) > 0 && !slices.ContainsFunc(c.Names, isNamed):
		v.Fault = "does not name " + c.Names[0]
	}
	return v
}

// HasGain reports whether the predicted gain is close to the twin's.
func (v Verdict) HasGain() bool {
	return v.Predicted != nil && math.Abs(*v.Predicted-v.Gain) <= gainTolerance
}

// HasReplay reports whether the replay with nothing changed is close to the measured time.
func (v Verdict) HasReplay() bool {
	return v.ReplayError != nil && math.Abs(*v.ReplayError) <= replayTolerance
}

// Share counts the cases of which something is true, and has the seeds of the others.
type Share struct {
	Count, Of int
	Others    []int
}

func shareOf(verdicts []Verdict, isSo func(Verdict) bool) Share {
	s := Share{Of: len(verdicts)}
	for _, v := range verdicts {
		if isSo(v) {
			s.Count++
		} else {
			s.Others = append(s.Others, v.Seed)
		}
	}
	return s
}

// Percent is 0 if there is no case.
func (s Share) Percent() float64 { return 100 * float64(s.Count) / float64(max(1, s.Of)) }

func (s Share) String() string { return fmt.Sprintf("%.1f%% (%d of %d)", s.Percent(), s.Count, s.Of) }

// Score sums up verdicts. Right and Gains are of the jobs with a cause, Warned of the healthy, and Replays of all.
type Score struct{ Right, Gains, Warned, Replays Share }

// ScoreOf sums up some verdicts.
func ScoreOf(verdicts []Verdict) Score {
	sick := lists.Where(verdicts, func(v Verdict) bool { return !v.IsHealthy })
	sound := lists.Where(verdicts, func(v Verdict) bool { return v.IsHealthy })
	return Score{
		Right: shareOf(sick, func(v Verdict) bool { return v.Fault == "" }), Gains: shareOf(sick, Verdict.HasGain),
		Warned: shareOf(sound, func(v Verdict) bool { return v.Fault != "" }), Replays: shareOf(verdicts, Verdict.HasReplay),
	}
}
