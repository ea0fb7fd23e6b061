package hangs

import (
	"cmp"
	"slices"

	"github.com/rankprof/rankprof/internal/report"
	"github.com/rankprof/rankprof/internal/trace"
)

// Describe fills in the place of the rank at a position, and returns it in words.
func (snapshot *Snapshot) Describe(position int, status *report.RankStatus) string {
	s := snapshot.states[position]
	status.Peers = []int{}
	status.Stack = []string{}
	if s.call.Name != "" {
		status.InCall = &s.call.Name
		status.ForNS = &s.call.NS
	}
	if part, is := s.collective(); is {
		status.Collective = new(part.Sequence + 1)
	}
	for _, part := range s.call.Awaits {
		if peer := snapshot.peerOf(s, part); part.Kind != trace.Joined && peer != trace.None {
			status.Peers = append(status.Peers, snapshot.states[peer].Rank.Rank)
		}
	}
	slices.Sort(status.Peers)
	status.Peers = slices.Compact(status.Peers)
	if s.stack != nil {
		for _, frame := range s.stack.Frames {
			status.Stack = append(status.Stack, frame.String())
		}
	}
	return s.place()
}

// A cluster is a set of ranks that have something in common.
type cluster struct {
	text      string
	positions []int
}

// clusterBy puts the largest cluster first.
func (snapshot *Snapshot) clusterBy(positions []int, textOf func(*rankState) string) []cluster {
	var clusters []cluster
	indexes := map[string]int{}
	for _, position := range positions {
		text := textOf(snapshot.states[position])
		if _, known := indexes[text]; !known {
			indexes[text] = len(clusters)
			clusters = append(clusters, cluster{text: text})
		}
		clusters[indexes[text]].positions = append(clusters[indexes[text]].positions, position)
	}
	slices.SortStableFunc(clusters, func(a, b cluster) int { return cmp.Compare(len(b.positions), len(a.positions)) })
	return clusters
}

// outsideLargest lists the ranks that differ from most.
func outsideLargest(clusters []cluster) (positions []int) {
	for _, c := range clusters[1:] {
		positions = append(positions, c.positions...)
	}
	slices.Sort(positions)
	return positions
}
