package gpu

import (
	"cmp"
	"slices"
	"sort"

	"github.com/rankprof/rankprof/internal/base/lists"
	"github.com/rankprof/rankprof/internal/base/scalar"
	"github.com/rankprof/rankprof/internal/report"
	"github.com/rankprof/rankprof/internal/trace"
)

// idleJudge says why a GPU stood idle. A gap is the host's until it has launched the work that ends the gap.
//
// Of the host's part, what it spent in MPI or gloo is communicating. A synchronising call returns as soon as
// the GPU runs dry, so it lies mostly before the gap that it causes: it is charged with as much of the gap
// as the host could have worked ahead had it not been blocked. The rest is a late launch.
type idleJudge struct {
	blocking, messaging, launches callList
	// launching is the time from the first call that may start work to the last, in a recording without links.
	launching trace.Interval
	// unseen is the time of which calls are missing, so that any of them may be the cause.
	unseen    trace.Intervals
	causes    report.IdleCauses
	byCulprit map[culprit]int64
}

type culprit struct {
	call, within  string
	communicating bool
}

func newIdleJudge(v *survey) idleJudge {
	j := idleJudge{byCulprit: map[culprit]int64{}}
	for _, kind := range []trace.Kind{trace.MPI, v.runtime()} {
		if v.Kinds().Has(kind) {
			j.unseen = trace.Union(append(j.unseen, v.Coverage(kind).Complement()...))
		}
	}
	if !v.IsLinked() {
		j.launching = v.starting[v.runtime()]
		j.launching.Extend(v.starting[trace.RCCL])
	}
	return j
}

// A callList is in order of starting.
type callList struct {
	calls   []hostCall
	pruneAt int
}

type hostCall struct {
	trace.Interval
	reachNS int64 // the latest end of this call and those before
	name    *name
	within  string // the innermost operator or range around it
}

// maxInGap is how many calls are looked at for one gap.
const maxInGap = 4096

// from returns the calls from the first that ends at or after a time.
func (l *callList) from(ns int64) []hostCall {
	rest := l.calls[sort.Search(len(l.calls), func(i int) bool { return l.calls[i].reachNS >= ns }):]
	return lists.First(rest, maxInGap)
}

// add also forgets, now and then, the calls that have ended and are not the first in any GPU's present gap.
func (l *callList) add(call hostCall, gpus []gpuState) {
	if len(l.calls) > l.pruneAt+4*maxInGap {
		inGap := make([]int, len(gpus))
		l.calls = slices.DeleteFunc(l.calls, func(old hostCall) bool {
			isNeeded := old.EndNS >= call.StartNS
			for i, gpu := range gpus {
				if gpu.isStarted && old.EndNS >= gpu.coveredTo[copying] && inGap[i] < maxInGap {
					inGap[i]++
					isNeeded = true
				}
			}
			return !isNeeded
		})
		l.pruneAt = 2 * len(l.calls)
	}
	call.reachNS = call.EndNS
	if n := len(l.calls); n > 0 {
		call.reachNS = max(call.reachNS, l.calls[n-1].reachNS)
	}
	l.calls = append(l.calls, call)
}

// noteCall tells the judge of a call, if that may explain a gap.
func (a *analyser) noteCall(r *trace.Record, own *name) {
	add := func(list *callList) {
		call := hostCall{Interval: r.Interval, name: own}
		if within := a.innermost(a.open.list, r.Track, func(r *region) bool {
			return r.kind == trace.Operator || r.kind == trace.Range
		}); within != nil {
			call.within = within.name.text
		}
		list.add(call, a.gpus)
	}
	isRuntime := r.Kind == a.runtime()
	if r.Kind == trace.MPI || r.Kind == trace.Collective {
		add(&a.messaging)
	}
	if isRuntime && own.isSynchronising && a.thread(r.Track).launches {
		add(&a.blocking)
	}
	if !a.IsLinked() && (isRuntime && own.startsWork || r.Kind == trace.RCCL) {
		add(&a.launches)
	}
}

// launchedBy is when the host had launched the work that ends a gap. Without links, that is
// by the first launch within the gap, and if there is none, the work was queued before it.
func (j *idleJudge) launchedBy(gap trace.Interval, by *launchCall) (ns int64, isKnown bool) {
	if by != nil {
		return by.EndNS, true
	}
	if first := j.launches.from(gap.StartNS); len(first) > 0 && first[0].StartNS <= gap.EndNS {
		return first[0].EndNS, true
	}
	return gap.StartNS, j.launching.StartNS < gap.StartNS && j.launching.EndNS > gap.EndNS
}

// judge splits one gap. The GPU had been busy since busyFrom.
func (j *idleJudge) judge(gap trace.Interval, busyFrom int64, by *launchCall) {
	launchedNS, isKnown := j.launchedBy(gap, by)
	host := gap
	if isKnown {
		host.EndNS = min(max(launchedNS, gap.StartNS), gap.EndNS)
		j.causes.QueuedNS += gap.EndNS - host.EndNS
	}
	left := host.DurationNS()
	j.causes.CommunicatingNS += j.charge(&j.messaging, host, host.StartNS, &left)
	if !isKnown || j.unseen.Overlaps(host) {
		j.causes.UnknownNS += left
		return
	}
	j.causes.SynchronisingNS += j.charge(&j.blocking, host, busyFrom, &left)
	j.causes.LateLaunchNS += left
}

// charge takes from what is left the time since from in calls that reach into the host's part of a gap.
func (j *idleJudge) charge(calls *callList, host trace.Interval, from int64, left *int64) (charged int64) {
	for _, call := range calls.from(host.StartNS) {
		if *left == 0 || call.StartNS >= host.EndNS {
			break
		}
		if ns := min(*left, min(call.EndNS, host.EndNS)-max(call.StartNS, from)); ns > 0 && call.EndNS >= host.StartNS {
			j.byCulprit[culprit{call.name.text, call.within, calls == &j.messaging}] += ns
			charged += ns
			*left -= ns
			from = call.EndNS
		}
	}
	return charged
}

// idleCauses is nil if the host's calls tell nothing.
func (a *analyser) idleCauses() *report.IdleCauses {
	if !a.IsLinked() && len(a.launches.calls)+len(a.messaging.calls) == 0 {
		return nil
	}
	a.causes.Calls = []report.IdleCall{}
	for c, ns := range a.byCulprit {
		a.causes.Calls = append(a.causes.Calls, report.IdleCall{
			Name: c.call, Within: scalar.UnlessZero(c.within), Communicating: c.communicating, IdleNS: ns,
		})
	}
	slices.SortFunc(a.causes.Calls, func(a, b report.IdleCall) int {
		return cmp.Or(cmp.Compare(b.IdleNS, a.IdleNS), cmp.Compare(a.Name, b.Name),
			cmp.Compare(scalar.OrZero(a.Within), scalar.OrZero(b.Within)))
	})
	return new(a.causes)
}
