package waits

import (
	"hash/maphash"
	"slices"
	"sync"
	"sync/atomic"

	"github.com/rankprof/rankprof/internal/analysis/members"
	"github.com/rankprof/rankprof/internal/base/parallel"
	"github.com/rankprof/rankprof/internal/model"
	"github.com/rankprof/rankprof/internal/trace"
)

// messages matches sends with receives, and non-blocking collectives with each other.
type messages struct {
	*ledger
	directory *members.Directory
	started   *calendar
	seed      maphash.Seed
	limit     int
	endpoints []endpoints // by position; those that the present round needs
	surveys   []survey
	buffers   sync.Pool
	blaming   sync.Mutex
}

func matchMessages(l *ledger, limit limits) {
	if !slices.ContainsFunc(l.ranks, func(r *model.Rank) bool { return r.Trace != nil }) {
		return
	}
	m := &messages{
		ledger: l, directory: members.Of(l.ranks), started: newCalendar(limit.chunks), seed: maphash.MakeSeed(),
		limit:     limit.endpoints,
		endpoints: make([]endpoints, len(l.ranks)), surveys: make([]survey, len(l.ranks)),
		buffers: sync.Pool{New: func() any { return new(endpoints) }},
	}
	var held atomic.Int64
	parallel.Each(len(l.ranks), func(position int) {
		m.survey(position)
		if held.Add(int64(len(m.endpoints[position]))) > int64(m.limit) {
			m.endpoints[position] = nil
		}
	})
	l.result.Traffic = traffic(m.surveys)
	if held.Load() <= int64(m.limit) {
		parallel.Each(len(l.ranks), m.chargeRank)
		return
	}
	for first, end := 0, 0; first < len(l.ranks); first = end {
		// The other sides take as much room again.
		for size := 0; end < len(l.ranks) && (end == first || 2*(size+m.surveys[end].endpoints) <= m.limit); end++ {
			size += m.surveys[end].endpoints
		}
		m.round(first, end)
	}
}

// round charges some of the ranks. Of the others it reads only their partners.
func (m *messages) round(first, end int) {
	clear(m.endpoints)
	isPartner := make([]atomic.Bool, len(m.ranks))
	parallel.Each(end-first, func(i int) {
		m.collect(first+i, nil, func(other int) bool {
			isPartner[other].Store(true)
			return true
		})
	})
	isCharged := func(position int) bool { return first <= position && position < end }
	parallel.Each(len(m.ranks), func(position int) {
		if isPartner[position].Load() && !isCharged(position) {
			m.collect(position, nil, isCharged)
		}
	})
	parallel.Each(end-first, func(i int) { m.chargeRank(first + i) })
}

// collect keeps a rank's endpoints with the wanted partners, by its own clock. also, if not nil, sees each call first.
func (m *messages) collect(
	position int, also func(*trace.Record, []trace.RequestEvent, *router), wanted func(other int) bool,
) {
	buffer := m.buffers.Get().(*endpoints)
	defer m.buffers.Put(buffer)
	list := (*buffer)[:0]
	m.read(position, func(e *trace.Record, parts []trace.RequestEvent, routes *router) {
		if also != nil {
			also(e, parts, routes)
		}
		for i := 0; i < len(parts) && e.StartNS < m.surveys[position].countedUntilNS; i++ {
			// One-sided calls and RCCL's have no tag, and no receive to match.
			if part := &parts[i]; (part.Kind == trace.Sent || part.Kind == trace.Received) && part.Tag != trace.None {
				if r := routes.routeOf(part); r.other != trace.None && wanted(r.other) {
					list = append(list, endpoint{r.channel, part.Order, part.PostedNS, e.StartNS})
				}
			}
		}
	})
	*buffer = list
	m.endpoints[position] = list.sorted()
}

func (m *messages) read(position int, visit func(*trace.Record, []trace.RequestEvent, *router)) {
	rank := m.ranks[position]
	if rank.Trace == nil {
		return
	}
	routes := &router{rank: rank, position: position, directory: m.directory}
	if err := rank.Trace.Scan(trace.Query{Kinds: trace.AllKinds, Window: trace.Always, Requests: true},
		func(e *trace.Record, parts []trace.RequestEvent) {
			visit(e, parts, routes)
		}); err != nil {
		m.errors[position] = err
	}
}
