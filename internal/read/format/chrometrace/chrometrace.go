// Package chrometrace reads the three kinds of recording that use Chrome's trace format:
// PyTorch profiler traces, rocprof's results.json, and Horovod timelines.
package chrometrace

import (
	"bytes"
	"errors"
	"io"
	"slices"

	"github.com/rankprof/rankprof/internal/base/input"
	"github.com/rankprof/rankprof/internal/read/format"
	"github.com/rankprof/rankprof/internal/read/format/jsonscan"
)

var signs = []string{`"traceEvents"`, `"ph"`, `"deviceProperties"`, `"distributedInfo"`}

type reader struct {
	*jsonscan.Scanner
	options format.Options
	event   event
	torch   torchTrace
	rocprof rocprofTrace
	horovod horovodTimeline

	lacksFunctions bool
}

// Recognises reports whether a file starts as such a trace does.
func Recognises(head []byte) bool {
	return jsonscan.Starts(head) && slices.ContainsFunc(signs, func(sign string) bool {
		return bytes.Contains(head, []byte(sign))
	})
}

// Read returns nil if the trace turns out to be some other program's.
func Read(in *input.File, options format.Options) *format.File {
	r := &reader{
		Scanner: jsonscan.New(in), options: options, torch: newTorchTrace(), rocprof: newRocprofTrace(),
		horovod: newHorovodTimeline(),
	}
	err := r.readRoot()
	var file *format.File
	switch {
	case r.torch.seen:
		file = r.torch.finish()
	case r.rocprof.seen:
		file = r.rocprof.finish()
	case r.horovod.seen:
		file = r.horovod.finish()
	case err == nil:
		return nil
	default:
		file = &format.File{}
	}
	file.LacksFunctions = r.lacksFunctions
	file.Settle()
	file.Skip(format.Holed, r.Holed)
	file.Stop(err)
	return file
}

func (r *reader) readRoot() error {
	if r.Peek() == '[' {
		// The format allows an array to stay open, and Horovod leaves it so.
		whole := r.Records(r.readEvent, r.takeEvent)
		if whole && errors.Is(r.Err, io.ErrUnexpectedEOF) {
			return nil
		}
		return r.End()
	}
	// When rocprof has recorded nothing, it writes events with nothing around them.
	for r.Peek() == '{' {
		r.event.reset()
		for key := range r.Members() {
			if string(key) == "traceEvents" {
				r.Records(r.readEvent, r.takeEvent)
			} else if !r.torch.readProperty(r.Scanner, key) {
				r.event.readField(r.Scanner, key)
			}
		}
		if r.Err == nil && r.event.phase == 'M' {
			r.rocprof.take(&r.event)
		}
	}
	return r.End()
}

// readEvent reports whether the object has a phase or a category, as every event does.
func (r *reader) readEvent() bool {
	e := &r.event
	e.reset()
	for key := range r.Members() {
		e.readField(r.Scanner, key)
		if e.category == unused || e.category == pythonFunction && !r.options.Functions {
			r.lacksFunctions = r.lacksFunctions || e.category == pythonFunction
			e.phase = 0
			return true
		}
	}
	// Many events depend on the one that names their process, so that is used even if it has a hole.
	if e.phase == 'M' && r.Err == nil {
		r.takeEvent()
		e.phase = 0
		return true
	}
	return e.phase != 0
}

func (r *reader) takeEvent() {
	switch e := &r.event; {
	case e.phase == 0:
	case e.category != noCategory:
		r.torch.take(e)
	case string(e.pid) == "CPU functions": // from a PyTorch that is built without Kineto
		e.category = operator
		r.torch.take(e)
	case !r.rocprof.take(e):
		r.horovod.take(e)
	}
}
