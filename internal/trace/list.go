package trace

// List is a Source in memory. Its records must be added in order of ending within each track.
type List struct {
	Tables
	Records []Record
	// Gaps are the times in which records were lost, in order.
	Gaps     Intervals
	requests map[int][]RequestEvent
}

// Add appends a record with its requests.
func (l *List) Add(record Record, requests ...RequestEvent) {
	if len(requests) > 0 {
		if l.requests == nil {
			l.requests = map[int][]RequestEvent{}
		}
		l.requests[len(l.Records)] = requests
	}
	l.Records = append(l.Records, record)
}

// Scan implements Source.
func (l *List) Scan(query Query, visit func(*Record, []RequestEvent)) error {
	for i := range l.Records {
		record := &l.Records[i]
		switch {
		case !query.Kinds.Has(record.Kind) || !query.Window.Has(record.EndNS):
		case query.Requests:
			visit(record, l.requests[i])
		default:
			visit(record, nil)
		}
	}
	return nil
}

// Kinds implements Source.
func (l *List) Kinds() (kinds KindSet) {
	for i := range l.Records {
		kinds |= 1 << l.Records[i].Kind
	}
	return kinds
}

// Coverage implements Source.
func (l *List) Coverage(Kind) Intervals { return l.Gaps.Complement() }

// Extents implements Source.
func (l *List) Extents() (extents []Extent) {
	for i := range l.Records {
		end := Interval{l.Records[i].EndNS, l.Records[i].EndNS + 1}
		extents = append(extents, Extent{end, 1})
	}
	return extents
}
