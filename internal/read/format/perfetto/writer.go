package perfetto

import (
	"bufio"
	"encoding/binary"
	"io"
	"math"

	"google.golang.org/protobuf/encoding/protowire"

	"github.com/rankprof/rankprof/internal/trace"
)

// categories are by trace.Kind. Where rocprofv3 has a name for the same thing, they use it.
var categories = [...]string{
	trace.HIP: "hip_api", trace.HSA: "hsa_api", trace.RCCL: "rccl_api", trace.MPI: "mpi",
	trace.Range: "marker_api",
	trace.Step:  "step", trace.Operator: "operator", trace.Function: "function",
	trace.Collective: "collective",
	trace.Kernel:     "kernel_dispatch", trace.Copy: "memory_copy", trace.File: "file",
	trace.Parallel: "omp_parallel",
}

// Category names a kind of record in a trace that we write.
func Category(kind trace.Kind) string { return categories[kind] }

// GapCategory is that of the slices that mark where nothing was recorded.
const GapCategory = "gap"

// Writer writes a trace as one sequence of packets, whose times are all on the trace's own clock.
type Writer struct {
	out           *bufio.Writer
	tracks        uint64
	interned      [internedAnnotationName + 1]map[string]uint64
	packet, event []byte
	newNames      []byte
	started       bool
}

// Note is a value shown with a slice: Text, or if that is empty, Number.
type Note struct {
	Name, Text string
	Number     int64
}

// Slice is the start of a slice. An arrow leads from the slice that has a number among its Flows to the one that ends
// it.
type Slice struct {
	Track    uint64
	NS       int64
	Category string
	Name     Name
	Flows    []uint64
	EndsFlow uint64
	Notes    []Note
}

// NewWriter starts a trace.
func NewWriter(out io.Writer) *Writer {
	w := &Writer{out: bufio.NewWriterSize(out, 256<<10)}
	for i := range w.interned {
		w.interned[i] = map[string]uint64{}
	}
	return w
}

func appendNumber(message []byte, field protowire.Number, value uint64) []byte {
	return binary.AppendUvarint(binary.AppendUvarint(message, protowire.EncodeTag(field, protowire.VarintType)), value)
}

func appendBytes[Text string | []byte](message []byte, field protowire.Number, text Text) []byte {
	message = binary.AppendUvarint(message, protowire.EncodeTag(field, protowire.BytesType))
	return append(binary.AppendUvarint(message, uint64(len(text))), text...)
}

func appendFixed(message []byte, field protowire.Number, value uint64) []byte {
	return protowire.AppendFixed64(protowire.AppendTag(message, field, protowire.Fixed64Type), value)
}

func (w *Writer) write(packet []byte) {
	flags := uint64(flagNeedsState)
	if !w.started {
		flags |= flagStateCleared
		w.started = true
	}
	w.packet = appendNumber(appendNumber(packet, packetSequence, 1), packetSequenceFlags, flags)
	head := binary.AppendUvarint(append(w.out.AvailableBuffer(), packetTag), uint64(len(w.packet)))
	_, _ = w.out.Write(append(head, w.packet...))
}

func (w *Writer) describe(descriptor []byte) uint64 {
	w.tracks++
	w.write(appendBytes(nil, packetTrackDescriptor, appendNumber(descriptor, trackUUID, w.tracks)))
	return w.tracks
}

// Process adds a group of tracks. pid must differ between processes, and not be 0.
func (w *Writer) Process(pid int, name string) uint64 {
	return w.describe(appendBytes(nil, trackProcess, appendBytes(appendNumber(nil, processPID, uint64(pid)), processName,
		name)))
}

// Track adds a track to a process.
func (w *Writer) Track(process uint64, name string) uint64 {
	return w.describe(appendBytes(appendNumber(nil, trackParent, process), trackName, name))
}

// CounterTrack adds a track for a line of values.
func (w *Writer) CounterTrack(process uint64, name, unit string) uint64 {
	return w.describe(appendBytes(appendBytes(appendNumber(nil, trackParent, process), trackName, name), trackCounter,
		appendBytes(nil, counterUnit, unit)))
}

// Count adds a point to such a line.
func (w *Writer) Count(track uint64, ns int64, value float64) {
	w.writeEvent(appendFixed(appendNumber(appendNumber(w.event[:0], eventType, counter), eventTrack, track), eventValue,
		math.Float64bits(value)), ns)
}

func (w *Writer) intern(table protowire.Number, text string) uint64 {
	id := w.interned[table][text]
	if id == 0 {
		id = uint64(len(w.interned[table]) + 1)
		w.interned[table][text] = id
		w.newNames = appendBytes(w.newNames, table, appendBytes(appendNumber(nil, internedID, id), internedText, text))
	}
	return id
}

// Name is a slice's name, as the trace numbers it.
type Name uint64

// Name numbers a text.
func (w *Writer) Name(text string) Name { return Name(w.intern(internedName, text)) }

// Begin opens a slice. Slices on one track must nest, and come in order of time.
func (w *Writer) Begin(s *Slice) {
	event := appendNumber(appendNumber(w.event[:0], eventType, sliceBegin), eventTrack, s.Track)
	event = appendNumber(appendNumber(event, eventCategoryID, w.intern(internedCategory, s.Category)), eventNameID,
		uint64(s.Name))
	for _, flow := range s.Flows {
		event = appendFixed(event, eventFlow, flow)
	}
	if s.EndsFlow != 0 {
		event = appendFixed(event, eventFlowEnd, s.EndsFlow)
	}
	for _, note := range s.Notes {
		annotation := appendNumber(w.packet[:0], annotationNameID, w.intern(internedAnnotationName, note.Name))
		if note.Text != "" {
			annotation = appendBytes(annotation, annotationString, note.Text)
		} else {
			annotation = appendNumber(annotation, annotationInt, uint64(note.Number))
		}
		event = appendBytes(event, eventAnnotation, annotation)
	}
	w.writeEvent(event, s.NS)
}

// End closes the track's latest open slice.
func (w *Writer) End(track uint64, ns int64) {
	w.writeEvent(appendNumber(appendNumber(w.event[:0], eventType, sliceEnd), eventTrack, track), ns)
}

func (w *Writer) writeEvent(event []byte, ns int64) {
	packet := appendBytes(appendNumber(w.packet[:0], packetTimestamp, uint64(ns)), packetTrackEvent, event)
	if len(w.newNames) > 0 {
		packet = appendBytes(packet, packetInternedData, w.newNames)
	}
	w.event = event
	w.newNames = w.newNames[:0]
	w.write(packet)
}

// Flush ends the trace, and returns the first error that writing met.
func (w *Writer) Flush() error { return w.out.Flush() }
