package simulator

import "math/bits"

// A meeting is one collective. Its members' ends are computed when the last has entered, though some may lie earlier:
// a correct program does not depend on leaving early.
type meeting struct {
	members []*request // by rank in the communicator
	entered int
}

type meetingKey struct {
	comm     int
	sequence int64
}

// outsideComms counts MPI_Init and MPI_Finalize, which take no number on the world.
const outsideComms = -1

func (t *thread) enter(op *Op) *request {
	comm := op.Comm
	counter := comm
	switch op.Kind {
	case Init, Finalize:
		counter = outsideComms
	case Split:
		comm = 0
		counter = 0
	default:
	}
	r := &request{op: op, rank: t.rank, postedNS: t.now, sequence: t.entered[counter]}
	t.entered[counter]++
	key := meetingKey{counter, r.sequence}
	m := t.meetings[key]
	if m == nil {
		m = &meeting{members: make([]*request, len(t.program.Comms[comm]))}
		t.meetings[key] = m
	}
	m.members[t.program.rankIn(comm, t.rank)] = r
	m.entered++
	if m.entered == len(m.members) {
		delete(t.meetings, key)
		t.release(m.members)
	}
	return r
}

func (s *simulation) release(members []*request) {
	switch members[0].op.Kind {
	case Bcast:
		s.spreadFromRoot(members)
	case Reduce, Gather:
		s.collectAtRoot(members)
	default:
		s.releaseTogether(members)
	}
}

func (s *simulation) releaseTogether(members []*request) {
	var lastNS int64
	for _, r := range members {
		lastNS = max(lastNS, r.postedNS)
	}
	op := members[0].op
	rounds := int64(bits.Len(uint(len(members) - 1)))
	first := members[0].rank
	last := members[len(members)-1].rank
	ns := rounds * s.program.transferNS(first, last, op.Bytes, int(members[0].sequence))
	switch op.Kind {
	case Init:
		ns = s.program.InitNS
	case Finalize:
		ns = s.program.FinalizeNS
	default:
	}
	for _, r := range members {
		lagNS := float64(s.program.Network.LatencyNS) * Chance(s.program.Seed, r.rank, int(r.sequence))
		s.complete(r, lastNS+ns+int64(lagNS))
	}
}

// edge returns the member at a distance from the root, its parent, and the time that their message takes.
func (s *simulation) edge(members []*request, distance int) (child, parent *request, ns int64) {
	op := members[0].op
	above := 0
	if s.program.Network.Trees {
		above = distance & (distance - 1)
	}
	child = members[(op.Peer+distance)%len(members)]
	parent = members[(op.Peer+above)%len(members)]
	return child, parent, s.program.transferNS(parent.rank, child.rank, op.Bytes, int(child.sequence))
}

func (s *simulation) spreadFromRoot(members []*request) {
	hasDataNS := map[*request]int64{}
	for distance := 1; distance < len(members); distance++ {
		child, parent, ns := s.edge(members, distance)
		sentNS := max(parent.postedNS, hasDataNS[parent])
		if !s.program.Network.isEager(child.op.Bytes) {
			sentNS = max(sentNS, child.postedNS)
			parent.doneNS = max(parent.doneNS, sentNS+ns)
		}
		child.doneNS = sentNS + ns
		hasDataNS[child] = child.doneNS
	}
	s.completeAll(members)
}

func (s *simulation) collectAtRoot(members []*request) {
	for distance := len(members) - 1; distance > 0; distance-- {
		child, parent, ns := s.edge(members, distance)
		sentNS := max(child.postedNS, child.doneNS)
		if !s.program.Network.isEager(child.op.Bytes) {
			sentNS = max(sentNS, parent.postedNS)
			child.doneNS = sentNS + ns
		}
		parent.doneNS = max(parent.doneNS, sentNS+ns)
	}
	s.completeAll(members)
}

func (s *simulation) completeAll(members []*request) {
	for _, r := range members {
		s.complete(r, r.doneNS)
	}
}
