package waits

import (
	"cmp"
	"maps"
	"slices"
	"sort"

	"github.com/rankprof/rankprof/internal/analysis/members"
	"github.com/rankprof/rankprof/internal/model"
	"github.com/rankprof/rankprof/internal/trace"
)

// An endpoint is one side of a message. MPI keeps the order within a channel, which is a communicator,
// a sender, a receiver and a tag, so its nth send belongs to the nth receive that was posted.
type endpoint struct {
	channel  uint64 // a hash; its lowest bit is set on the receiving side
	order    uint64
	postedNS int64
	// enteredNS is when the call that completed a receive began.
	enteredNS int64
}

type endpoints []endpoint

// sorted returns a copy in order of channel and posting. Dealing them out by channel leaves little to sort.
func (list endpoints) sorted() endpoints {
	numbers := map[uint64]int32{}
	ends := []int32(nil)
	numberOf := make([]int32, len(list))
	for i, e := range list {
		number, known := numbers[e.channel]
		if !known {
			number = int32(len(ends))
			numbers[e.channel] = int32(len(ends))
			ends = append(ends, 0)
		}
		numberOf[i] = number
		ends[number]++
	}
	var start int32
	channels := slices.Sorted(maps.Keys(numbers))
	for _, channel := range channels {
		number := numbers[channel]
		start, ends[number] = start+ends[number], start
	}
	result := make(endpoints, len(list))
	for i, number := range numberOf {
		result[ends[number]] = list[i]
		ends[number]++
	}
	start = 0
	for _, channel := range channels {
		end := ends[numbers[channel]]
		slices.SortFunc(result[start:end], func(a, b endpoint) int {
			return cmp.Or(cmp.Compare(a.order, b.order), cmp.Compare(a.enteredNS, b.enteredNS))
		})
		start = end
	}
	return result
}

// on returns a channel's endpoints, and where they start in the list.
func (list endpoints) on(channel uint64) (endpoints, int) {
	first := sort.Search(len(list), func(i int) bool { return list[i].channel >= channel })
	count := sort.Search(len(list)-first, func(i int) bool { return list[first+i].channel > channel })
	return list[first : first+count], first
}

// postedBefore counts the endpoints of one channel that were posted before a part.
func (list endpoints) postedBefore(part *trace.RequestEvent) int {
	return sort.Search(len(list), func(i int) bool { return list[i].order >= part.Order })
}

type routeKey struct {
	comm      trace.CommIndex
	peer, tag int32
	receives  bool
}

// A route is a channel as one rank sees it.
type route struct {
	routeKey
	comm    uint64
	other   int // model.None if the other side is unknown
	channel uint64
	// The two sides' endpoints, once they have been looked up.
	ours, theirs endpoints
	first        int // of ours, in all the rank's endpoints
	lookedUp     bool
}

// A router finds one rank's routes. It remembers the recent ones, since most programs use few.
type router struct {
	rank      *model.Rank
	position  int
	directory *members.Directory
	recent    [128]route
}

// routeOf returns a route that is valid until the next call.
func (r *router) routeOf(part *trace.RequestEvent) *route {
	key := routeKey{part.Comm, part.Peer, part.Tag, part.Kind == trace.Received || part.Kind == trace.Seen}
	var side uint64
	if key.receives {
		side = 1
	}
	found := &r.recent[scramble(uint64(key.comm)<<48^uint64(key.peer)<<24^uint64(key.tag)<<1^side)%uint64(len(r.recent))]
	if found.routeKey == key && found.channel != 0 {
		return found
	}
	comm := r.rank.Comms[part.Comm]
	*found = route{routeKey: key, comm: comm.ID, other: r.directory.Peer(r.position, comm, part.Peer)}
	from := r.position
	to := found.other
	if key.receives {
		from, to = to, from
	}
	found.channel = scramble(scramble(comm.ID+uint64(key.tag))+uint64(from)<<32+uint64(to))<<1 | side
	return found
}
