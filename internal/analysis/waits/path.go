package waits

import (
	"cmp"
	"slices"

	"github.com/rankprof/rankprof/internal/model"
)

const maxSegments = 1000

// criticalPath walks back from the last rank to finish. Wherever the rank waited, it goes on with the one waited for.
func criticalPath(l *ledger) *model.CriticalPath {
	position := model.None
	endNS := int64(0)
	for i, rank := range l.ranks {
		if ns := l.clocks.Correct(i, workEndNS(rank)); l.result.Ranks[i].Expected+l.result.Ranks[i].CausedNS > 0 &&
			(position == model.None || ns > endNS) {
			position = i
			endNS = ns
		}
	}
	var segments []model.PathSegment
	for now := endNS; position != model.None; {
		rank := l.ranks[position]
		h := &l.histories[position]
		segment := model.PathSegment{Rank: rank.Rank, EndNS: now}
		if count := h.endedBefore(now); count > 0 {
			position = int(h.waits[count-1].cause)
			now = h.waits[count-1].endNS
		} else {
			position, now = model.None, min(now, l.clocks.Correct(position, rank.WorkStartNS))
		}
		segment.StartNS = now
		segments = append(segments, segment)
	}
	if len(segments) == 0 {
		return nil
	}
	slices.Reverse(segments)
	path := &model.CriticalPath{StartUnixNS: segments[0].StartNS, TotalNS: endNS - segments[0].StartNS}
	for i := range segments {
		segments[i].StartNS, segments[i].EndNS = segments[i].StartNS-path.StartUnixNS, segments[i].EndNS-path.StartUnixNS
	}
	path.Ranks = shares(segments)
	path.Segments = coarsen(segments, path.TotalNS/maxSegments+1)
	return path
}

// workEndNS is when a rank reached MPI_Finalize, or else the wait in which it was killed.
func workEndNS(rank *model.Rank) int64 {
	if len(rank.Unfinished) > 0 && rank.Unfinished[0].Class.IsCommunication() {
		return rank.WorkStartNS + max(0, rank.WorkNS-rank.Unfinished[0].NS)
	}
	return rank.WorkStartNS + rank.WorkNS
}

func shares(segments []model.PathSegment) []model.PathShare {
	byRank := map[int]int64{}
	for _, s := range segments {
		byRank[s.Rank] += s.EndNS - s.StartNS
	}
	var list []model.PathShare
	for rank, ns := range byRank {
		list = append(list, model.PathShare{Rank: rank, TotalNS: ns})
	}
	slices.SortFunc(list, func(a, b model.PathShare) int {
		return cmp.Or(cmp.Compare(b.TotalNS, a.TotalNS), a.Rank-b.Rank)
	})
	return list
}

// coarsen joins segments until each is leastNS long, under the rank that has most of it.
func coarsen(segments []model.PathSegment, leastNS int64) []model.PathSegment {
	if len(segments) <= maxSegments {
		return segments
	}
	var coarse []model.PathSegment
	for first, last := 0, 0; first < len(segments); first = last + 1 {
		for last = first; last+1 < len(segments) && segments[last].EndNS-segments[first].StartNS < leastNS; {
			last++
		}
		joined := model.PathSegment{
			Rank: shares(segments[first : last+1])[0].Rank, StartNS: segments[first].StartNS, EndNS: segments[last].EndNS,
		}
		if n := len(coarse); n > 0 && coarse[n-1].Rank == joined.Rank {
			coarse[n-1].EndNS = joined.EndNS
		} else {
			coarse = append(coarse, joined)
		}
	}
	return coarse
}
