package stragglers

import (
	"cmp"
	"maps"
	"slices"

	"github.com/rankprof/rankprof/internal/base/scalar"
	"github.com/rankprof/rankprof/internal/finding"
	"github.com/rankprof/rankprof/internal/report"
	"github.com/rankprof/rankprof/internal/summary"
	"github.com/rankprof/rankprof/internal/trace"
	"github.com/rankprof/rankprof/internal/trace/kernelname"
)

// An excess is the kernel or function in which a rank spends more time than its peers. The zero value is none.
type excess struct {
	kernel  string
	frame   *trace.Frame
	ns      int64
	blocked bool // for most of its time in the function
}

func (e excess) place() string {
	switch {
	case e.kernel != "":
		return "the kernel " + kernelname.Short(e.kernel)
	case e.frame != nil:
		return e.frame.String()
	}
	return ""
}

// findExcess names only what explains a quarter of the extra work. Less would send the user to the wrong place.
func (v *verdict) findExcess() {
	profiles := profiles{verdict: v, byPosition: map[int]functionProfile{}}
	for _, s := range finding.FirstFew(v.found) {
		extraNS := s.extraWorkNS()
		// A profiler may have watched only some steps.
		if kernel, ns := v.largestExcess(s, kernelTimes); ns > 0 &&
			float64(ns) >= float64(extraNS)/4*min(1, float64(v.GPUs[s.position].WindowNS)/float64(s.Covered.DurationNS())) {
			s.excess = excess{kernel: kernel, ns: ns}
		} else if e := profiles.inFunctions(s); e.ns > 0 && e.ns >= extraNS/4 {
			// Sleeping threads are sampled rarely, so peers' time here may be undercounted. Cap the excess at the rank's
			// extra work.
			e.ns = min(e.ns, extraNS)
			s.excess = e
		}
	}
}

// largestExcess finds the name under which a straggler's GPU has the most time beyond the median of its peers'.
func (v *verdict) largestExcess(
	s *straggler, timesOf func(*summary.GPUSummary) map[string]int64,
) (name string, extraNS int64) {
	var others []map[string]int64
	for _, peer := range s.comparablePeers(v.times) {
		if v.GPUs[peer] != nil && len(v.GPUs[peer].Kernels) > 0 {
			others = append(others, timesOf(v.GPUs[peer]))
		}
	}
	if v.GPUs[s.position] == nil || len(others) == 0 {
		return "", 0
	}
	own := timesOf(v.GPUs[s.position])
	for _, candidate := range slices.Sorted(maps.Keys(own)) {
		var theirs []int64
		for _, other := range others {
			theirs = append(theirs, other[candidate])
		}
		if ns := own[candidate] - scalar.Median(theirs); ns > extraNS {
			name = candidate
			extraNS = ns
		}
	}
	return name, extraNS
}

func kernelTimes(s *summary.GPUSummary) map[string]int64 {
	times := map[string]int64{}
	for _, k := range s.Kernels {
		if k.TotalNS != nil && kernelname.Kind(k.Name) != report.CommunicationKernel {
			times[k.Name] = *k.TotalNS
		}
	}
	return times
}

// gpuParts has a GPU's time under the verbs by which a sentence tells of it.
func gpuParts(s *summary.GPUSummary) map[string]int64 {
	g := scalar.OrZero(s.GPU)
	return map[string]int64{
		"computes": scalar.OrZero(g.ComputeNS), "copies": scalar.OrZero(g.ExposedCopyNS), "idles": scalar.OrZero(g.IdleNS),
	}
}

// profiles reads each rank's samples once, of the time that is judged.
type profiles struct {
	*verdict
	byPosition map[int]functionProfile
}

// inFunctions picks the innermost of the program's own functions that still holds most of the excess.
func (p profiles) inFunctions(s *straggler) excess {
	peers := slices.DeleteFunc(s.comparablePeers(p.times), func(peer int) bool { return p.Ranks[peer].Stacks == nil })
	// A GPU's times are not those of the host's clock.
	if len(peers) == 0 || p.times.Basis == GPU {
		return excess{}
	}
	own := p.of(s.position)
	extra := map[trace.FunctionKey]int64{}
	running := map[trace.FunctionKey]int64{}
	most := int64(0)
	for key, f := range own {
		var theirs, theirsRunning []int64
		for _, peer := range peers {
			other := scalar.OrZero(p.of(peer)[key])
			theirs = append(theirs, other.ns)
			theirsRunning = append(theirsRunning, other.ns-other.blockedNS)
		}
		extra[key] = f.ns - scalar.Median(theirs)
		running[key] = f.ns - f.blockedNS - scalar.Median(theirsRunning)
		most = max(most, extra[key])
	}
	// Sleep is sampled rarely, and a peer's may have been missed. So no excess counts for more than the extra work, and
	// one of running time goes first.
	leastNS := min(most, s.extraWorkNS()) * 6 / 10
	best := own.innermost(running, leastNS)
	if own[best] == nil {
		best = own.innermost(extra, leastNS)
	}
	if own[best] == nil {
		return excess{}
	}
	return excess{frame: own[best].commonestLine(), ns: extra[best], blocked: 2*own[best].blockedNS > own[best].ns}
}

// innermost picks among the functions that have enough of an excess.
func (p functionProfile) innermost(extra map[trace.FunctionKey]int64, leastNS int64) (best trace.FunctionKey) {
	for key, ns := range extra {
		if ns > 0 && ns >= leastNS &&
			(p[best] == nil || cmp.Or(p[key].compare(p[best]), cmp.Compare(best.Name, key.Name)) > 0) {
			best = key
		}
	}
	return best
}

func (p profiles) of(position int) functionProfile {
	if p.byPosition[position] == nil {
		p.byPosition[position] = profileOf(p.Ranks[position].Stacks, &p.times.Ranks[position])
	}
	return p.byPosition[position]
}
