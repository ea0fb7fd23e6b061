package waits

import (
	"cmp"
	"slices"

	"github.com/rankprof/rankprof/internal/model"
	"github.com/rankprof/rankprof/internal/report"
	"github.com/rankprof/rankprof/internal/trace"
)

const maxSegments = 1000

// criticalPath walks back from the last rank to finish. Wherever the rank waited, it goes on with the one waited for.
func criticalPath(l *ledger) *report.CriticalPath {
	position := trace.None
	endNS := int64(0)
	for i, rank := range l.ranks {
		if ns := l.clocks.Correct(i, workEndNS(rank)); l.result.Ranks[i].Expected+l.result.Ranks[i].CausedNS > 0 &&
			(position == trace.None || ns > endNS) {
			position = i
			endNS = ns
		}
	}
	var segments []report.PathSegment
	for now := endNS; position != trace.None; {
		rank := l.ranks[position]
		h := &l.histories[position]
		segment := report.PathSegment{Rank: rank.Rank, EndNS: now}
		if count := h.endedBefore(now); count > 0 {
			position = int(h.waits[count-1].cause)
			now = h.waits[count-1].endNS
		} else {
			position, now = trace.None, min(now, l.clocks.Correct(position, rank.WorkStartNS))
		}
		segment.StartNS = now
		segments = append(segments, segment)
	}
	if len(segments) == 0 {
		return nil
	}
	slices.Reverse(segments)
	path := &report.CriticalPath{StartUnixNS: segments[0].StartNS, TotalNS: endNS - segments[0].StartNS}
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

func shares(segments []report.PathSegment) []report.PathShare {
	byRank := map[int]int64{}
	for _, s := range segments {
		byRank[s.Rank] += s.EndNS - s.StartNS
	}
	var list []report.PathShare
	for rank, ns := range byRank {
		list = append(list, report.PathShare{Rank: rank, TotalNS: ns})
	}
	slices.SortFunc(list, func(a, b report.PathShare) int {
		return cmp.Or(cmp.Compare(b.TotalNS, a.TotalNS), a.Rank-b.Rank)
	})
	return list
}

// coarsen joins segments until each is leastNS long, under the rank that has most of it.
func coarsen(segments []report.PathSegment, leastNS int64) []report.PathSegment {
	if len(segments) <= maxSegments {
		return segments
	}
	var coarse []report.PathSegment
	for first, last := 0, 0; first < len(segments); first = last + 1 {
		for last = first; last+1 < len(segments) && segments[last].EndNS-segments[first].StartNS < leastNS; {
			last++
		}
		joined := report.PathSegment{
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
