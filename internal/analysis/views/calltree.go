package views

import (
	"slices"

	"github.com/rankprof/rankprof/internal/trace"
)

// A callTree sums time by chain of calls. A node's number is greater than its parent's, and the root is 0.
type callTree struct {
	nodes   []callNode
	numbers map[branch]int32
	// limit bounds the nodes. What would need another is counted in its caller.
	limit  int
	isFull bool
}

type branch struct {
	parent   int32
	function trace.FunctionKey
}

type callNode struct {
	branch
	selfNS int64
}

func newCallTree(limit int) *callTree {
	return &callTree{nodes: []callNode{{}}, numbers: map[branch]int32{}, limit: limit}
}

// child returns the parent itself if the tree is full.
func (t *callTree) child(parent int32, function trace.FunctionKey) int32 {
	key := branch{parent, function}
	number, isKnown := t.numbers[key]
	switch {
	case isKnown:
		return number
	case len(t.nodes) >= t.limit:
		t.isFull = true
		return parent
	}
	t.numbers[key] = int32(len(t.nodes))
	t.nodes = append(t.nodes, callNode{branch: key})
	return t.numbers[key]
}

// descend follows a stack from its outermost frame, as far as there is room.
func (t *callTree) descend(node int32, stack *trace.Stack) int32 {
	for _, frame := range slices.Backward(stack.Frames) {
		parent := node
		node = t.child(parent, frame.Key())
		if node == parent {
			break
		}
	}
	return node
}

// merge adds another tree's times, and returns them by this tree's numbers.
func (t *callTree) merge(other *callTree) map[int32]int64 {
	numbers := make([]int32, len(other.nodes))
	isFolded := make([]bool, len(other.nodes))
	selfNS := map[int32]int64{}
	for i, node := range other.nodes {
		if parent := numbers[node.parent]; i > 0 && isFolded[node.parent] {
			numbers[i] = parent
			isFolded[i] = true
		} else if i > 0 {
			numbers[i] = t.child(parent, node.function)
			isFolded[i] = numbers[i] == parent
		}
		if node.selfNS > 0 {
			t.nodes[numbers[i]].selfNS += node.selfNS
			selfNS[numbers[i]] += node.selfNS
		}
	}
	t.isFull = t.isFull || other.isFull
	return selfNS
}

// raise lifts each node's weight to its share of some times, callees included. No node then outweighs its parent.
func (t *callTree) raise(weights []float64, selfNS func(node int32) int64) {
	totals := make([]int64, len(t.nodes))
	for i := len(t.nodes) - 1; i >= 0; i-- {
		totals[i] += selfNS(int32(i))
		if i > 0 {
			totals[t.nodes[i].parent] += totals[i]
		}
	}
	for i, total := range totals {
		weights[i] = max(weights[i], float64(total)/float64(max(1, totals[0])))
	}
}
