package ledger

import (
	"math"
	"sort"

	"github.com/rankprof/rankprof/internal/rundir"
)

// A Sighting is where a thread was at one moment.
type Sighting struct {
	UnixNS int64
	// Count is 0 for a look from outside.
	Count int64
	// Look has no places if only the state could be told.
	Look rundir.Look
	// IsTimed is set for time that needs no more looks, such as that in MPI, whose calls the probe times.
	IsTimed bool
	// InSystemCall is set if a thread that is not blocked seems to be in one.
	InSystemCall bool
	// Yields is set if that call gives the core away.
	Yields bool
}

// sightings are those of one kind in a window, in order of time, after the last one from before it.
type sightings struct {
	all  []Sighting
	aged int
}

func (s *sightings) add(next Sighting) {
	if latest := s.latest(); latest != nil {
		next.UnixNS = max(next.UnixNS, latest.UnixNS)
	}
	s.all = append(s.all, next)
}

func (s *sightings) fresh() []Sighting { return s.all[s.aged:] }

func (s *sightings) latest() *Sighting {
	if len(s.all) == 0 {
		return nil
	}
	return &s.all[len(s.all)-1]
}

func (s *sightings) periods() (sum int64) {
	for i := range s.fresh() {
		sum += s.all[s.aged+i].Count
	}
	return sum
}

// age ends the window.
func (s *sightings) age() {
	if latest := s.latest(); latest != nil {
		s.all = append(s.all[:0], *latest)
		s.aged = 1
	}
}

// far is the distance to a sighting that does not exist.
const far = math.MaxInt64 / 4

// nearest is nil if there is none.
func (s *sightings) nearest(unixNS int64) (nearest *Sighting, distance int64) {
	distance = far
	after := sort.Search(len(s.all), func(i int) bool { return s.all[i].UnixNS >= unixNS })
	for i := max(0, after-1); i <= after && i < len(s.all); i++ {
		if apart := max(s.all[i].UnixNS-unixNS, unixNS-s.all[i].UnixNS); apart < distance {
			nearest = &s.all[i]
			distance = apart
		}
	}
	return nearest, distance
}

func (s *sightings) distance(unixNS int64) int64 {
	_, distance := s.nearest(unixNS)
	return distance
}
