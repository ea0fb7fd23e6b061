package trace

// links knows which correlation ids join a call to GPU work. Tools count ids up, so they are kept as bits in pages.
type links struct {
	pages map[uint64]*linkPage
	// more counts the work beyond the first, where one call launched several, as a graph's launch does.
	more     map[uint64]int
	latest   *linkPage
	isLinked bool
}

// A linkPage has 64 ids. claimed marks those whose launch has been visited.
type linkPage struct{ number, work, calls, hipCalls, claimed uint64 }

func (l *links) find(id uint64) (page *linkPage, bit uint64) {
	if l.latest == nil || l.latest.number != id/64 {
		if l.pages == nil {
			l.pages = map[uint64]*linkPage{}
			l.more = map[uint64]int{}
		}
		l.latest = l.pages[id/64]
		if l.latest == nil {
			l.latest = &linkPage{number: id / 64}
			l.pages[id/64] = l.latest
		}
	}
	return l.latest, 1 << (id % 64)
}

func canLaunch(kind Kind) bool { return kind == HIP || kind == HSA || kind == RCCL }

func (l *links) add(r *Record) {
	page, bit := l.find(r.Correlation)
	switch {
	case r.Kind.IsOnGPU() && page.work&bit != 0:
		l.more[r.Correlation]++
	case r.Kind.IsOnGPU():
		page.work |= bit
	case r.Kind == HIP:
		page.hipCalls |= bit
		page.calls |= bit
	case canLaunch(r.Kind):
		page.calls |= bit
	}
	l.isLinked = l.isLinked || page.work&page.calls != 0
}

// launched counts a call's work. Of calls with one id, HIP's wins over those that it makes or serves.
func (l *links) launched(r *Record) int {
	if r.Correlation == 0 || !canLaunch(r.Kind) {
		return 0
	}
	page, bit := l.find(r.Correlation)
	if page.work&^page.claimed&bit == 0 || r.Kind != HIP && page.hipCalls&bit != 0 {
		return 0
	}
	return 1 + l.more[r.Correlation]
}

// claim is launched for the first such call, and 0 for any later.
func (l *links) claim(r *Record) int {
	count := l.launched(r)
	if count > 0 {
		page, bit := l.find(r.Correlation)
		page.claimed |= bit
	}
	return count
}

func (l *links) isToCome(id uint64) bool {
	if !l.isLinked {
		return false
	}
	page, bit := l.find(id)
	return page.calls&^page.claimed&bit != 0
}

func (l *links) rewind() {
	for _, page := range l.pages {
		page.claimed = 0
	}
}
