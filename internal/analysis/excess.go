package analysis

import (
	"cmp"
	"fmt"
	"maps"
	"slices"

	"github.com/rankprof/rankprof/internal/analysis/gpu"
	"github.com/rankprof/rankprof/internal/base/scalar"
	"github.com/rankprof/rankprof/internal/model"
	"github.com/rankprof/rankprof/internal/report"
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

func (e excess) advice(rank int) string {
	switch {
	case e.kernel != "":
		return fmt.Sprintf(
			"Give rank %d less of that kernel's work; if the slow rank changes with the placement, suspect its GPU.", rank)
	case e.frame != nil && e.blocked:
		return fmt.Sprintf("Rank %d is off the CPU in %s: look there for I/O, sleeping or a lock.", rank, e.frame.Function)
	case e.frame != nil:
		return fmt.Sprintf(
			"Give rank %d less of the work in %s; if the slow rank changes with the placement, suspect its node or core.", rank,
			e.frame.Function)
	}
	return ""
}

// An excessFinder compares ranks by position. It reads each one's samples once.
type excessFinder struct {
	run      *model.Run
	shifts   []shift
	gpus     *gpu.Result
	profiles map[int]functionProfile
}

// find names only what explains a quarter of the extra time. Less would send the user to the wrong place.
func (x *excessFinder) find(position int, peers []int, extraNS int64) excess {
	own := x.gpus.Find(x.run.Ranks[position].Rank)
	// A profiler may have watched only some steps.
	if e := x.inKernels(own, peers); e.ns > 0 &&
		e.ns >= min(extraNS, own.WindowNS*extraNS/max(1, x.shifts[position].lengthNS))/4 {
		return e
	}
	if e := x.inFunctions(position, peers); e.ns > 0 && e.ns >= extraNS/4 {
		// A peer may sleep there too, and not have been seen to.
		e.ns = min(e.ns, extraNS)
		return e
	}
	return excess{}
}

func (x *excessFinder) inKernels(own gpu.Rank, peers []int) (largest excess) {
	var others []map[string]int64
	for _, peer := range peers {
		if times := kernelTimes(x.gpus.Find(x.run.Ranks[peer].Rank)); len(times) > 0 {
			others = append(others, times)
		}
	}
	times := kernelTimes(own)
	for _, name := range slices.Sorted(maps.Keys(times)) {
		var theirs []int64
		for _, other := range others {
			theirs = append(theirs, other[name])
		}
		if len(theirs) > 0 && times[name]-scalar.Median(theirs) > largest.ns {
			largest = excess{kernel: name, ns: times[name] - scalar.Median(theirs)}
		}
	}
	return largest
}

func kernelTimes(rank gpu.Rank) map[string]int64 {
	times := map[string]int64{}
	for _, k := range rank.Kernels {
		if k.TotalNS != nil && kernelname.Kind(k.Name) != report.CommunicationKernel {
			times[k.Name] = *k.TotalNS
		}
	}
	return times
}

// inFunctions picks the innermost of the program's own functions that still holds most of the excess.
func (x *excessFinder) inFunctions(position int, peers []int) excess {
	own := x.profile(position)
	peers = slices.DeleteFunc(slices.Clone(peers), func(peer int) bool { return x.run.Ranks[peer].Stacks == nil })
	if len(peers) == 0 {
		return excess{}
	}
	extra := map[trace.FunctionKey]int64{}
	most := int64(0)
	for key, f := range own {
		var theirs []int64
		for _, peer := range peers {
			theirs = append(theirs, x.profile(peer).timeIn(key))
		}
		extra[key] = f.ns - scalar.Median(theirs)
		most = max(most, extra[key])
	}
	var best trace.FunctionKey
	for key, ns := range extra {
		if ns > 0 && 10*ns >= 6*most &&
			(own[best] == nil || cmp.Or(own[key].compare(own[best]), cmp.Compare(best.Name, key.Name)) > 0) {
			best = key
		}
	}
	if own[best] == nil {
		return excess{}
	}
	return excess{frame: own[best].commonestLine(), ns: extra[best], blocked: 2*own[best].blockedNS > own[best].ns}
}

func (x *excessFinder) profile(position int) functionProfile {
	if x.profiles[position] == nil {
		x.profiles[position] = profileOf(x.run.Ranks[position].Stacks, x.shifts[position])
	}
	return x.profiles[position]
}
