package waits

import (
	"slices"
	"sync"

	"github.com/rankprof/rankprof/internal/trace"
)

// A rankCalls is what matching needs of one rank in one window. Its times are corrected.
type rankCalls struct {
	calls        []call
	dependencies []dependency
	starts       []arrival // at non-blocking collectives
	comms        []commUse
	routes       []route
	endpoints    []endpoint
	asides       []aside
}

// A call is one that may have waited. Its interval includes the polls that led up to it.
type call struct {
	trace.Interval
	// polledNS is the time before the call's own start, and pausedNS the part of that between two polls.
	polledNS, pausedNS float32
	tally              int32
	// dependencies counts its own, which follow those of the call before.
	dependencies int32
	isFromAny    bool
}

// A dependency is a message or a collective without which a call cannot end.
type dependency struct {
	// number is a collective's sequence number, or else the Order of the request.
	number int64
	// index is one of comms for a collective, and else one of routes.
	index int32
	kind  trace.RequestKind
	// blocks marks a collective that is the call itself.
	blocks, isRoot bool
}

// spinGapNS is the longest pause between polls that is taken for waiting, not for work.
const spinGapNS = 10_000

// A spin is a thread's unsuccessful polls in a row. Its length includes the short pauses between them.
type spin struct{ ns, pausedNS, endNS int64 }

// A loader fills a rankCalls. Its lists are used again, and only copies of their exact size are kept.
type loader struct {
	*windowMatcher
	rankCalls
	position   int
	account    *account
	tallyOf    []int32 // by name, plus 1
	spins      map[trace.TrackID]spin
	commIndex  map[trace.CommIndex]int32
	routeIndex map[routeKey]int32
	// lostMessages is set once some are missing, so that the later ones cannot be counted off.
	lostMessages bool
}

var loaders = sync.Pool{New: func() any {
	return &loader{
		spins: map[trace.TrackID]spin{}, commIndex: map[trace.CommIndex]int32{}, routeIndex: map[routeKey]int32{},
	}
}}

func (w *windowMatcher) load(position int) {
	a := &w.accounts[position]
	if len(a.tallies) == 0 {
		return
	}
	l := loaders.Get().(*loader)
	defer l.release()
	l.windowMatcher = w
	l.position = position
	l.account = a
	l.tallyOf = append(l.tallyOf, make([]int32, a.tallies[len(a.tallies)-1].id+1)...)
	for i := range a.tallies {
		l.tallyOf[a.tallies[i].id] = int32(i + 1)
	}
	query := trace.Query{Kinds: trace.AllKinds, Window: w.clocks.LocalInterval(position, w.window.read), Requests: true}
	if err := w.ranks[position].Trace.Scan(query, l.add); err != nil {
		w.Ranks[position].Unreadable = err
	}
	a.flows.add(w.matcher, position, l.routes)
	w.loaded[position] = rankCalls{
		calls: slices.Clone(l.calls), dependencies: slices.Clone(l.dependencies), starts: slices.Clone(l.starts),
		comms: slices.Clone(l.comms), asides: slices.Clone(l.asides),
	}
	w.loaded[position].sortEndpoints(l.routes, l.endpoints)
}

func (l *loader) release() {
	clear(l.spins)
	clear(l.commIndex)
	clear(l.routeIndex)
	*l = loader{
		rankCalls: rankCalls{
			l.calls[:0], l.dependencies[:0], l.starts[:0], l.comms[:0], l.routes[:0], l.endpoints[:0], l.asides[:0],
		},
		tallyOf: l.tallyOf[:0], spins: l.spins, commIndex: l.commIndex, routeIndex: l.routeIndex,
	}
	loaders.Put(l)
}

func (l *loader) add(record *trace.Record, requests []trace.RequestEvent) {
	var t *tally
	if int(record.Name) < len(l.tallyOf) && l.tallyOf[record.Name] > 0 {
		t = &l.account.tallies[l.tallyOf[record.Name]-1]
	}
	isIdlePoll := t != nil && t.Role == trace.RolePoll && len(requests) == 0
	polled := l.spinBefore(record, isIdlePoll)
	if t == nil {
		l.noteWork(record)
		// Any call may be the first after a loss.
		l.noteLoss(slices.ContainsFunc(requests, func(r trace.RequestEvent) bool { return r.Kind == trace.Gap }))
		return
	}
	c := call{polledNS: float32(polled.ns), pausedNS: float32(polled.pausedNS), tally: l.tallyOf[record.Name] - 1}
	c.EndNS = l.clocks.Correct(l.position, record.EndNS)
	c.StartNS = c.EndNS - record.DurationNS() - polled.ns
	isCharged := l.window.Has(c.EndNS)
	before := len(l.dependencies)
	startsBefore := len(l.starts)
	if record.Sequence >= 0 && !record.Failed {
		l.addCollective(record, t, c.StartNS+polled.ns)
	}
	mayWait := t.Class.IsMatched()
	for i := range requests {
		request := &requests[i]
		if request.IsFromNeighbour() || request.Kind == trace.Started {
			continue
		}
		l.addRequest(request, c.Interval, isCharged)
		c.isFromAny = c.isFromAny || request.FromAny
		if request.Kind == trace.Received || request.Kind == trace.Joined {
			mayWait = true
			if isCharged {
				t.dependencies++
			}
		}
	}
	if isCharged {
		t.read++
	}
	c.dependencies = int32(len(l.dependencies) - before)
	if c.dependencies > 0 {
		l.calls = append(l.calls, c)
		return
	}
	if !isIdlePoll {
		l.noteCall(c.Interval, t, len(l.starts) > startsBefore)
	}
	if isCharged && !mayWait {
		t.measured++
		t.measuredNS += record.DurationNS()
	}
}

// spinBefore returns the polling that led up to a call.
func (l *loader) spinBefore(record *trace.Record, goesOn bool) spin {
	if len(l.spins) == 0 && !goesOn {
		return spin{}
	}
	s := l.spins[record.Track]
	if pause := record.StartNS - s.endNS; s.ns > 0 && 0 < pause && pause <= spinGapNS {
		s.ns += pause
		s.pausedNS += pause
	}
	if !goesOn {
		delete(l.spins, record.Track)
		return s
	}
	l.spins[record.Track] = spin{s.ns + record.DurationNS(), s.pausedNS, record.EndNS}
	return spin{}
}
