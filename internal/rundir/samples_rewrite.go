package rundir

import (
	"cmp"
	"maps"
	"slices"

	"github.com/rankprof/rankprof/internal/trace"
)

// A sampleRewriter writes anew what a decoder has read.
type sampleRewriter struct {
	SampleLog
	copies map[uint64]*Thread // by index
}

// rewrittenGeneration keeps a rewriter's nodes apart from those of the sampler, whose blocks may follow.
const rewrittenGeneration = 1 << 34

func newSampleRewriter(d *decoder) *sampleRewriter {
	r := &sampleRewriter{copies: map[uint64]*Thread{}}
	r.generation = rewrittenGeneration
	r.Begin(d.method, d.periodNS)
	r.Lose(d.lost)
	for _, note := range d.notes {
		r.Note(note)
	}
	return r
}

func (r *sampleRewriter) copyOf(t *decodedThread) *Thread {
	if r.copies[t.index] == nil {
		r.copies[t.index] = &Thread{pid: t.PID, tid: t.TID, child: t.Child, name: t.Name, index: t.index}
		r.announce(r.copies[t.index])
	}
	return r.copies[t.index]
}

type threadState struct{ blocked, queued bool }

func (t *decodedThread) state() threadState { return threadState{t.Blocked, t.queued} }

func (r *sampleRewriter) write(record byte, t *decodedThread, at *node, state threadState, unixNS, count int64) {
	thread := r.copyOf(t)
	thread.latest = Look{Places: thread.latest.Places[:0], Cut: at.cut, Blocked: state.blocked, Queued: state.queued}
	for ; at.Home != nil; at = at.parent {
		thread.latest.Places = append(thread.latest.Places, at.Place)
	}
	r.addLook(record, thread, unixNS, count)
	r.closeIfLarge()
}

// writeLatest says where a thread was at the end.
func (r *sampleRewriter) writeLatest(t *decodedThread) {
	r.copyOf(t)
	if t.latest != nil {
		r.write(latestRecord, t, t.latest, t.state(), t.SinceNS, 0)
	}
	if t.Ended {
		r.add(endedRecord, t.index)
	}
	r.closeIfLarge()
}

// digest returns blocks with the threads and the addresses, and no samples.
func (s *sampled) digest() []byte {
	if s.decoder == nil {
		return nil
	}
	r := newSampleRewriter(s.decoder)
	for _, t := range s.decoder.threads {
		r.writeLatest(t)
		if t.MPISamples > 0 {
			r.add(inMPIRecord, t.index, uint64(t.MPISamples))
		}
	}
	for _, library := range slices.SortedFunc(maps.Keys(s.addresses), compareLibraries) {
		for some := range slices.Chunk(distinct(slices.Clone(s.addresses[library])), 4096) {
			r.begin()
			r.add(addressesRecord, r.home(&Home{Library: library}), uint64(len(some)))
			var before uint64
			for _, address := range some {
				r.out = appendNumbers(r.out, address-before)
				before = address
			}
			r.closeIfLarge()
		}
	}
	blocks, _ := r.take(false)
	return blocks
}

func compareLibraries(a, b trace.Library) int {
	return cmp.Or(cmp.Compare(a.Path, b.Path), cmp.Compare(a.BuildID, b.BuildID), cmp.Compare(a.Stamp, b.Stamp))
}
