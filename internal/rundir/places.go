package rundir

import (
	"maps"
	"slices"

	"github.com/rankprof/rankprof/internal/model"
)

// placesBlock says what running calls wait for, and how far the rank has come on its communicators.
// Unlike the events, that is kept also after the log has stopped growing.
const placesBlock blockKind = 'W'

// Awaited is what one thread's running call waits for.
type Awaited struct {
	Thread int
	Parts  []model.Part
}

// Entry counts the collectives that a rank has entered on a communicator.
type Entry struct {
	Comm    model.CommIndex
	Entered uint64
	Last    model.CallID
}

const (
	entriesPerBlock = 8192
	// entriesInReserve take some 4 KiB. Those of the newest communicators are kept.
	entriesInReserve = 512
)

// entries are those that the log does not hold yet.
type entries map[model.CommIndex]Entry

func (e entries) sorted() (list []Entry) {
	for _, index := range slices.Sorted(maps.Keys(e)) {
		list = append(list, e[index])
	}
	return list
}

func (e entries) newest() []Entry {
	list := e.sorted()
	for len(list) > entriesInReserve {
		delete(e, list[0].Comm)
		list = list[1:]
	}
	return list
}

// AddEntries queues the rank's progress on communicators.
func (w *Writer) AddEntries(changed []Entry) {
	for _, entry := range changed {
		w.entries[entry.Comm] = entry
	}
}

func appendPlaces(out []byte, state State, entries []Entry) []byte {
	for awaited := state.Awaited; len(awaited)+len(entries) > 0; awaited = nil {
		payload := appendNumbers(nil, state.ElapsedNS, uint64(len(awaited)))
		for _, a := range awaited {
			payload = appendNumbers(payload, uint64(a.Thread), uint64(len(a.Parts)))
			for _, p := range a.Parts {
				payload = appendNumbers(payload, uint64(p.Kind), uint64(p.Comm), uint64(p.Sequence+1), uint64(uint32(p.Peer+1)), uint64(uint32(p.Tag+1)))
			}
		}
		count := min(len(entries), entriesPerBlock)
		for _, e := range entries[:count] {
			payload = appendNumbers(payload, uint64(e.Comm), e.Entered, uint64(e.Last))
		}
		out, entries = appendBlock(out, placesBlock, payload), entries[count:]
	}
	return out
}

// places is what a log's places blocks add up to.
type places struct {
	elapsedNS uint64 // of the state that awaited belongs to
	awaited   map[int][]model.Part
	progress  map[model.CommIndex]model.Progress
}

func (p *places) absorb(payload []byte) bool {
	n := &numbers{rest: payload}
	elapsedNS, awaited := n.next(), map[int][]model.Part{}
	for threads := n.next(); threads > 0 && !n.bad; threads-- {
		thread := int(uint16(n.next()))
		for parts := n.next(); parts > 0 && !n.bad; parts-- {
			awaited[thread] = append(awaited[thread], model.Part{
				Kind: model.PartKind(n.next()), Comm: model.CommIndex(n.next()),
				Sequence: int64(n.next()) - 1, Peer: int32(n.next()) - 1, Tag: int32(n.next()) - 1,
			})
		}
	}
	if len(awaited) > 0 && !n.bad && elapsedNS >= p.elapsedNS {
		p.elapsedNS, p.awaited = elapsedNS, awaited
	}
	for len(n.rest) > 0 {
		index, progress := model.CommIndex(n.next()), model.Progress{Entered: int64(n.next()), Last: model.CallID(n.next())}
		if !n.bad && progress.Entered > p.progress[index].Entered {
			if p.progress == nil {
				p.progress = map[model.CommIndex]model.Progress{}
			}
			p.progress[index] = progress
		}
	}
	return !n.bad
}

func (p *places) awaitedBy(thread int, state State) []model.Part {
	if p.elapsedNS != state.ElapsedNS {
		return nil
	}
	return p.awaited[thread]
}
