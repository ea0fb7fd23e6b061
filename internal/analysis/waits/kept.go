package waits

import "github.com/rankprof/rankprof/internal/model"

// maxKept collectives take about 100 MB.
const maxKept = 2 << 20

// keepingCollectives returns ranks whose Events are only their blocking collectives, read from the file once.
// That saves reading all their messages twice more. If there are too many, it returns the ranks as they are.
func keepingCollectives(ranks []*model.Rank) []*model.Rank {
	copies := make([]*model.Rank, len(ranks))
	count := int64(0)
	for position, rank := range ranks {
		var isMatched []bool
		var calls int64
		for id, total := range rank.Totals {
			if total.Class.IsMatched() {
				isMatched = withRoomFor(isMatched, id)
				isMatched[id] = true
				calls += min(max(0, total.Calls), maxKept+1)
			}
		}
		count += calls
		if count > maxKept {
			return ranks
		}
		copies[position] = new(*rank)
		if rank.Events != nil {
			copies[position].Events = keeping(rank.Events, isMatched, calls)
		}
	}
	return copies
}

func keeping(read func(func(*model.Event)) error, wanted []bool, expected int64) func(func(*model.Event)) error {
	var kept []model.Event
	var err error
	return func(visit func(*model.Event)) error {
		if kept == nil {
			kept = make([]model.Event, 0, expected)
			err = read(func(e *model.Event) {
				if int(e.Call) < len(wanted) && wanted[e.Call] {
					kept = append(kept, *e)
				}
			})
		}
		for i := range kept {
			visit(&kept[i])
		}
		return err
	}
}
