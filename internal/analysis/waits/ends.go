package waits

import (
	"math"

	"github.com/rankprof/rankprof/internal/model"
	"github.com/rankprof/rankprof/internal/trace"
)

// MPI_Init and MPI_Finalize have no communicator and no number, but all ranks make them in the same order. So they are
// matched as the collectives of a communicator of their own, which a rank may leave early.

// endsID and endsIndex stand for that communicator.
const endsID, endsIndex = math.MaxUint64, trace.CommIndex(math.MaxUint32)

func endsComm(rank *model.Rank) trace.Comm {
	if rank.World == nil {
		return trace.Comm{}
	}
	return trace.Comm{ID: endsID, Size: rank.World.Size, Rank: rank.World.Rank}
}

func (t *tally) isAnEnd() bool {
	return t.Class == trace.ClassInit || t.Class == trace.ClassFinalize && t.Name != "MPI_Abort"
}

// numberOfEnd is trace.None where it cannot be known: a script may run several programs in turn, and a window in
// mid-run does not tell how many came before.
func (l *loader) numberOfEnd(t *tally) int64 {
	var starts int64
	for i := range l.account.tallies {
		if other := &l.account.tallies[i]; other.Class == trace.ClassInit {
			starts += other.Calls
		}
	}
	if t.Class == trace.ClassInit {
		l.programs++
	}
	number := 2 * max(0, l.programs-1)
	switch {
	case endsComm(l.ranks[l.position]).Size < 2, starts > 1 && !l.window.isFromStart():
		return trace.None
	case t.Class == trace.ClassFinalize:
		return number + 1
	}
	return number
}
