package rundir

import (
	"strconv"

	"github.com/rankprof/rankprof/internal/model"
	"github.com/rankprof/rankprof/internal/trace"
)

// labels are the trace.Labels of a log: a record's name is that of its total.
type labels map[trace.NameID]*model.Total

func (l labels) Kinds() (kinds trace.KindSet) {
	for _, total := range l {
		kinds |= trace.KindsOf(total.Class.Kind())
	}
	return kinds
}

func (l labels) Name(id trace.NameID) string {
	if total := l[id]; total != nil {
		return total.Label()
	}
	return ""
}

func (labels) Track(id trace.TrackID) trace.Track {
	return trace.Track{Name: trace.ProbeThread + strconv.Itoa(int(id))}
}

func (labels) Shape(trace.ShapeID) trace.Shape { return trace.Shape{} }

func (labels) Message(trace.MessageID) trace.Message { return trace.Message{} }
