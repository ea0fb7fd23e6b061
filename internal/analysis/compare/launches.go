package compare

import (
	"fmt"
	"slices"

	"github.com/rankprof/rankprof/internal/base/words"
	"github.com/rankprof/rankprof/internal/finding"
	"github.com/rankprof/rankprof/internal/model"
)

// A Loader measures one of an input's launches; for "", the largest.
type Loader func(launch string) (*Run, error)

// EveryLaunch compares the largest launch of BASE with its counterpart, and adds the errors of the others.
// A job script may run several programs, and a gate must not pass because only a smaller one failed.
func EveryLaunch(loadBase, loadNext Loader, options Options) (*Result, error) {
	base, err := loadBase("")
	if err != nil {
		return nil, err
	}
	next, err := loadNext("")
	if err != nil {
		return nil, err
	}
	counterparts := pairLaunches(base.launches, next.launches)
	name := counterparts[base.launches[0].Name]
	if name != "" && name != next.launches[0].Name {
		next, err = loadNext(name)
	}
	if err != nil {
		return nil, err
	}
	r := Compare(base, next, options)
	if name == "" && len(base.launches) > 1 {
		r.addErrors(lackingLaunch(base.launches[0]))
	}
	judged := map[string]bool{next.launches[0].Name: true}
	for _, launch := range base.launches[1:] {
		other, err := loadBase(launch.Name)
		if err != nil {
			return nil, err
		}
		if other.isTinyBeside(base) {
			continue
		}
		name := counterparts[launch.Name]
		if name == "" {
			r.addErrors(lackingLaunch(launch))
			continue
		}
		counterpart, err := loadNext(name)
		if err != nil {
			return nil, err
		}
		judged[name] = true
		r.addErrors(inLaunch(name, Compare(other, counterpart, options).Findings))
	}
	for _, launch := range next.launches {
		if launch.Failed > 0 && !judged[launch.Name] {
			r.addErrors([]finding.Finding{failedLaunch(next.outline.Path, launch)})
		}
	}
	return r, nil
}

// launchesOf lists the run's own launch first. It leaves out scripts, and attempts that a restart replaced.
func launchesOf(run *model.Run) []model.Launch {
	own := model.Launch{Name: run.Launch}
	if len(run.Ranks) > 0 {
		own.Command = run.Ranks[0].Command
	}
	all := append([]model.Launch{own}, run.Others...)
	latest := map[string]int{}
	for _, launch := range all {
		first, attempt := model.Restart(launch.Name)
		latest[first] = max(latest[first], attempt)
	}
	return append(all[:1], slices.DeleteFunc(all[1:], func(launch model.Launch) bool {
		first, attempt := model.Restart(launch.Name)
		return launch.IsScript || attempt < latest[first]
	})...)
}

// pairLaunches gives NEW's name for each of BASE's launches. It goes by the command, then by the name,
// which for a run folder is only a number, and pairs the rest in order.
func pairLaunches(base, next []model.Launch) map[string]string {
	sameCommand := func(a, b model.Launch) bool { return len(a.Command) > 0 && slices.Equal(a.Command, b.Command) }
	sameName := func(a, b model.Launch) bool { return a.Name == b.Name }
	sameBoth := func(a, b model.Launch) bool { return sameCommand(a, b) && sameName(a, b) }
	anyTwo := func(_, _ model.Launch) bool { return true }
	counterparts := map[string]string{}
	single := slices.Clone(next)
	for _, match := range []func(a, b model.Launch) bool{sameBoth, sameCommand, sameName, anyTwo} {
		for _, launch := range base {
			i := slices.IndexFunc(single, func(other model.Launch) bool { return match(launch, other) })
			if i >= 0 && counterparts[launch.Name] == "" {
				counterparts[launch.Name] = single[i].Name
				single = slices.Delete(single, i, i+1)
			}
		}
	}
	return counterparts
}

// isTinyBeside is true of a step such as `srun mkdir`, whose time is noise.
func (m *Run) isTinyBeside(largest *Run) bool {
	isTiny := func(name total) bool { return m.totals[name] <= tinyShare*largest.totals[name] }
	return len(m.benchmark) == 0 && isTiny(wallTime) && isTiny(kernelTime)
}

func describeLaunch(launch model.Launch) string {
	if len(launch.Command) == 0 {
		return launch.Name
	}
	return fmt.Sprintf("%s (%s)", launch.Name, launch.Command[0])
}

func lackingLaunch(launch model.Launch) []finding.Finding {
	return incomplete([]string{"NEW lacks a launch that BASE has: " + describeLaunch(launch)})
}

func inLaunch(name string, findings []finding.Finding) []finding.Finding {
	for i, f := range findings {
		findings[i].Summary = fmt.Sprintf("launch %q: %s", name, f.Summary)
	}
	return findings
}

func failedLaunch(path string, launch model.Launch) finding.Finding {
	return finding.Finding{
		ID: finding.RankFailed, Severity: finding.Error,
		Summary: fmt.Sprintf("in NEW, %s of %s failed", words.Count(launch.Failed, "rank"), describeLaunch(launch)),
		Fix:     fmt.Sprintf("`%s` says how.", words.Command("rankprof", "report", path, "--launch", launch.Name)),
	}
}

// addErrors lets another launch's errors overrule a verdict that would pass.
func (r *Result) addErrors(findings []finding.Finding) {
	for _, f := range findings {
		if f.Severity != finding.Error {
			continue
		}
		if !finding.HasError(r.Findings) {
			r.Reason = f.Summary
			r.Verdict = Unknown
			if f.ID == Regression {
				r.Verdict = Slower
			}
		}
		r.Findings = finding.Sorted(append(r.Findings, f))
	}
}
