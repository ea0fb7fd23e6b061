package rundir

import (
	"encoding/binary"
	"hash/maphash"
	"slices"

	"github.com/rankprof/rankprof/internal/trace"
)

// A node is a place and the chain of its callers. That of a lost block has no home.
type node struct {
	Place
	parent *node
	cut    bool
	inMPI  bool
	depth  int
	hash   uint64 // equal for equal chains
	stack  *trace.Stack
}

// maxDepth is beyond what a sampler writes.
const maxDepth = 4096

type decodedThread struct {
	trace.SampledThread
	index  uint64
	latest *node
	queued bool
	// asleepNS is the time of its latest record if that is a seenRecord, and else 0.
	asleepNS int64
}

// A decoder reads a rank's blocks of samples in order.
type decoder struct {
	method         trace.SampleMethod
	periodNS, lost int64
	rows           int64 // of those that onSample is told of
	lastNS         int64 // of any record so far
	notes          []string
	threads        []*decodedThread
	byIndex        map[uint64]*decodedThread

	generation uint64
	homes      map[uint64]*Home
	nodes      map[uint64]*node
	seed       maphash.Seed

	onPlace  func(Place)                                      // may be nil
	onSample func(thread *decodedThread, unixNS, count int64) // may be nil
}

func newDecoder() *decoder {
	return &decoder{byIndex: map[uint64]*decodedThread{}, seed: maphash.MakeSeed()}
}

func (n *numbers) text() string {
	size := n.next()
	if size > uint64(len(n.rest)) {
		n.rest = nil
		n.bad = true
		return ""
	}
	text := string(n.rest[:size])
	n.rest = n.rest[size:]
	return text
}

func (n *numbers) signed() int64 {
	value, size := binary.Varint(n.rest)
	if size <= 0 {
		n.rest = nil
		n.bad = true
		return 0
	}
	n.rest = n.rest[size:]
	return value
}

func (d *decoder) decode(payload []byte) bool {
	n := &numbers{rest: payload}
	generation := n.next()
	nextHome := n.next()
	nextNode := firstNode + n.next()
	if generation != d.generation || d.nodes == nil {
		d.generation = generation
		d.homes = map[uint64]*Home{}
		d.nodes = map[uint64]*node{wholeRoot: {}, cutRoot: {cut: true, hash: 1}}
	}
	for timeUS := int64(0); len(n.rest) > 0; {
		switch record := n.next(); record {
		case methodRecord:
			d.periodNS = int64(min(n.next(), 60e9))
			d.method = trace.SampleMethod(n.text())
		case libraryRecord:
			d.homes[nextHome] = &Home{Library: trace.Library{Path: n.text(), BuildID: n.text(), Stamp: n.text()}}
			nextHome++
		case functionRecord:
			d.homes[nextHome] = &Home{Function: n.text(), Library: trace.Library{Path: n.text()}}
			nextHome++
		case nodeRecord:
			d.addNode(nextNode, d.nodes[nextNode-n.next()], Place{d.homes[n.next()], n.next()})
			nextNode++
		case threadRecord:
			t := d.thread(n.next())
			t.PID = int(int32(n.next()))
			t.TID = int(int32(n.next()))
			t.Child = n.next() != 0
			t.Name = n.text()
		case sampleRecord, queuedRecord, seenRecord, latestRecord:
			t := d.thread(n.next())
			at := d.nodes[n.next()]
			countAndBlocked := n.next()
			timeUS += n.signed()
			if !n.bad {
				d.addLook(record, t, at, timeUS*1000, countAndBlocked)
			}
		case addressesRecord:
			d.addAddresses(n)
		case inMPIRecord:
			t := d.thread(n.next())
			t.MPISamples = int64(n.next())
		case endedRecord:
			t := d.thread(n.next())
			d.wake(t, d.lastNS)
			t.Ended = true
		case lostRecord:
			d.lost = max(d.lost, int64(n.next()))
		case noteRecord:
			if note := n.text(); !slices.Contains(d.notes, note) {
				d.notes = append(d.notes, note)
			}
		default:
			return false
		}
	}
	return !n.bad
}

func (d *decoder) thread(index uint64) *decodedThread {
	if d.byIndex[index] == nil {
		d.byIndex[index] = &decodedThread{index: index}
		d.threads = append(d.threads, d.byIndex[index])
	}
	return d.byIndex[index]
}

func (d *decoder) addNode(id uint64, parent *node, place Place) {
	if place.Home == nil {
		return
	}
	if parent == nil || parent.depth >= maxDepth {
		parent = d.nodes[cutRoot]
	}
	type link struct {
		parent, offset uint64
		home           Home
	}
	hash := maphash.Comparable(d.seed, link{parent.hash, place.Offset, *place.Home})
	d.nodes[id] = &node{Place: place, parent: parent, cut: parent.cut, depth: parent.depth + 1, hash: hash}
	d.nodes[id].inMPI = parent.inMPI || trace.IsMPILibrary(place.Home.Path)
	if d.onPlace != nil {
		d.onPlace(place)
	}
}

func (d *decoder) addAddresses(n *numbers) {
	place := Place{Home: d.homes[n.next()]}
	for count := n.next(); count > 0 && !n.bad; count-- {
		place.Offset += n.next()
		if place.Home != nil && d.onPlace != nil {
			d.onPlace(place)
		}
	}
}

func (d *decoder) addLook(record uint64, t *decodedThread, at *node, unixNS int64, countAndBlocked uint64) {
	count := int64(uint32(countAndBlocked >> 1))
	blocked := countAndBlocked&1 == 1
	d.wake(t, unixNS)
	d.lastNS = max(d.lastNS, unixNS)
	if at == nil || at.Home == nil {
		t.latest = nil
		d.lost += count
		return
	}
	if t.latest == nil || t.latest.hash != at.hash || record == latestRecord {
		t.SinceNS = unixNS
	}
	t.latest = at
	t.Blocked = blocked
	t.queued = record == queuedRecord
	if record == seenRecord && blocked {
		t.asleepNS = unixNS
	} else if record != latestRecord {
		d.addRow(t, unixNS, count)
	}
}

func (d *decoder) addRow(t *decodedThread, unixNS, count int64) {
	if count <= 0 {
		return
	}
	d.rows++
	if t.latest.inMPI {
		t.MPISamples += count
	}
	if d.onSample != nil {
		d.onSample(t, unixNS, count)
	}
}

// wake makes samples of a seenRecord, up to the next that is known of its thread.
func (d *decoder) wake(t *decodedThread, unixNS int64) {
	if t.asleepNS != 0 && d.periodNS > 0 {
		d.addRow(t, t.asleepNS, (unixNS-t.asleepNS)/d.periodNS)
	}
	t.asleepNS = 0
}
