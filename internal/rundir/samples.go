package rundir

import (
	"encoding/binary"
	"slices"

	"github.com/rankprof/rankprof/internal/trace"
)

const (
	samplesBlock blockKind = 'P'
	// latestBlock stands by itself, in the reserve: where the threads are, once their samples are no longer kept.
	latestBlock blockKind = 'L'
)

// The records of those blocks.
const (
	methodRecord = iota
	libraryRecord
	functionRecord
	nodeRecord
	threadRecord
	sampleRecord
	// seenRecord is a look at a blocked thread that has no samples while it is so. Only format 1 has such threads.
	seenRecord
	endedRecord
	lostRecord
	noteRecord
	// latestRecord says where a thread was last, and since when, in place of the records that told so.
	latestRecord
	// addressesRecord lists sampled addresses of a library, in place of the nodes that have them.
	addressesRecord
	// queuedRecord is a sampleRecord of a thread that was waiting for a core.
	queuedRecord
	// inMPIRecord counts a thread's samples in MPI, in place of those.
	inMPIRecord
)

// Stacks are paths in a tree of nodes, which has two roots.
const (
	wholeRoot = iota
	cutRoot
	firstNode
)

// Home is a library, or else a Python function in the file Library.Path.
type Home struct {
	trace.Library
	Function string
}

// Place is an address in a library, or a line of a Python function.
type Place struct {
	Home   *Home
	Offset uint64
}

// Look is where a thread was found.
type Look struct {
	Places  []Place // innermost first
	Cut     bool
	Blocked bool
	Queued  bool
}

// tree encodes stacks. Each place is written once for each chain of callers.
type tree struct {
	out    []byte
	timeUS int64
	homes  map[Home]uint64
	nodes  map[nodeKey]uint64
	// generation counts how often the tables were started anew, to bound their memory.
	generation uint64
}

type nodeKey struct{ parent, home, offset uint64 }

const maxNodes = 1 << 15

// begin starts a block if none is open. It says how large the tables are, so that a lost block leaves only a hole.
func (t *tree) begin() {
	if len(t.out) > 0 {
		return
	}
	if t.nodes == nil || len(t.nodes) > maxNodes {
		t.homes = map[Home]uint64{}
		t.nodes = map[nodeKey]uint64{}
		t.generation++
	}
	t.out = appendNumbers(t.out, t.generation, uint64(len(t.homes)), uint64(len(t.nodes)))
	t.timeUS = 0
}

func (t *tree) add(record byte, numbers ...uint64) {
	t.begin()
	t.out = appendNumbers(append(t.out, record), numbers...)
}

func (t *tree) addTexts(texts ...string) {
	for _, text := range texts {
		t.out = append(appendNumbers(t.out, uint64(len(text))), text...)
	}
}

func (t *tree) home(home *Home) uint64 {
	id, known := t.homes[*home]
	if known {
		return id
	}
	if home.Function != "" {
		t.add(functionRecord)
		t.addTexts(home.Function, home.Path)
	} else {
		t.add(libraryRecord)
		t.addTexts(home.Path, home.BuildID, home.Stamp)
	}
	id = uint64(len(t.homes))
	t.homes[*home] = id
	return id
}

func (t *tree) node(look Look) uint64 {
	t.begin()
	node := uint64(wholeRoot)
	if look.Cut {
		node = cutRoot
	}
	for _, place := range slices.Backward(look.Places) {
		key := nodeKey{node, t.home(place.Home), place.Offset}
		var known bool
		node, known = t.nodes[key]
		if !known {
			node = firstNode + uint64(len(t.nodes))
			t.add(nodeRecord, node-key.parent, key.home, key.offset)
			t.nodes[key] = node
		}
	}
	return node
}

func (t *tree) announce(thread *Thread) {
	if !thread.announced {
		t.add(threadRecord, thread.index, uint64(thread.pid), uint64(thread.tid), flag(thread.child))
		t.addTexts(thread.name)
		thread.announced = true
	}
}

func (t *tree) addLook(record byte, thread *Thread, unixNS, count int64) {
	if record == sampleRecord && thread.latest.Queued {
		record = queuedRecord
	}
	t.announce(thread)
	t.add(record, thread.index, t.node(thread.latest), uint64(count)<<1|flag(thread.latest.Blocked))
	t.out = binary.AppendVarint(t.out, unixNS/1000-t.timeUS)
	t.timeUS = unixNS / 1000
}

func flag(set bool) uint64 {
	if set {
		return 1
	}
	return 0
}
