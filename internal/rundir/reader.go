package rundir

import (
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"

	"github.com/rankprof/rankprof/internal/base/regular"
	"github.com/rankprof/rankprof/internal/model"
	"github.com/rankprof/rankprof/internal/trace"
)

// Log is what a rank's files say, without the events.
type Log struct {
	Path   string
	Header *Header // nil if it is damaged
	// Problems says, in a phrase each, what could not be read.
	Problems []string

	libraries []model.LoadedLibrary

	names    map[trace.NameID]Name
	comms    map[trace.CommIndex]trace.Comm
	totals   map[totalKey]Total
	facts    Facts
	state    State
	places   places
	sampled  sampled
	hasUsage bool
	factsNS  uint64 // the elapsed time of the state that came before the facts
	blockNS  uint64
	stored   int64 // events
	invalid  int   // whole blocks with a payload that makes no sense
}

// NewerFormatError is a file that only a later release can read.
type NewerFormatError struct {
	Path   string
	Format int
}

func (e *NewerFormatError) Error() string {
	return fmt.Sprintf("%s has format %d, and this rankprof reads formats up to %d; use a newer rankprof", e.Path,
		e.Format, Format)
}

// ReadLog reads all that can be read of a rank's log and its reserve.
func ReadLog(path string) (*Log, error) {
	log := &Log{
		Path: path, names: map[trace.NameID]Name{}, comms: map[trace.CommIndex]trace.Comm{}, totals: map[totalKey]Total{},
	}
	lost, err := scanFile(path, log.absorb)
	if err != nil {
		log.Problems = append(log.Problems, fmt.Sprintf("cannot be read (%v)", cause(err)))
	}
	hadHeader := log.Header != nil
	// The reserve is mostly filler, and old blocks in it give way to newer ones by their times.
	if _, err := scanFile(path+reserveEnding, log.absorb); err != nil && !errors.Is(err, fs.ErrNotExist) {
		log.Problems = append(log.Problems, fmt.Sprintf("has a reserve file that cannot be read (%v)", cause(err)))
	}
	if log.Header != nil && log.Header.Format > Format {
		return nil, &NewerFormatError{path, log.Header.Format}
	}
	switch {
	case lost.bytes > 0 && !log.HasData() && !hadHeader:
		log.Problems = append(log.Problems, "is not a rank's log, or all of it is damaged")
	case lost.inMiddle:
		log.Problems = append(log.Problems, fmt.Sprintf("has %d damaged bytes, from offset %d", lost.bytes, lost.firstOffset))
	case lost.bytes > 0:
		log.Problems = append(log.Problems, fmt.Sprintf("is cut short or damaged after offset %d", lost.firstOffset))
	case err == nil && log.Header == nil && !log.HasData():
		log.Problems = append(log.Problems, "is empty")
	case err == nil && log.Header == nil:
		log.invalid++
	}
	if log.invalid > 0 {
		log.Problems = append(log.Problems, "has missing or malformed blocks")
	}
	return log, nil
}

// HasData reports whether the rank's state was read at least once.
func (l *Log) HasData() bool { return l.state.UnixNS != 0 }

func scanFile(path string, visit func(blockKind, []byte)) (losses, error) {
	file, err := regular.Open(path)
	if err != nil {
		return losses{}, err
	}
	defer func() { _ = file.Close() }()
	return scanBlocks(file, visit)
}

func (l *Log) absorb(kind blockKind, payload []byte) {
	ok := true
	switch kind {
	case headerBlock:
		var header Header
		if ok = json.Unmarshal(payload, &header) == nil && header.Rank >= 0; ok && l.Header == nil {
			l.Header = &header
		}
	case namesBlock:
		var names []Name
		ok = json.Unmarshal(payload, &names) == nil
		for _, name := range names {
			l.names[name.ID] = name
		}
	case factsBlock:
		var facts Facts
		if ok = json.Unmarshal(payload, &facts) == nil; ok &&
			(facts.Exit != nil || l.facts.Exit == nil && l.blockNS >= l.factsNS) {
			l.facts = facts
			l.factsNS = l.blockNS
		}
	case commsBlock:
		ok = l.absorbComms(payload)
	case eventsBlock:
		batch, whole := readBatch(payload)
		l.stored += int64(batch.Count)
		ok = whole
	case librariesBlock:
		ok = l.absorbLibraries(payload)
	case stateBlock:
		ok = l.absorbState(payload)
	case samplesBlock, latestBlock:
		ok = l.sampled.absorb(kind, payload)
	case usageBlock:
		l.hasUsage = true
	case placesBlock:
		ok = l.places.absorb(payload)
	}
	if !ok {
		l.invalid++
	}
}

func (l *Log) absorbComms(payload []byte) bool {
	n := &numbers{rest: payload}
	for len(n.rest) > 0 {
		index := trace.CommIndex(n.next())
		comm := trace.Comm{ID: n.next(), Size: int(int32(n.next())), Rank: int(int32(n.next()))}
		if !n.bad {
			l.comms[index] = comm
		}
	}
	return !n.bad
}

func (l *Log) absorbState(payload []byte) bool {
	state, ok := readState(payload)
	if !ok {
		return false
	}
	for _, total := range state.Totals {
		if key := (totalKey{total.Thread, total.Name}); total.Calls >= l.totals[key].Calls {
			l.totals[key] = total
		}
	}
	l.blockNS = state.ElapsedNS
	if state.ElapsedNS >= l.state.ElapsedNS {
		l.state = state
	}
	return true
}
