// Package export writes a run's records in formats that other programs open.
package export

import (
	"fmt"
	"math"
	"slices"
	"time"

	"github.com/rankprof/rankprof/internal/analysis/clocks"
	"github.com/rankprof/rankprof/internal/base/words"
	"github.com/rankprof/rankprof/internal/model"
	"github.com/rankprof/rankprof/internal/trace"
)

// Source is what to export.
type Source struct {
	Run   *model.Run
	Ranks model.RankSet
	// Warn is told what the export lacks or assumes.
	Warn func(text string)
}

func (s *Source) chosen() []*model.Rank {
	return slices.DeleteFunc(slices.Clone(s.Run.Ranks), func(r *model.Rank) bool { return !s.Ranks.Has(r.Rank) })
}

// timeline is one rank's records, a profiler's and ours together.
type timeline struct {
	*trace.Activity
	rank     *model.Rank
	launches map[uint64]int32
	// own has our events, which are the last of Spans.
	own []trace.Record
	// at and atUnix bring a time of the records, or a Unix time, to the clock that all ranks share.
	at, atUnix func(ns int64) int64
}

// event returns what we recorded of a span, or nil if it is a profiler's.
func (t *timeline) event(span int) *trace.Record {
	if i := span - (len(t.Spans) - len(t.own)); i >= 0 {
		return &t.own[i]
	}
	return nil
}

func (t *timeline) bytesOf(span int) int64 {
	if e := t.event(span); e != nil && t.rank.Totals[e.Name].HasBytes {
		return e.Bytes
	} else if id := t.Spans[span].Message; id != 0 {
		return t.Messages.Value(id).Bytes
	}
	return trace.None
}

func (t *timeline) window() (first, last int64) {
	first = math.MaxInt64
	cover := func(i *trace.Timed) {
		first = min(first, i.StartNS)
		last = max(last, i.EndNS)
	}
	for i := 0; i < len(t.Kernels) && !t.Untimed; i++ {
		cover(&t.Kernels[i].Timed)
	}
	for i := range t.Transfers {
		cover(&t.Transfers[i].Timed)
	}
	for i := range t.Spans {
		cover(&t.Spans[i].Timed)
	}
	return first, last
}

func (s *Source) timelineOf(rank *model.Rank) (*timeline, error) {
	activity := &trace.Activity{UnixOffsetNS: new(int64)}
	t := &timeline{rank: rank}
	var err error
	if p := rank.Profile; p != nil && p.Timeline != nil {
		activity, err = p.Timeline()
	} else if p != nil && len(p.Passes) > 0 {
		activity, err = p.Passes[0].Read(nil)
	}
	if err != nil {
		return nil, err
	}
	// Our calls need a place even beside a clock that has none. The profiler's first record goes to the rank's start.
	if activity.UnixOffsetNS == nil && !s.Run.Foreign {
		placed := *activity
		first, last := (&timeline{Activity: activity}).window()
		placed.UnixOffsetNS = new(int64)
		if first <= last {
			*placed.UnixOffsetNS = rank.LastSeenNS - rank.WallNS - first
			s.Warn(fmt.Sprintf("the clock of rank %d's profiler is unknown, so its records are put at the rank's start",
				rank.Rank))
		}
		activity = &placed
	}
	t.Activity, err = rank.WithCalls(activity, func(e *trace.Record) { t.own = append(t.own, *e) })
	t.launches = model.Launches(t.Activity)
	return t, err
}

// unrelatedClocks is the distance from which two ranks' records are taken to be on different hosts' boot clocks.
const unrelatedClocks = int64(10 * time.Second)

// eachTimeline holds one rank in memory at a time.
func (s *Source) eachTimeline(visit func(*timeline) error) error {
	var moved, gaps []int
	var commonFirst, commonLast int64
	alignment := clocks.Align(s.Run.Ranks)
	for position, rank := range s.Run.Ranks {
		if !s.Ranks.Has(rank.Rank) {
			continue
		}
		t, err := s.timelineOf(rank)
		if err != nil {
			return err
		}
		var shiftNS int64
		first, last := t.window()
		if t.UnixOffsetNS != nil {
			shiftNS = *t.UnixOffsetNS
		} else if first <= last && commonLast > 0 && max(first-commonLast, commonFirst-last) > unrelatedClocks {
			shiftNS = commonFirst - first
			moved = append(moved, rank.Rank)
		}
		if commonLast == 0 && first <= last {
			commonFirst = first + shiftNS
			commonLast = last + shiftNS
		}
		t.atUnix = func(ns int64) int64 { return alignment.Correct(position, ns) }
		t.at = func(ns int64) int64 { return t.atUnix(ns + shiftNS) }
		if rank.Dropped > 0 {
			gaps = append(gaps, rank.Rank)
		}
		if err := visit(t); err != nil {
			return err
		}
	}
	if len(moved) > 0 {
		s.Warn(fmt.Sprintf(
			"the clocks of %s have nothing in common with the first rank's, so their records are moved to start with its",
			words.Ranks(moved)))
	}
	if len(gaps) > 0 {
		s.Warn(fmt.Sprintf("the timeline of %s has gaps, since calls were dropped while recording", words.Ranks(gaps)))
	}
	return nil
}
