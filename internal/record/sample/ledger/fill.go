package ledger

import (
	"cmp"
	"slices"
	"time"

	"github.com/rankprof/rankprof/internal/rundir"
	"github.com/rankprof/rankprof/internal/trace"
)

type state uint8

const (
	sampled state = iota
	inKernel
	queued
	blocked
)

// unseen stands for time whose state the totals tell, and which no look has met.
var unseen = Sighting{
	Look: rundir.Look{Places: []rundir.Place{{Home: &rundir.Home{Library: trace.Library{Path: trace.Unseen}}}}, Cut: true},
}

// fill emits the next periods, of which those that are not due to another state go to the kernel's samples.
func (l *Ledger) fill(periods int64, due unsampledPeriods, emit Emit) (wanting int64) {
	if parked := l.blocked.latest(); due.Blocked == periods && parked != nil && l.blocked.isAllIn(parked) {
		emit(l.startNS, periods, parked.Look)
		l.endWindow(periods)
		if !parked.IsTimed {
			wanting = periods
		}
		return wanting
	}
	inQueue := l.awakeWhere(func(s Sighting, gap int64) bool { return s.Yields && (gap > 0 || !l.mayBeOver(s)) })
	isInKernel := func(s Sighting, gap int64) bool { return s.InSystemCall || gap > 0 }
	offSamples := l.awakeWhere(func(s Sighting, gap int64) bool {
		return isInKernel(s, gap) && (!s.Yields || due.Queued == 0)
	})
	if len(offSamples.all) == 0 {
		offSamples = l.awakeWhere(isInKernel)
	}
	samples := dealer{of: &l.sampled, periods: periods - due.Blocked - due.Queued - due.InKernel}
	for i, state := range l.statesOf(periods, due, &offSamples, &inQueue) {
		var from *Sighting
		switch middle := l.middleOf(i); state {
		case blocked:
			from = l.blockedNear(middle)
		case queued:
			from = l.queuedNear(middle, &inQueue, &offSamples, due.InKernel > 1)
		case inKernel:
			from = l.unsampledNear(middle, &offSamples)
		case sampled:
			from = cmp.Or(samples.next(), l.unsampledNear(middle, &offSamples))
		}
		if (state == blocked || state == inKernel) && !from.IsTimed {
			wanting++
		}
		look := from.Look
		look.Blocked = state == blocked
		look.Queued = state == queued
		emit(l.startNS+int64(i)*l.period, 1, look)
	}
	l.endWindow(periods)
	return wanting
}

func (s *sightings) isAllIn(one *Sighting) bool {
	return len(s.fresh()) > 0 &&
		!slices.ContainsFunc(s.all, func(other Sighting) bool { return !slices.Equal(other.Look.Places, one.Look.Places) })
}

func (l *Ledger) middleOf(period int) int64 { return l.startNS + int64(period)*l.period + l.period/2 }

func (l *Ledger) endWindow(periods int64) {
	l.startNS += periods * l.period
	l.sampled.age()
	l.blocked.age()
	l.awake.age()
}

// gapOfSharing is the most periods between the samples of a thread that only shares its core.
const gapOfSharing = 12

// awakeWhere picks the looks that most likely met a thread in some state. That shows in where it was, or in a gap: the
// number of the kernel's samples that were due between the look and the nearest that came.
func (l *Ledger) awakeWhere(tells func(s Sighting, gap int64) bool) (picked sightings) {
	for _, s := range l.awake.all {
		near, gap := l.sampled.nearest(s.UnixNS)
		if near != nil {
			gap /= near.Count * l.period
		}
		if len(s.Look.Places) > 0 && tells(s, gap) {
			picked.add(s)
		}
	}
	return picked
}

// mayBeOver reports whether the nearest sample found one of a look's callers running its own code. The rest of the look
// may then be left from an earlier call.
func (l *Ledger) mayBeOver(look Sighting) bool {
	sample, _ := l.sampled.nearest(look.UnixNS)
	callers, places := sample.Look.Places[1:], look.Look.Places
	return len(places) > len(callers)+1 && slices.Equal(places[len(places)-len(callers):], callers)
}

// statesOf gives a state to the periods that are farthest from the sightings of other states. Among those, the ones
// next to a sighting of its own go first.
func (l *Ledger) statesOf(periods int64, due unsampledPeriods, offSamples, inQueue *sightings) []state {
	states := make([]state, periods)
	choose := func(chosen state, count int64, own *sightings, others ...*sightings) {
		if count == 0 {
			return
		}
		var free []int
		scores := make([]int64, periods)
		for i := range states {
			if states[i] != sampled {
				continue
			}
			free = append(free, i)
			scores[i] = far
			for _, other := range others {
				scores[i] = min(scores[i], other.distance(l.middleOf(i)))
			}
			scores[i] -= min(own.distance(l.middleOf(i)), 2*l.period)
		}
		slices.SortStableFunc(free, func(a, b int) int { return cmp.Compare(scores[b], scores[a]) })
		for _, i := range free[:count] {
			states[i] = chosen
		}
	}
	choose(blocked, due.Blocked, &l.blocked, &l.sampled, &l.awake)
	if len(inQueue.all) > 0 {
		choose(queued, due.Queued, inQueue, &l.sampled, offSamples)
		choose(inKernel, due.InKernel, offSamples, &l.sampled)
		return states
	}
	// Preemption shows in no look, and is spread evenly.
	all := due.Queued + due.InKernel
	choose(inKernel, all, offSamples, &l.sampled)
	var nth int64
	for i := range states {
		if states[i] == inKernel {
			if (nth+1)*due.Queued/all > nth*due.Queued/all {
				states[i] = queued
			}
			nth++
		}
	}
	return states
}

// trusted is how far a look speaks for the periods in its state. Where a thread is blocked for 1% of its time, about
// one look a second finds it so. Timed calls get few looks, so one of them says nothing of a pause further on.
func trusted(s *Sighting, distance int64) *Sighting {
	if s == nil || distance > int64(5*time.Second) || s.IsTimed && distance > int64(time.Second/2) {
		return nil
	}
	return s
}

// blockedNear lets no look from an earlier window speak against those of this one.
func (l *Ledger) blockedNear(unixNS int64) *Sighting {
	near, distance := l.blocked.nearest(unixNS)
	if fresh := l.blocked.fresh(); len(fresh) > 0 {
		if near.UnixNS < fresh[0].UnixNS && near.IsTimed && unixNS > l.startedNS {
			return &fresh[0]
		}
		return near
	}
	if near = trusted(near, distance); near == nil && unixNS <= l.startedNS {
		near = trusted(l.sampled.nearest(unixNS))
	}
	return cmp.Or(near, &unseen)
}

// queuedNear takes a look if one nearby tells why the thread queued. Otherwise it was preempted, which happens where it
// uses the CPU.
func (l *Ledger) queuedNear(unixNS int64, inQueue, offSamples *sightings, isInKernel bool) *Sighting {
	if look, _ := inQueue.nearest(unixNS); look != nil && look.UnixNS >= l.startNS-l.period {
		return look
	}
	sample, toSample := l.sampled.nearest(unixNS)
	if sample == nil || toSample > gapOfSharing*sample.Count*l.period ||
		isInKernel && offSamples.distance(unixNS) < toSample {
		return l.unsampledNear(unixNS, offSamples)
	}
	return sample
}

func (l *Ledger) unsampledNear(unixNS int64, offSamples *sightings) *Sighting {
	if near := trusted(offSamples.nearest(unixNS)); near != nil {
		return near
	}
	if near, _ := l.awake.nearest(unixNS); near != nil && len(near.Look.Places) > 0 && near.UnixNS >= l.startNS {
		return near
	}
	return cmp.Or(trusted(l.sampled.nearest(unixNS)), trusted(l.blocked.nearest(unixNS)), &unseen)
}

// A dealer shares periods among a window's samples, in their order and by their counts.
type dealer struct {
	of             *sightings
	periods, dealt int64
	index          int
	passed, all    int64 // of the counts
}

// next is the latest of an earlier window if this one has none, or nil.
func (d *dealer) next() *Sighting {
	fresh := d.of.fresh()
	if len(fresh) == 0 {
		return d.of.latest()
	}
	if d.dealt == 0 {
		d.all = d.of.periods()
	}
	for position := (2*d.dealt + 1) * d.all / (2 * d.periods); d.passed+fresh[d.index].Count <= position; d.index++ {
		d.passed += fresh[d.index].Count
	}
	d.dealt++
	return &fresh[d.index]
}
