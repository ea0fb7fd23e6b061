package gpu

import (
	"cmp"
	"slices"
	"sort"
	"strings"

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
	t                             *timeline
	blocking, messaging, launches callList
	causes                        report.IdleCauses
	bySpan                        map[int32]int64
}

// callList has spans in order of starting. reach[i] is the latest end among the first i+1.
type callList struct {
	spans []int32
	reach []int64
}

func (l *callList) add(index int32, s *trace.Span) {
	reach := s.EndNS
	if n := len(l.reach); n > 0 {
		reach = max(reach, l.reach[n-1])
	}
	l.spans = append(l.spans, index)
	l.reach = append(l.reach, reach)
}

// from returns the spans from the first that ends at or after a time, up to as many as can matter.
func (l *callList) from(ns int64) []int32 {
	const most = 4096
	rest := l.spans[sort.Search(len(l.reach), func(i int) bool { return l.reach[i] >= ns }):]
	return rest[:min(len(rest), most)]
}

func isSynchronisingCall(name string) bool {
	bare := strings.TrimPrefix(strings.TrimPrefix(name, "hip"), "cuda")
	return strings.Contains(bare, "Synchronize") || strings.HasPrefix(bare, "hsa_signal_wait") ||
		strings.HasPrefix(bare, "hsa_amd_signal_wait") ||
		strings.HasPrefix(bare, "Memcpy") && !strings.Contains(bare, "Async") ||
		slices.Contains([]string{"Free", "HostFree", "FreeHost"}, bare)
}

func startsWork(name string) bool {
	return isLaunchCall(name) || strings.Contains(name, "Memcpy") || strings.Contains(name, "Memset")
}

func (t *timeline) newIdleJudge() *idleJudge {
	j := &idleJudge{t: t, bySpan: map[int32]int64{}}
	isSynchronising := byName(t.Activity, isSynchronisingCall)
	isStart := byName(t.Activity, startsWork)
	for _, i := range t.byStart {
		// HIP's calls make HSA's, and the runtime's own threads wait on signals all the time.
		switch s := &t.Spans[i]; {
		case s.Kind == trace.MPI, s.Kind == trace.Collective:
			j.messaging.add(i, s)
		case s.Kind == trace.HIP, s.Kind == trace.HSA && !t.hasKind[trace.HIP]:
			if isSynchronising(s.Name) && t.threads[s.Track].launches {
				j.blocking.add(i, s)
			}
			if !t.isLinked && isStart(s.Name) {
				j.launches.add(i, s)
			}
		case s.Kind == trace.RCCL && !t.isLinked:
			j.launches.add(i, s)
		}
	}
	return j
}

// launchedBy is when the host had launched the work that ends a gap. Without links, that is
// by the first launch within the gap, and if there is none, the work was queued before it.
func (j *idleJudge) launchedBy(gap stretch, next *work) (ns int64, isKnown bool) {
	if next.launch != trace.None {
		return j.t.Spans[next.launch].EndNS, true
	}
	if first := j.launches.from(gap.startNS); len(first) > 0 && j.t.Spans[first[0]].StartNS <= gap.endNS {
		return j.t.Spans[first[0]].EndNS, true
	}
	calls := j.launches.spans
	return gap.startNS, len(calls) > 0 && j.t.Spans[calls[0]].StartNS < gap.startNS &&
		j.launches.reach[len(calls)-1] > gap.endNS
}

// judge splits one gap. The GPU had been busy since busyFrom.
func (j *idleJudge) judge(gap stretch, busyFrom int64, next *work) {
	if len(j.t.Spans) == 0 {
		return
	}
	launchedNS, isKnown := j.launchedBy(gap, next)
	host := gap
	if isKnown {
		host.endNS = min(max(launchedNS, gap.startNS), gap.endNS)
		j.causes.QueuedNS += gap.endNS - host.endNS
	}
	left := host.endNS - host.startNS
	j.causes.CommunicatingNS += j.charge(&j.messaging, host, host.startNS, &left)
	if !isKnown {
		j.causes.UnknownNS += left
		return
	}
	j.causes.SynchronisingNS += j.charge(&j.blocking, host, busyFrom, &left)
	j.causes.LateLaunchNS += left
}

// charge takes from what is left the time since from in calls that reach into the host's part of a gap.
func (j *idleJudge) charge(calls *callList, host stretch, from int64, left *int64) (charged int64) {
	if *left == 0 {
		return 0
	}
	for _, i := range calls.from(host.startNS) {
		s := &j.t.Spans[i]
		if s.StartNS >= host.endNS {
			break
		}
		if ns := min(*left, min(s.EndNS, host.endNS)-max(s.StartNS, from)); ns > 0 && s.EndNS >= host.startNS {
			j.bySpan[i] += ns
			charged += ns
			*left -= ns
			from = s.EndNS
		}
	}
	return charged
}

func (j *idleJudge) finish() *report.IdleCauses {
	t := j.t
	if !t.isLinked && len(j.launches.spans)+len(j.messaging.spans) == 0 {
		return nil
	}
	type culprit struct {
		call, within  trace.NameID
		communicating bool
	}
	totals := map[culprit]int64{}
	around := t.sweep(func(s *trace.Span) bool { return s.Kind == trace.Operator || s.Kind == trace.Range })
	for _, i := range t.byStart {
		if s := &t.Spans[i]; j.bySpan[i] > 0 {
			c := culprit{call: s.Name, communicating: s.Kind == trace.MPI || s.Kind == trace.Collective}
			if within := around.innermost(s.Track, s.StartNS); within != trace.None {
				c.within = t.Spans[within].Name
			}
			totals[c] += j.bySpan[i]
		}
	}
	j.causes.Calls = []report.IdleCall{}
	for c, ns := range totals {
		j.causes.Calls = append(j.causes.Calls, report.IdleCall{
			Name: t.Names.Value(c.call), Within: scalar.UnlessZero(t.Names.Value(c.within)), Communicating: c.communicating,
			IdleNS: ns,
		})
	}
	slices.SortFunc(j.causes.Calls, func(a, b report.IdleCall) int {
		return cmp.Or(cmp.Compare(b.IdleNS, a.IdleNS), cmp.Compare(a.Name, b.Name),
			cmp.Compare(scalar.OrZero(a.Within), scalar.OrZero(b.Within)))
	})
	return &j.causes
}
