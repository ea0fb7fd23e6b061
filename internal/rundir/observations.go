package rundir

import (
	"fmt"
	"path/filepath"

	"github.com/rankprof/rankprof/internal/base/words"
)

// observations are a rank's samples and telemetry. They grow slowly and cannot be summed up,
// so a part of the log's limit is kept for them when calls have filled the rest.
type observations struct {
	samples   SampleLog
	telemetry TelemetryLog
	stopped   bool
}

const observationsPart = 8

// Samples returns where the rank's stacks go.
func (w *Writer) Samples() *SampleLog { return &w.observed.samples }

// Telemetry returns where the rank's telemetry goes.
func (w *Writer) Telemetry() *TelemetryLog { return &w.observed.telemetry }

func (w *Writer) writeObservations() {
	o := &w.observed
	blocks, samples := o.samples.take()
	blocks = append(blocks, o.telemetry.take()...)
	if len(blocks) == 0 {
		return
	}
	if !o.stopped {
		reason := w.appendToLog(blocks, w.limit)
		o.stopped = reason != ""
		if !o.stopped {
			return
		}
		if w.stopped == "" {
			w.stop(reason)
		}
		if o.samples.hasBegun() {
			o.samples.Note("functions cover only the first part of the run, because the rank's log could not grow")
		}
	}
	o.samples.Lose(samples)
}

// appendToLog returns the reason if it cannot.
func (w *Writer) appendToLog(blocks []byte, limit int64) string {
	if w.size > 0 && w.size+int64(len(blocks)) > limit {
		return fmt.Sprintf("the timeline stops at --max-size (%s); totals are complete", words.Bytes(w.limit))
	}
	if _, err := w.log.WriteAt(blocks, w.size); err != nil {
		_ = w.log.Truncate(w.size) // a cut block would read as damage
		return fmt.Sprintf("the timeline stops where %s could not be written (%v)", filepath.Dir(w.log.Name()), cause(err))
	}
	w.size += int64(len(blocks))
	return ""
}

// appendLatest adds where the threads are to the reserve's content, if the log no longer says so.
func (o *observations) appendLatest(content []byte, state State) []byte {
	if !o.stopped || !o.samples.hasBegun() {
		return content
	}
	return o.samples.appendLatest(content, state.ElapsedNS, reserveHalf/4)
}
