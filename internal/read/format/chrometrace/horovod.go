package chrometrace

import (
	"cmp"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/rankprof/rankprof/internal/read/format"
	"github.com/rankprof/rankprof/internal/trace"
)

// horovodTimeline gathers what rank 0 writes for a whole Horovod job. Each tensor is a pid. While it is
// negotiated, an event named by a rank's number marks when rank 0 heard that this rank was ready.
type horovodTimeline struct {
	seen         bool
	file         *format.File
	ranks        map[int]*format.Process
	tensors      map[string]*tensor
	negotiations int
	latestNS     int64
}

type tensor struct {
	name     string
	open     []phase
	arrivals []arrival
}

type phase struct {
	name    string
	startNS int64
}

type arrival struct {
	rank int
	ns   int64
}

const negotiation = "NEGOTIATE_"

func newHorovodTimeline() horovodTimeline {
	file := &format.File{Tool: "Horovod", Layout: "timeline", StartsAtZero: true}
	return horovodTimeline{file: file, ranks: map[int]*format.Process{}, tensors: map[string]*tensor{}}
}

func (h *horovodTimeline) rank(number int) *format.Process {
	if h.ranks[number] == nil {
		h.ranks[number] = h.file.Add(0)
		h.ranks[number].Rank = number
	}
	return h.ranks[number]
}

func (h *horovodTimeline) take(e *event) {
	// Events are written about in order of time, so 0 is a time only at the start.
	if e.startNS == 0 && h.latestNS > int64(time.Second) && e.phase != 'M' {
		e.startNS = -1
	}
	h.latestNS = max(h.latestNS, e.startNS)
	t := h.tensors[string(e.pid)]
	if t == nil {
		t = &tensor{}
		h.tensors[string(e.pid)] = t
	}
	switch name := string(e.name); e.phase {
	case 'M':
		if name == "process_name" {
			t.name = string(e.label)
		}
		h.seen = h.seen || name == "process_name" && t.name == "start_time_since_epoch_in_micros"
	case 'i':
		h.seen = h.seen || name == "CYCLE_START"
	case 'B':
		h.seen = h.seen || strings.HasPrefix(name, negotiation) || name == "ALLREDUCE" || name == "ALLGATHER" ||
			name == "BROADCAST"
		t.open = append(t.open, phase{name, e.startNS})
	case 'X':
		if rank, ok := format.Whole(e.name); ok && format.IsRank(rank) && len(t.open) > 0 {
			t.arrivals = append(t.arrivals, arrival{int(rank), e.startNS})
		}
	case 'E':
		h.close(t, e.startNS)
	}
}

func (h *horovodTimeline) close(t *tensor, endNS int64) {
	// A timeline that is switched on in mid-run starts with the ends of what it did not see begin.
	if len(t.open) == 0 || !h.seen {
		return
	}
	closed := t.open[len(t.open)-1]
	arrivals := t.arrivals
	t.open = t.open[:len(t.open)-1]
	t.arrivals = nil
	if !format.IsSpan(closed.startNS, endNS) {
		h.file.Skip(format.BadTimes, 1)
		return
	}
	span := func(p *format.Process, startNS int64, kind trace.Kind) *trace.Span {
		return p.AddSpan(trace.Timed{
			StartNS: startNS, EndNS: endNS, Name: p.Names.ID(closed.name), Track: p.Tracks.ID(trace.Track{Name: t.name}),
		}, kind)
	}
	if !strings.HasPrefix(closed.name, negotiation) || len(arrivals) == 0 {
		span(h.rank(0), closed.startNS, trace.Range)
		return
	}
	h.negotiations++
	message := trace.Message{
		Operation: strings.ToLower(closed.name), Group: strconv.Itoa(h.negotiations), Bytes: trace.None,
	}
	for _, a := range arrivals {
		if p := h.rank(a.rank); format.IsSpan(a.ns, endNS) {
			span(p, a.ns, trace.Collective).Message = p.Messages.ID(message)
		} else {
			h.file.Skip(format.BadTimes, 1)
		}
	}
}

func (h *horovodTimeline) finish() *format.File {
	h.rank(0)
	for _, t := range h.tensors {
		h.file.Skip(format.Unpaired, len(t.open))
		for _, a := range t.arrivals {
			h.rank(a.rank)
		}
	}
	slices.SortFunc(h.file.Processes, func(a, b *format.Process) int { return cmp.Compare(a.Rank, b.Rank) })
	return h.file
}
