package rundir

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"slices"

	"github.com/rankprof/rankprof/internal/base/redact"
	"github.com/rankprof/rankprof/internal/rundir/eventcode"
	"github.com/rankprof/rankprof/internal/trace"
)

const (
	// reserveHalf holds the totals of some 400 names. The halves are written in turn,
	// so that a kill during one write leaves the other whole.
	reserveHalf  = 32 << 10
	writeAtOnce  = 256 << 10
	maxListBytes = 64 << 10 // of a header's command, and of its settings
)

// Writer records one rank. It appends to the rank's log for as long as it can. When the disk is full
// or the log has reached its limit, it keeps the totals up to date in a file reserved at the start.
type Writer struct {
	log, reserve *os.File
	header       Header
	nameOf       func(trace.NameID) Name
	lost         func(string)
	size, limit  int64

	packer eventcode.Packer
	packed []byte

	pending, comms []byte
	named          map[trace.NameID]bool
	written        map[totalKey]Total
	writtenFacts   []byte
	entries        entries
	observed       observations

	stopped       string // why the log no longer grows
	reserveWrites int
	reserveFailed bool
}

type totalKey struct {
	thread int
	name   trace.NameID
}

// Create starts a rank's log, and fails with ErrUsed if it exists.
// The writer calls lost with a sentence whenever it has to give something up.
func Create(
	launchDir string, header Header, limit int64, nameOf func(trace.NameID) Name, lost func(string),
) (*Writer, error) {
	path := LogPath(launchDir, header.Rank)
	if err := os.MkdirAll(filepath.Dir(path), folderMode); err != nil {
		return nil, err
	}
	log, err := createNew(path)
	if errors.Is(err, fs.ErrExist) {
		return nil, ErrUsed
	} else if err != nil {
		return nil, err
	}
	header.Format = Format
	header.Command = bounded(redact.Command(header.Command))
	header.Env = bounded(redact.Settings(header.Env))
	w := newWriter(log, header, limit, nameOf, lost)
	w.pending = appendJSON(nil, headerBlock, header)
	w.writePending()
	if w.reserve, err = createNew(log.Name() + reserveEnding); err == nil {
		// Real bytes, since some file systems set nothing aside for fallocate or for zeros.
		_, _ = w.reserve.Write(bytes.Repeat([]byte{reserveFiller}, 2*reserveHalf))
	}
	return w, nil
}

const reserveFiller = '.'

func newWriter(log *os.File, header Header, limit int64, nameOf func(trace.NameID) Name, lost func(string)) *Writer {
	return &Writer{
		log: log, header: header, nameOf: nameOf, lost: lost, limit: limit,
		named: map[trace.NameID]bool{}, written: map[totalKey]Total{},
	}
}

// Reopen goes on with a log whose writer has died. It also returns the last facts and state that were written.
func Reopen(
	path string, limit int64, nameOf func(trace.NameID) Name, lost func(string),
) (*Writer, Facts, State, error) {
	read, err := ReadLog(path)
	if err != nil || read.Header == nil {
		return nil, Facts{}, State{}, fmt.Errorf("%s cannot be read", path)
	}
	log, err := os.OpenFile(path, os.O_WRONLY, 0)
	if err != nil {
		return nil, Facts{}, State{}, err
	}
	w := newWriter(log, *read.Header, limit, nameOf, lost)
	w.size, err = log.Seek(0, io.SeekEnd)
	w.reserve, _ = os.OpenFile(path+reserveEnding, os.O_WRONLY, 0) // without one, its writes say that they fail
	return w, read.facts, read.state, err
}

// Path is that of the log.
func (w *Writer) Path() string { return w.log.Name() }

func bounded(list []string) []string {
	size := 0
	for i, item := range list {
		size += len(item) + 1
		if size > maxListBytes {
			return append(list[:i:i], "...")
		}
	}
	return list
}

func appendJSON(out []byte, kind blockKind, value any) []byte {
	text, _ := json.Marshal(value) // of plain structs
	return appendBlock(out, kind, text)
}

// AddComm queues a communicator.
func (w *Writer) AddComm(index trace.CommIndex, comm trace.Comm) {
	if _, isNoted := w.entries.byIndex[index]; !isNoted {
		w.entries.add(Entry{Index: index, Comm: comm})
	}
	if w.stopped != "" {
		return
	}
	w.comms = appendComm(w.comms, index, comm)
	if len(w.comms) > writeAtOnce {
		w.queueComms()
	}
}

func (w *Writer) queueComms() {
	if len(w.comms) > 0 {
		w.pending = appendBlock(w.pending, commsBlock, w.comms)
		w.comms = w.comms[:0]
	}
}

// AddEvents queues a batch, which is plain and within eventcode.MaxBatchSize.
func (w *Writer) AddEvents(batch eventcode.Batch) {
	if w.stopped != "" {
		return
	}
	w.queueComms()
	w.packed = w.packer.Pack(w.packed[:0], batch)
	w.pending = appendBlock(w.pending, eventsBlock, w.packed)
	if len(w.pending) > writeAtOnce {
		w.writePending()
	}
}

// Flush writes what is queued, and what has changed in the facts and the state.
// Once the facts hold an exit it writes everything, so that damage to earlier blocks costs no total.
func (w *Writer) Flush(facts Facts, state State) {
	if facts.Exit != nil {
		clear(w.named)
		clear(w.written)
	}
	w.writeObservations()
	if w.stopped == "" {
		w.queueComms()
		w.queueChanges(facts, state)
		w.writePending()
	}
	if w.stopped != "" {
		facts.Notes = append(slices.Clone(facts.Notes), w.stopped)
		w.writeReserve(facts, state)
	} else {
		clear(w.entries.byIndex)
	}
}

func (w *Writer) queueChanges(facts Facts, state State) {
	w.pending = w.appendNames(w.pending, state, w.named)
	var changed []Total
	for _, total := range state.Totals {
		if key := (totalKey{total.Thread, total.Name}); w.written[key] != total {
			changed = append(changed, total)
			w.written[key] = total
		}
	}
	state.Totals = changed
	w.pending = appendPlaces(appendState(w.pending, state), state, w.entries.sorted())
	if block := appendJSON(nil, factsBlock, facts); !bytes.Equal(block, w.writtenFacts) {
		w.pending = append(w.pending, block...)
		w.writtenFacts = block
	}
}

func (w *Writer) appendNames(out []byte, state State, named map[trace.NameID]bool) []byte {
	var names []Name
	add := func(id trace.NameID) {
		if !named[id] {
			names = append(names, w.nameOf(id))
			named[id] = true
		}
	}
	for _, total := range state.Totals {
		add(total.Name)
	}
	for _, running := range state.Running {
		add(running.Name)
	}
	if len(names) == 0 {
		return out
	}
	return appendJSON(out, namesBlock, names)
}

func (w *Writer) writePending() {
	pending := w.pending
	w.pending = w.pending[:0]
	if reason := w.appendToLog(pending, w.limit-w.limit/observationsPart); reason != "" {
		w.stop(reason)
	}
}

func cause(err error) error {
	if inner := errors.Unwrap(err); inner != nil {
		return inner
	}
	return err
}

func (w *Writer) stop(reason string) {
	w.stopped = reason
	w.lost(reason)
}

func (w *Writer) writeReserve(facts Facts, state State) {
	header := w.header
	header.Env = nil
	header.Command = header.Command[:min(1, len(header.Command))]
	content := w.appendNames(appendJSON(nil, headerBlock, header), state, map[trace.NameID]bool{})
	content = appendJSON(w.entries.appendNewest(appendState(content, state), state), factsBlock, facts)
	content = w.observed.appendLatest(content, state)
	// What is too large for one half takes both, and gives up the protection against a cut write.
	offset := int64(w.reserveWrites%2) * reserveHalf
	if len(content) > reserveHalf {
		offset = 0
	}
	w.reserveWrites++
	if _, err := w.reserve.WriteAt(content, offset); err != nil && !w.reserveFailed {
		w.reserveFailed = true
		w.lost("totals cannot be saved either")
	}
}

// Close ends the log, and removes the reserve unless it holds the totals.
func (w *Writer) Close(facts Facts, state State) {
	w.Flush(facts, state)
	// Network file systems may report a full disk only now.
	if err := w.log.Close(); err != nil && w.stopped == "" {
		w.stop(fmt.Sprintf("part of the timeline could not be written (%v)", cause(err)))
		w.Flush(facts, state)
	}
	if w.reserve != nil {
		_ = w.reserve.Close()
		if w.stopped == "" {
			_ = os.Remove(w.reserve.Name())
		}
	}
}
