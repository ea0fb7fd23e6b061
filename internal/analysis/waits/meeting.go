package waits

import "github.com/rankprof/rankprof/internal/model"

// hostSkewNS is how far the clocks of two hosts are taken to differ. A shorter wait is not
// claimed from their time stamps.
const hostSkewNS = 2_000_000

// An arrival is one rank's entry into a collective call.
type arrival struct {
	startNS, durationNS int64
	position, host      int32
	name                uint16
	synchronising       bool
	isRoot              bool
}

// A meeting is one collective call, as all its members made it. It has no pointers.
type meeting struct {
	// For a synchronising call, the latest is the one with the shortest duration.
	latestNS, rootNS             int64
	causedByLatest, causedByRoot int64
	latest, root                 int32 // positions of ranks
	latestHost, rootHost         int32
	arrivals, size               int32
	name                         uint16
	mismatched                   bool
}

func (m *meeting) add(a arrival, size int32) {
	lateness := a.startNS
	if a.synchronising {
		lateness = -a.durationNS
	}
	if m.arrivals == 0 {
		m.name, m.size, m.root = a.name, size, model.None
	}
	if m.arrivals == 0 || lateness > m.latestNS || lateness == m.latestNS && a.position < m.latest {
		m.latestNS, m.latest, m.latestHost = lateness, a.position, a.host
	}
	if a.isRoot {
		m.rootNS, m.root, m.rootHost = a.startNS, a.position, a.host
	}
	m.mismatched = m.mismatched || m.name != a.name || m.size != size
	m.arrivals++
}

func (m *meeting) isComplete() bool { return m.arrivals > 0 && m.arrivals == m.size && !m.mismatched }

// charge returns how long a rank waited, and books that to the rank it waited for.
func (m *meeting) charge(a arrival) int64 {
	if a.synchronising {
		// All leave together, so no clocks need to agree.
		wait := a.durationNS + m.latestNS
		m.causedByLatest += wait
		return wait
	}
	if wait := a.waitUntil(m.latestNS, m.latestHost); wait > 0 || m.root == model.None {
		m.causedByLatest += wait
		return wait
	}
	wait := a.waitUntil(m.rootNS, m.rootHost)
	m.causedByRoot += wait
	return wait
}

// waitUntil returns the time until another rank's arrival, or 0 if this rank had left by then.
func (a arrival) waitUntil(startNS int64, host int32) int64 {
	var skew int64
	if host != a.host {
		skew = hostSkewNS
	}
	wait := startNS - a.startNS
	if wait <= skew || wait > a.durationNS+skew {
		return 0
	}
	return min(wait, a.durationNS)
}
