package job

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/rankprof/rankprof/internal/base/words"
	"github.com/rankprof/rankprof/internal/record/profiler"
	"github.com/rankprof/rankprof/internal/rundir"
	"github.com/rankprof/rankprof/internal/system/counters"
	"github.com/rankprof/rankprof/internal/system/launch"
)

// placeOf says whether this process is inside a launcher, where it cannot run its program again, and whether the job
// has ranks at all.
func (j *job) placeOf(id launch.Identity, isRank bool) (inside, hasRanks bool) {
	targets := j.profiling.targets
	// Even a lone rank cannot meet its launcher's MPI a second time.
	isPlain := len(targets) == 1 && targets[0].IsNative() && !targets[0].UsesMPI
	inside = isRank || id.Launcher != "" && id.Launcher != launch.ByHand &&
		(j.line == nil || j.line.Kind == launch.Container) && !isPlain
	return inside, inside || j.line != nil || len(targets) != 1 || targets[0].StartsLauncher
}

// planPasses works out which counters each launch collects.
func (j *job) planPasses(hasRanks bool) error {
	p := &j.profiling
	if resumed := p.resumed; resumed != nil && j.Request.IsDefault() && len(j.Counters) == 0 {
		p.adopt(resumed.Plan)
	} else if err := j.makePlan(hasRanks); err != nil {
		return err
	}
	if p.plan == nil && (j.Spread || j.Resume) {
		return errors.New("--spread and --resume are for passes of counters; add --counters")
	}
	return nil
}

// fitPlanToTool plans again without the counters that the chosen tool does not define.
func (j *job) fitPlanToTool() error {
	p := &j.profiling
	if len(p.wanted) == 0 {
		return nil
	}
	passes, left, err := counters.PlanKnown(p.wanted, p.plan.GPU, p.tool.Knows(p.request, j.env))
	if err != nil {
		return fmt.Errorf("--counters with %s: %w", p.tool.Path, err)
	}
	if len(left) > 0 {
		p.note("this release of %s does not define %s for %s (%s), so the metrics that need them will be unknown",
			p.tool.Label(), words.Count(len(left), "counter"), p.plan.GPU, words.List(left, 3))
		p.plan.Passes = passes
		p.plan.Spread = j.Spread && len(passes) > 1
		p.adopt(p.plan)
	}
	return nil
}

// checkPasses announces the plan, or refuses a replay that would break the job.
func (j *job) checkPasses(id launch.Identity, inside, hasRanks bool) error {
	p := &j.profiling
	request := &j.profiling.request
	if p.plan == nil {
		return nil
	}
	if err := j.checkResumedPlan(); err != nil {
		return err
	}
	switch count := len(p.plan.Passes); {
	case p.plan.Launches() > 1 && (inside || j.rendezvous() != ""):
		return j.replayRefusal(id, inside)
	case p.plan.Spread && !hasRanks && !p.targets[0].Unclear:
		return fmt.Errorf(
			"--spread gives %d passes to as many ranks, and there is no launcher on this line.\n"+
				"Leave it out, and the program runs once for each pass", count)
	case p.plan.Spread:
		p.note("counters%s: %d passes, spread over the ranks of one launch", p.forGPU(), count)
		if size, bounded := request.Limit(); bounded && request.Chosen(size) < count {
			return errors.New(tooFewRanks(*request, size))
		}
	case count == 1:
		p.note("counters%s: 1 pass", p.forGPU())
	default:
		p.note("counters%s: %d passes, so the command runs %[2]d times", p.forGPU(), count)
	}
	return nil
}

func (p *profiling) forGPU() string {
	if p.plan.GPU == "" {
		return ""
	}
	return " for " + p.plan.GPU
}

func tooFewRanks(request profiler.Request, size int) string {
	return fmt.Sprintf(
		"--spread has %d passes for %s, so some would not be collected. "+
			"Profile more ranks, ask for fewer counters, or leave --spread out",
		len(request.Passes), words.Count(request.Chosen(size), "rank"))
}

func (p *profiling) adopt(plan *rundir.Plan) {
	p.plan = plan
	p.request = profiler.Request{
		With: plan.With, Ranks: plan.Ranks, Kernel: plan.Kernel, ToolArgs: plan.ToolArgs, Filters: plan.Filters,
		GPU:   plan.GPU,
		Steps: p.request.Steps, Seconds: p.request.Seconds,
	}
	for _, pass := range plan.Passes {
		p.request.Passes = append(p.request.Passes, strings.Join(pass, " "))
	}
}

func (j *job) makePlan(hasRanks bool) error {
	p := &j.profiling
	request := j.Request
	wanted := j.Counters
	if request.With == profiler.Compute {
		p.toolReplays = !hasRanks && len(wanted) == 0 && !j.Spread && !j.Resume
		if p.toolReplays {
			return nil
		}
		more, err := request.InPlaceOfCompute()
		if err != nil {
			return err
		}
		wanted = slices.Concat(wanted, more)
		if len(wanted) == 0 {
			wanted = []string{"all"}
		}
		p.note("rocprof-compute would replay inside each rank, which breaks MPI; "+
			"rankprof runs the passes itself, as with --counters %s", strings.Join(wanted, ","))
	}
	plan := &rundir.Plan{}
	switch {
	case len(wanted) == 0:
		err := request.TakePasses()
		p.toolReplays = errors.Is(err, profiler.ErrReplays) && !hasRanks
		if err != nil && !p.toolReplays {
			return err
		}
		for _, pass := range request.Passes {
			plan.Passes = append(plan.Passes, strings.Fields(pass))
		}
	case slices.Contains([]string{profiler.None, profiler.Torch, profiler.Systems}, request.With):
		return fmt.Errorf(
			"--with %s collects no counters for rankprof; leave it out, or name rocprofv3, rocprofv2 or rocprof", request.With)
	case request.NamesCounters():
		return errors.New("--counters and --tool-arg both name counters; give them all to --counters")
	default:
		var err error
		if plan.GPU, err = j.gpu(); err != nil && j.Request.With == profiler.Compute {
			return fmt.Errorf(
				"rocprof-compute would replay inside each rank, which breaks MPI, so rankprof runs the passes itself; but %w", err)
		} else if err != nil {
			return err
		}
		if plan.Passes, err = counters.Plan(wanted, plan.GPU); err != nil {
			return fmt.Errorf("--counters: %w", err)
		}
		p.wanted = wanted
	}
	if len(plan.Passes) > 0 {
		plan.Spread = j.Spread && len(plan.Passes) > 1
		plan.Ranks = request.Ranks
		plan.Kernel = request.Kernel
		plan.ToolArgs = request.ToolArgs
		plan.Filters = request.Filters
		if !request.IsAuto() {
			plan.With = request.With
		}
		p.adopt(plan)
	}
	return nil
}
