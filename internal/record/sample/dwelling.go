package sample

import (
	"slices"

	"github.com/rankprof/rankprof/internal/rundir"
)

// A script that drives a native solver spends nearly all its time on one line, which then says nothing: only the native
// frames do. A few of those, each repeated for many ticks, would leave the shares to chance. So while a thread dwells
// on a line, it is sampled like a native one, and a tick's periods are dealt out among all the native samples since the
// tick before. The assumption is that a thread which nearly every tick finds on the line of the tick before has also
// been there in between.

type dwelling struct {
	// steadiness rises with each tick that finds the thread running native code on the same line. Any other tick takes
	// several of those back, so it stays low unless one line has about nine tenths of the time.
	steadiness int
	// since has the native frames of each sample since the last tick.
	since [][]rundir.Place
}

func (d *dwelling) dwells() bool {
	const enough = 6
	return d.steadiness >= enough
}

// endTick returns the samples that the tick can use.
func (d *dwelling) endTick(isOnSameLine, isInNativeCode bool) [][]rundir.Place {
	const most, setback = 16, 4
	samples := d.since
	d.since = nil
	if isOnSameLine && isInNativeCode {
		d.steadiness = min(d.steadiness+1, most)
	} else {
		d.steadiness = max(d.steadiness-setback, 0)
	}
	if !isOnSameLine {
		return nil
	}
	return samples
}

func (d *dwelling) keep(native []rundir.Place) {
	const mostSamples = 256 // the ticks may fail to read the thread
	if len(d.since) < mostSamples {
		d.since = append(d.since, slices.Clone(native))
	}
}

func (s *Sampler) hasDwellingThread() bool {
	for _, p := range s.processes {
		if slices.ContainsFunc(p.inPython, (*thread).dwells) {
			return true
		}
	}
	return false
}
