package hangs

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/rankprof/rankprof/internal/analysis/frames"
	"github.com/rankprof/rankprof/internal/base/words"
	"github.com/rankprof/rankprof/internal/finding"
	"github.com/rankprof/rankprof/internal/trace"
)

// absence blames the ranks that are waited for, and wait for nobody. Stuck ones among them come second.
func (g *graph) absence(amongStuck bool) *finding.Finding {
	isAtFault := func(s *rankState) bool {
		return g.stuck[s.position] == amongStuck && !slices.ContainsFunc(g.waitsAt[s.position], func(n *waitNode) bool {
			return len(n.blockers) > 0
		})
	}
	var chief *waitNode
	var culprits []int
	for _, n := range g.nodes {
		if blockers := g.among(n.blockers, isAtFault); len(blockers) > 0 {
			culprits = append(culprits, blockers...)
			if chief == nil || len(n.waiters) > len(chief.waiters) {
				chief = n
			}
		}
	}
	if chief == nil {
		return nil
	}
	slices.Sort(culprits)
	culprits = slices.Compact(culprits)
	named := g.clusterBy(g.among(chief.blockers, isAtFault), g.whereabouts)
	first := g.states[named[0].positions[0]]
	f := &finding.Finding{Ranks: g.numbers(culprits), Summary: g.absenceText(chief, named), Fix: g.absenceCure(first)}
	if first.stack != nil && !g.hasLeft(first) {
		var texts []string
		// Libraries can be many frames deep, and the call into them says the most.
		skipped := max(0, slices.Index(first.stack.Frames, frames.Place(first.stack))-3)
		for _, frame := range first.stack.Frames[skipped:] {
			texts = append(texts, frame.String())
		}
		if skipped > 0 {
			texts = slices.Insert(texts, 0, "...")
		}
		f.Evidence = append(f.Evidence, fmt.Sprintf("the stack of rank %d: %s", first.Rank.Rank, words.List(texts, 8)))
	}
	return f
}

func (g *graph) absenceText(n *waitNode, named []cluster) string {
	waiters := g.clusterBy(n.waiters, (*rankState).callText)[0]
	call := waiters.text
	omission := "never entered it and "
	switch waiter := g.states[waiters.positions[0]]; {
	case n.kind == message, n.kind == anyMessage:
		omission = byCount(named[0].positions, "has", "have") + " not sent the message and "
	case n.kind == receipt:
		omission = "has not received the message and "
	case n.kind == collective && waiter.waitsForGPU():
		call += fmt.Sprintf(" behind %s #%d", cmp.Or(n.name, "RCCL's collective"), n.sequence+1)
	case n.kind == unknown:
		omission = ""
	}
	state := named[0].text
	if rest, isPresent := strings.CutPrefix(state, "is "); isPresent {
		state = byCount(named[0].positions, "is ", "are ") + rest
	}
	text := fmt.Sprintf("%s in %s; %s %s%s", g.haveWaited(waiters.positions), call,
		words.Ranks(g.numbers(named[0].positions)), omission, state)
	if len(named) > 1 {
		text += fmt.Sprintf("; missing too: %s", words.Ranks(g.numbers(outsideLargest(named))))
	}
	return text
}

// whereabouts completes a sentence about a rank that others wait for.
func (g *graph) whereabouts(s *rankState) string {
	switch hasLeft := g.hasLeft(s); {
	case hasLeft && s.Exit == nil:
		return "fell silent"
	case hasLeft && s.Exit.Signal != "":
		return "died of " + s.Exit.Signal
	case hasLeft:
		return fmt.Sprintf("exited with status %d", s.Exit.Code)
	case s.call.Class == trace.ClassFinalize:
		return "is in " + s.call.Name
	case s.place() == "":
		return "is outside any traced call"
	}
	return "is in " + s.place()
}

func (g *graph) absenceCure(s *rankState) string {
	switch {
	case g.hasLeft(s) && (s.Exit == nil || s.Exit.Failed()):
		return fmt.Sprintf(
			"Read what rank %d printed last. `srun --kill-on-bad-exit` ends a job when a rank fails, "+
				"instead of leaving it to hang.", s.Rank.Rank)
	case g.hasLeft(s) || s.call.Class == trace.ClassFinalize:
		return fmt.Sprintf(
			"Rank %d finished without making that call: look for an early return, "+
				"or for a loop whose length differs between ranks.", s.Rank.Rank)
	}
	return fmt.Sprintf(
		"Find out why rank %d does not go on; the others only wait. If it is meant to take this long, raise --hang-after.",
		s.Rank.Rank)
}
