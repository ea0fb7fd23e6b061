package hangs

import (
	"fmt"
	"math"
	"slices"
	"strings"

	"github.com/rankprof/rankprof/internal/base/words"
	"github.com/rankprof/rankprof/internal/finding"
	"github.com/rankprof/rankprof/internal/trace"
)

// Find returns the hang finding, if a rank has waited for afterNS and those that it waits for stand still.
func (snapshot *Snapshot) Find(afterNS int64) []finding.Finding {
	isOverdue := func(s *rankState) bool { return s.dependsOnOthers && s.call.NS >= afterNS }
	if !slices.ContainsFunc(snapshot.states, isOverdue) {
		return nil
	}
	// Ranks run into a hang one after another, so the later ones need not be overdue yet.
	g := newGraph(snapshot, afterNS/2)
	stuck := g.where(func(s *rankState) bool { return g.stuck[s.position] })
	if len(g.among(stuck, isOverdue)) == 0 {
		return nil
	}
	var f *finding.Finding
	for _, explain := range []func() *finding.Finding{
		g.mismatch, func() *finding.Finding {
			return g.absence(false)
		}, g.deadlock, func() *finding.Finding { return g.absence(true) },
	} {
		f = explain()
		if f != nil {
			break
		}
	}
	if f == nil {
		f = g.standstill(stuck)
	}
	f.ID = finding.Hang
	f.Severity = finding.Error
	for _, c := range g.clusterBy(stuck, g.waitText) {
		f.Evidence = append(f.Evidence, g.haveWaited(c.positions)+" in "+c.text)
	}
	f.Evidence = f.Evidence[:min(len(f.Evidence), 20)]
	return []finding.Finding{*f}
}

// haveWaited gives "ranks 0-2 have waited 94 s", by the shortest wait.
func (g *graph) haveWaited(positions []int) string {
	ns := int64(math.MaxInt64)
	for _, position := range positions {
		ns = min(ns, g.states[position].call.NS)
	}
	length := words.Duration(ns)
	if ns >= 10e9 && ns < 1000e9 {
		length = fmt.Sprintf("%d s", ns/1e9)
	}
	return fmt.Sprintf("%s %s waited %s", words.Ranks(g.numbers(positions)), byCount(positions, "has", "have"), length)
}

func byCount(positions []int, one, many string) string {
	if len(positions) == 1 {
		return one
	}
	return many
}

// waitText is a stuck rank's place, with the first message that it waits for.
func (g *graph) waitText(s *rankState) string {
	for _, part := range g.outstanding(s) {
		if peer := g.peerOf(s, part); part.Kind != trace.Joined && peer != trace.None {
			text := fmt.Sprintf("%s for rank %d", s.place(), g.states[peer].Rank.Rank)
			if part.Tag != trace.None {
				text += fmt.Sprintf(" (tag %d)", part.Tag)
			}
			return text
		}
	}
	return s.place()
}

// deadlock names ranks that wait for each other.
func (g *graph) deadlock() *finding.Finding {
	cycle := g.cycle()
	if cycle == nil {
		return nil
	}
	const mostShown = 4
	var steps []string
	for i, position := range cycle[:min(len(cycle), mostShown)] {
		s := g.states[position]
		next := g.states[cycle[(i+1)%len(cycle)]]
		steps = append(steps, fmt.Sprintf("rank %d in %s for rank %d", s.Rank.Rank, s.callText(), next.Rank.Rank))
	}
	if len(cycle) > mostShown {
		steps = append(steps, fmt.Sprintf("and so on back to rank %d", g.states[cycle[0]].Rank.Rank))
	}
	positions := slices.Sorted(slices.Values(cycle))
	f := &finding.Finding{
		Summary: fmt.Sprintf("%s in a cycle: %s", g.haveWaited(positions), strings.Join(steps, ", ")),
		Ranks:   g.numbers(positions),
		Fix: "Each waits for the next to go on. Change the order on one of them, " +
			"or use MPI_Sendrecv or non-blocking calls; check that tags and communicators agree.",
	}
	if !slices.ContainsFunc(cycle, func(position int) bool { _, is := g.states[position].collective(); return !is }) {
		f.Fix = "These collectives are on different communicators. Ranks that share several must use them in the same order."
	}
	return f
}

// standstill is the finding where no rank is known to be missing.
func (g *graph) standstill(stuck []int) *finding.Finding {
	places := g.clusterBy(stuck, (*rankState).place)
	if len(places) > 1 && len(g.among(stuck, func(s *rankState) bool {
		return s.isInPython() && len(s.call.Awaits) == 0
	})) == len(stuck) {
		return &finding.Finding{
			Summary: fmt.Sprintf("%s in different calls: %s", g.haveWaited(stuck), g.contrast(places)),
			Fix:     mismatchCure + places[1].text + ".", Ranks: g.numbers(outsideLargest(places)),
		}
	}
	calls := g.clusterBy(stuck, (*rankState).callText)
	return &finding.Finding{
		Summary: fmt.Sprintf("%s in %s, and no recorded rank is missing from it", g.haveWaited(calls[0].positions),
			calls[0].text),
		Fix: "Check that all ranks pass the same sizes and types, and that all were started. " +
			"Then suspect the network or a GPU: " +
			"`rankprof doctor` checks the set-up, and NCCL_DEBUG=INFO shows RCCL's connections. " +
			"If the call is only slow, raise --hang-after.",
	}
}
