// Package members finds the ranks behind a communicator's numbers. Ranks are given by their position in the run.
package members

import (
	"github.com/rankprof/rankprof/internal/model"
	"github.com/rankprof/rankprof/internal/trace"
)

type seat struct {
	comm uint64
	rank int
}

// Directory knows the members of every communicator that has an id.
type Directory struct {
	seats map[seat]int32
	lists map[uint64][]int
}

// Of lists the communicators of a run's ranks.
func Of(ranks []*model.Rank) *Directory {
	d := &Directory{seats: map[seat]int32{}, lists: map[uint64][]int{}}
	for position, rank := range ranks {
		for _, comm := range rank.Comms {
			if comm.ID == 0 || comm.Size <= 1 {
				continue
			}
			key := seat{comm.ID, comm.Rank}
			if other, taken := d.seats[key]; !taken {
				d.seats[key] = int32(position)
				d.lists[comm.ID] = append(d.lists[comm.ID], position)
			} else if other != int32(position) {
				d.seats[key] = trace.None // two jobs in one launch
			}
		}
	}
	return d
}

// Peer returns the member that has a number on a communicator of the rank at own, or model.None if it is not known.
func (d *Directory) Peer(own int, comm trace.Comm, number int32) int {
	if comm.Size == 1 && comm.ID != 0 && number == 0 {
		return own
	}
	if position, known := d.seats[seat{comm.ID, comm.Member(number)}]; known {
		return int(position)
	}
	return trace.None
}

// All returns the recorded members of a communicator of several, in order of position.
func (d *Directory) All(comm trace.Comm) []int { return d.lists[comm.ID] }
