// Package install chooses, fetches, proves and sets up AMD's profilers, without root.
package install

import (
	"context"
	"errors"
	"os"
	"slices"
	"strings"

	"github.com/rankprof/rankprof/internal/finding"
	"github.com/rankprof/rankprof/internal/site/pkgrepo"
	"github.com/rankprof/rankprof/internal/system/loader"
	"github.com/rankprof/rankprof/internal/system/rocm"
	"github.com/rankprof/rankprof/internal/system/toolstore"
)

// A job is one run of install.
type job struct {
	Options
	result   *Result
	requests []request
	client   *pkgrepo.Client
	mirror   string        // --repo, as an origin
	keys     *pkgrepo.Keys // nil until they are needed
	lock     *lockFile     // nil unless there is one to repeat

	files  *loader.System
	system system
	python python
	inView []rocm.Install
	target target

	store    *toolstore.Store // nil in a dry run
	installs []toolstore.Install
	index    *pkgrepo.Index
	brought  []*Package
}

// A plan is one tool on its way.
type plan struct {
	*Choice
	product *rocm.Profiler
	// index is where further dependencies may come from, if anywhere.
	index   *pkgrepo.Index
	pins    *toolstore.Python
	install toolstore.Install
}

// Run installs all the tools or none. An error is wrong usage; a failure is a finding of the result.
func Run(ctx context.Context, options Options) (*Result, error) {
	j, err := newJob(options)
	if err != nil {
		return nil, err
	}
	err = j.findSite(ctx)
	if _, isFailure := errors.AsType[*finding.Failure](err); err != nil && !isFailure {
		return nil, err
	} else if err == nil {
		err = j.run(ctx)
	}
	if err != nil {
		if ctx.Err() != nil {
			err = ctx.Err()
		}
		// What was noted on the way is about an install that did not happen.
		j.result.Findings = slices.DeleteFunc(j.result.Findings, func(f finding.Finding) bool { return f.ID != renamed })
		j.result.Findings = append(j.result.Findings, findingFor(err))
	}
	j.reportSite()
	j.result.Findings = finding.Sorted(j.result.Findings)
	return j.result, nil
}

func newJob(options Options) (j *job, err error) {
	j = &job{
		Options: options, result: &Result{Format: 1, Tools: []*Choice{}},
		client: pkgrepo.NewClient(options.cacheFolder(), options.Progress), files: loader.NewSystem("", options.Getenv),
	}
	if err := j.checkForms(); err != nil {
		return nil, err
	}
	if j.Prefix, err = j.prefix(); err != nil {
		return nil, err
	}
	if err := j.openInputs(); err != nil {
		return nil, err
	}
	if len(j.Tools) == 0 && j.lock != nil {
		for _, tool := range j.lock.Tools {
			j.Tools = append(j.Tools, tool.Tool)
		}
	}
	if j.requests, err = requestsFor(j.Tools); err == nil && len(j.requests) == 0 {
		err = errNoTool
	}
	return j, err
}

var errNoTool = errors.New("name a tool: rocprofv3, systems or compute")

func (j *job) run(ctx context.Context) (err error) {
	if j.DryRun {
		j.installs, err = toolstore.Read(j.Prefix)
	} else if j.store, err = openStore(ctx, j.Prefix, j.Progress); err == nil {
		defer j.store.Close()
		j.installs = j.store.Installs()
	}
	if err != nil {
		return err
	}
	var plans, pending []*plan
	for _, r := range j.requests {
		p, err := j.choose(ctx, r)
		if err != nil {
			return err
		}
		plans = append(plans, p)
		j.result.Tools = append(j.result.Tools, p.Choice)
		if p.Status == Planned {
			pending = append(pending, p)
		}
	}
	if j.DryRun {
		j.noteUnverified(pending)
		return nil
	}
	if err := j.fetchAll(ctx, plans, pending); err != nil {
		return err
	}
	for _, p := range pending {
		if err := j.build(ctx, p); err != nil {
			return err
		}
	}
	if err := ctx.Err(); err != nil {
		return err
	}
	return j.commit(plans)
}

func openStore(ctx context.Context, prefix string, progress pkgrepo.Progress) (*toolstore.Store, error) {
	return toolstore.Open(ctx, prefix, func() { progress.Say("waiting for another install in %s", prefix) })
}

// commit makes the plans' installs the latest of their tools, all at once.
func (j *job) commit(plans []*plan) error {
	installs := j.store.Installs()
	changed := false
	plans = slices.DeleteFunc(slices.Clone(plans), func(p *plan) bool { return p.Status == AtSite && !j.Adopt })
	if len(plans) == 0 {
		return nil
	}
	for _, p := range plans {
		p.install.Prefix = j.Prefix
		latest := slices.IndexFunc(installs, func(i toolstore.Install) bool { return i.Tool == p.Tool })
		if p.Status == Planned || latest < 0 || installs[latest].Root != p.install.Root ||
			installs[latest].ROCm != p.install.ROCm {
			installs = slices.DeleteFunc(installs, func(i toolstore.Install) bool {
				return i.Tool == p.Tool && i.ROCm == p.install.ROCm
			})
			installs = slices.Insert(installs, 0, p.install)
			changed = true
		}
	}
	writesLock := j.Lock != "" && j.lock == nil
	var err error
	if writesLock {
		err = j.writeLock(plans)
	}
	if err == nil && changed {
		err = j.store.Replace(installs)
	} else if err == nil {
		err = j.store.Mend()
	}
	if err != nil {
		if writesLock {
			_ = os.Remove(j.Lock)
		}
		return err
	}
	for _, p := range plans {
		if p.Status == Planned {
			p.Status = Installed
		}
		p.show(p.install, p.Status)
		j.checkToolsVariable(p.install)
	}
	j.announce()
	return nil
}

// announce lets `run --with` find the prefix.
func (j *job) announce() {
	if err := toolstore.Remember(j.Prefix, j.Getenv); err != nil {
		j.note(finding.Warning, installNote, "Source its env.sh before `rankprof run --with`.",
			"the prefix cannot be remembered: %v", err)
	}
	if strings.Contains(j.Prefix, " ") {
		j.note(finding.Warning, installNote, "Use a --prefix without one.",
			"the prefix has a space, at which LD_PRELOAD splits the paths that AMD's profilers put in it")
	}
}
