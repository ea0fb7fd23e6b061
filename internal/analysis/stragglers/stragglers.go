package stragglers

import (
	"cmp"
	"iter"
	"slices"

	"github.com/rankprof/rankprof/internal/analysis/waits"
	"github.com/rankprof/rankprof/internal/base/scalar"
	"github.com/rankprof/rankprof/internal/finding"
	"github.com/rankprof/rankprof/internal/model"
	"github.com/rankprof/rankprof/internal/report"
	"github.com/rankprof/rankprof/internal/summary"
)

// Input is what the other analyses have found of a run's ranks, by position.
type Input struct {
	Ranks []*model.Rank
	// Waiting is in the probe's calls, and GPUWaiting in the collectives of GPUs, which has nil for a rank without any.
	Waiting, GPUWaiting *waits.Result
	GPUs                []*summary.GPUSummary
	// SharesCores is set if some host has more ranks than CPUs for them.
	SharesCores bool
}

// Result has at most one finding. Stragglers are its ranks, if it is a straggler finding.
type Result struct {
	Efficiency *report.Efficiency
	Findings   []finding.Finding
	Stragglers []report.StragglerReport
}

// A verdict is the stragglers that one basis shows.
type verdict struct {
	*Input
	times *Times
	found []*straggler
	// sinceNS is how long into the run the worst began to lag, or 0 if it always did.
	sinceNS int64
}

// Analyse tries the bases in turn, the most exact first, and reports the first that shows a straggler.
func Analyse(in *Input) (result Result) {
	if len(in.Ranks) < 2 {
		return result
	}
	host := fromCalls(in.Ranks, in.Waiting)
	if len(in.Waiting.Groups) == 0 {
		host = cmp.Or(fromStacks(in.Ranks), host)
	}
	if host != nil {
		result.Efficiency = host.efficiency()
	}
	if v := in.judge(host); v != nil {
		v.findExcess()
		result.Findings = []finding.Finding{v.finding()}
		result.Stragglers = v.reports()
	}
	return result
}

func (in *Input) judge(host *Times) *verdict {
	least := usualThreshold
	if in.SharesCores {
		least = sharedCoreThreshold
	}
	for times := range in.bases(host) {
		if found := times.find(least); len(found) > 0 {
			v := &verdict{Input: in, times: times, found: found}
			v.findOnset(host)
			return v
		}
	}
	return nil
}

// bases yields the times on each basis, or nil where there are none.
func (in *Input) bases(host *Times) iter.Seq[*Times] {
	return func(yield func(*Times) bool) {
		// Ranks that wait for one that has died are not waiting for a slow one, and only matching tells the two apart.
		trustsTotals := host != nil && !slices.ContainsFunc(in.Ranks, (*model.Rank).Crashed)
		if yield(host) && yield(fromGPUs(in.Ranks, in.GPUs, in.GPUWaiting)) && trustsTotals && yield(host.sinceOnset()) &&
			host.Basis == Calls {
			yield(fromTotals(host))
		}
	}
}

func (v *verdict) findOnset(whole *Times) {
	if v.times.Basis == GPU {
		return
	}
	worst := v.found[0]
	own := &whole.Ranks[worst.position]
	since := worst.Covered
	if v.times == whole {
		since = own.since(own.onset(new(whole.typicalCommunication())).period)
	}
	v.sinceNS = since.StartNS - own.Covered.StartNS
}

func (v *verdict) reports() (list []report.StragglerReport) {
	if v.times.Basis == Totals {
		return nil
	}
	for _, s := range v.found {
		entry := report.StragglerReport{
			Rank: v.Ranks[s.position].Rank, GainNS: s.gainNS, Basis: string(v.times.Basis),
			Kernel: scalar.UnlessZero(s.excess.kernel), ExcessNS: scalar.UnlessZero(s.excess.ns),
		}
		if s.excess.frame != nil {
			entry.Function = &s.excess.frame.Function
		}
		list = append(list, entry)
	}
	list[0].SinceNS = scalar.UnlessZero(v.sinceNS)
	return list
}
