package rocprofcsv

import (
	"strconv"

	"github.com/rankprof/rankprof/internal/model"
	"github.com/rankprof/rankprof/internal/read/format"
	"github.com/rankprof/rankprof/internal/read/format/csvtable"
	"github.com/rankprof/rankprof/internal/trace"
)

// calls reads a trace of HIP, HSA or RCCL calls, or of roctx ranges.
func (r *reader) calls() {
	r.Text = r.Column("function")
	timing := r.timing()
	domainColumn := r.Column("domain")
	threads := lanes{device: csvtable.Absent, name: r.Column("threadid")}
	domain := ""
	kind := format.KindOfDomain("")
	for r.Scan() {
		p, interval := r.interval(timing)
		if interval.EndNS == 0 {
			r.file.Skip(format.BadTimes, 1)
			continue
		}
		if cell := r.Cell(domainColumn); string(cell) != domain {
			domain = string(cell)
			kind = format.KindOfDomain(string(cell))
		}
		interval.Name = p.NameOf(r.Cell(r.Text))
		interval.Track = threads.of(r, p)
		p.AddSpan(interval, kind)
	}
}

// marks reads rocprofv2's roctx trace. A row with a message opens a range, and one without closes
// the latest of its id. What is never closed was a mark.
func (r *reader) marks() {
	r.Text = r.Column("message")
	idColumn := r.Column("roctxid")
	timeColumn := r.Column("timestamp")
	p := r.file.Process(0)
	open := map[int64][]int{}
	for r.Scan() {
		id := r.Int(idColumn)
		ns := r.Time(timeColumn)
		switch stack := open[id]; {
		case !format.IsStamped(ns, ns):
			r.file.Skip(format.BadTimes, 1)
		case len(r.Cell(r.Text)) > 0:
			open[id] = append(stack, len(p.Spans))
			p.Spans = append(p.Spans, trace.Span{
				Timed: trace.Timed{StartNS: ns, EndNS: ns, Name: p.NameOf(r.Cell(r.Text))}, Kind: trace.Range,
			})
		case len(stack) == 0 || !format.IsSpan(p.Spans[stack[len(stack)-1]].StartNS, ns):
			r.file.Skip(format.Unpaired, 1)
		default:
			p.Spans[stack[len(stack)-1]].EndNS = ns
			open[id] = stack[:len(stack)-1]
		}
	}
}

func (r *reader) agents() {
	p := r.file.Process(0)
	kind := r.Column("agenttype")
	node := r.Column("logicalnodeid", "nodeid")
	name := r.Column("name")
	product := r.Column("productname")
	for r.Scan() {
		if csvtable.Key(string(r.Cell(kind))) != "gpu" {
			continue
		}
		agent := model.Agent{
			Device: strconv.FormatInt(r.Int(node), 10), Arch: string(r.Cell(name)), Product: string(r.Cell(product)),
			Properties: map[string]float64{},
		}
		for i, column := range r.Names {
			if value, ok := r.Float(csvtable.Column(i)); ok {
				agent.Properties[propertyName(column)] = value
			}
		}
		p.Agents = append(p.Agents, agent)
	}
}
