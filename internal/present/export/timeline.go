// Package export writes a run's records in formats that other programs open.
package export

import (
	"fmt"

	"github.com/rankprof/rankprof/internal/base/words"
	"github.com/rankprof/rankprof/internal/model"
)

// Source is what to export.
type Source struct {
	Run   *model.Run
	Ranks model.RankSet
	Clock model.Clock
	// Warn is told what the export lacks or assumes.
	Warn func(text string)
}

// A rankTimeline is one rank's records, with the way to the clock that all ranks share.
type rankTimeline struct {
	*model.Timeline
	rank *model.Rank
	at   func(unixNS int64) int64
}

// eachTimeline holds one rank at a time.
func (s *Source) eachTimeline(visit func(*rankTimeline) error) error {
	var moved, gaps []int
	for position, rank := range s.Run.Ranks {
		if !s.Ranks.Has(rank.Rank) {
			continue
		}
		timeline, err := rank.Timeline(model.TimelineOptions{Guess: true, Functions: true})
		if err != nil {
			return err
		}
		err = visit(&rankTimeline{timeline, rank, func(ns int64) int64 { return s.Clock.Correct(position, ns) }})
		if err != nil {
			return err
		}
		if rank.Profile != nil && rank.Profile.GuessedOffsetNS != nil {
			moved = append(moved, rank.Rank)
		}
		if len(rank.Gaps()) > 0 {
			gaps = append(gaps, rank.Rank)
		}
	}
	if len(moved) > 0 {
		s.Warn(fmt.Sprintf("the profiler's clock of %s cannot be placed, so its records are put at the start",
			words.Ranks(moved)))
	}
	if len(gaps) > 0 {
		s.Warn(fmt.Sprintf("the timeline of %s has gaps, which are marked; the totals cover the whole run",
			words.Ranks(gaps)))
	}
	return nil
}
