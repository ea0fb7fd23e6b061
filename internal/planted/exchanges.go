package planted

import (
	"math"
	"slices"

	"github.com/rankprof/rankprof/internal/planted/simulator"
)

func (b *builder) addPhase(team Team, index int) {
	phase := team.Phases[index]
	if phase.Pattern == tasks {
		b.addTasks(team, phase)
		return
	}
	for position, rank := range team.members() {
		call := simulator.Op{
			Kind: phase.Pattern, Function: phase.Caller, Bytes: phase.Bytes, Comm: b.groups[phase.Among][rank],
		}
		var before, after []simulator.Op
		switch phase.Pattern {
		case noExchange:
		case forwardOnly, forwardFirst, alternating, unchained:
			b.addMicrobatches(team, index, rank, call)
			continue
		case haloShifted, haloPaired:
			after = blockingHalo(team, phase.Exchange, position, call)
		case haloPosted:
			after = append(postedHalo(team, phase.Exchange, position, call), as(call, simulator.Waitall, 0))
		case haloHidden:
			before = postedHalo(team, phase.Exchange, position, call)
			after = []simulator.Op{as(call, simulator.Waitall, 0)}
		case simulator.Iallreduce:
			before = []simulator.Op{call}
			after = []simulator.Op{as(call, simulator.Waitall, 0)}
		default:
			after = []simulator.Op{as(call, phase.Pattern, phase.Root%len(b.program.Comms[call.Comm]))}
		}
		for _, op := range slices.Concat(before, b.workOf(phase, index, rank), slices.Repeat(after, max(1, phase.Repeats))) {
			b.add(rank, op)
		}
	}
}

// A shift is one direction of a halo, as one rank sees it.
type shift struct {
	to, from int
	// isOdd alternates along the direction.
	isOdd bool
}

func shifts(team Team, halo Exchange, position int) (all []shift) {
	type axis struct{ length, stride int }
	axes := []axis{{team.Size, 1}}
	if halo.Dimensions == 2 && team.Columns > 1 && team.Columns < team.Size {
		axes = []axis{{team.Columns, 1}, {team.Size / team.Columns, team.Columns}}
	}
	for _, a := range axes {
		at := position / a.stride % a.length
		neighbour := func(distance int) int {
			there := at + distance
			if !halo.Periodic && (there < 0 || there >= a.length) {
				return simulator.Nobody
			}
			return position + ((there+a.length)%a.length-at)*a.stride
		}
		all = append(all, shift{neighbour(1), neighbour(-1), at%2 == 1}, shift{neighbour(-1), neighbour(1), at%2 == 1})
	}
	return all
}

func blockingHalo(team Team, halo Exchange, position int, call simulator.Op) (ops []simulator.Op) {
	for tag, s := range shifts(team, halo, position) {
		call.Tag = tag
		call.From = s.from
		switch {
		case halo.Pattern == haloShifted:
			ops = append(ops, as(call, simulator.Sendrecv, s.to))
		case s.isOdd:
			ops = append(ops, as(call, simulator.Recv, s.from), as(call, simulator.Send, s.to))
		default:
			ops = append(ops, as(call, simulator.Send, s.to), as(call, simulator.Recv, s.from))
		}
	}
	return slices.DeleteFunc(ops, func(op simulator.Op) bool {
		return op.Kind != simulator.Sendrecv && op.Peer == simulator.Nobody
	})
}

func postedHalo(team Team, halo Exchange, position int, call simulator.Op) []simulator.Op {
	var receives, sends []simulator.Op
	for tag, s := range shifts(team, halo, position) {
		call.Tag = tag
		receives = append(receives, as(call, simulator.Irecv, s.from))
		sends = append(sends, as(call, simulator.Isend, s.to))
	}
	return slices.DeleteFunc(append(receives, sends...), func(op simulator.Op) bool { return op.Peer == simulator.Nobody })
}

// addMicrobatches adds one step of a pipeline's stage. Each row of the team is a pipeline.
func (b *builder) addMicrobatches(team Team, index, rank int, call simulator.Op) {
	phase := team.Phases[index]
	stage := (rank - team.First) % team.Columns
	send := simulator.Send
	ahead := phase.Pieces
	if phase.Pattern == alternating {
		send = simulator.Isend
		ahead = min(phase.Pieces, team.Columns-1-stage)
	}
	pass := func(work Work, share float64, direction, piece int) {
		isStage := func(other int) bool { return other >= 0 && other < team.Columns && phase.Pattern != unchained }
		call.Tag = 1 + direction
		if isStage(stage - direction) {
			b.add(rank, as(call, simulator.Recv, stage-direction))
		}
		b.add(rank, b.opOf(work, rank, share*b.stretch(phase, index, rank)/float64(phase.Pieces), piece))
		if isStage(stage + direction) {
			b.add(rank, as(call, send, stage+direction))
		}
	}
	backward := phase.Work
	backward.Function = inBackward
	for piece := range phase.Pieces + ahead {
		if piece < phase.Pieces && phase.Pattern == forwardOnly {
			pass(phase.Work, 1, 1, piece)
		} else if piece < phase.Pieces {
			pass(phase.Work, 1.0/3, 1, piece)
		}
		if piece >= ahead && phase.Pattern != forwardOnly {
			pass(backward, 2.0/3, -1, piece)
		}
	}
	if send == simulator.Isend {
		b.add(rank, as(call, simulator.Waitall, 0))
	}
}

// addTasks adds one round of tasks, the longest of which takes seven times as long as the shortest.
func (b *builder) addTasks(team Team, phase Phase) {
	count := phase.Pieces * (team.Size - 1)
	// The master is busy for up to a third of its time.
	preparingNS := float64(phase.NS) / float64(count) * simulator.Chance(b.Seed, -3) / 3 * min(1, float64(team.Size)/40)
	b.add(0, simulator.Op{
		Kind: simulator.Deal, Function: inDealer, Bytes: phase.Bytes, NS: int64(preparingNS),
		FirstTask: len(b.program.Tasks), TaskCount: count,
	})
	b.addToAll(b.workers(), simulator.Op{Kind: simulator.Ask, Function: phase.Caller, Bytes: phase.Bytes})
	for task := range count {
		share := 0.85 * math.Exp(2*simulator.Chance(b.Seed, -4, b.step, task)-1) / float64(phase.Pieces)
		op := b.opOf(phase.Work, 0, share, task)
		op.Caller = b.caller
		b.program.Tasks = append(b.program.Tasks, op)
	}
}
