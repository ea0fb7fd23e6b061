package rundir

// observations are a rank's samples and telemetry. They grow slowly and cannot be summed up, so they go on for as long
// as they fit, even after the timeline has stopped.
type observations struct {
	samples   SampleLog
	telemetry TelemetryLog
	stopped   bool
}

// Samples returns where the rank's stacks go.
func (w *Writer) Samples() *SampleLog { return &w.observed.samples }

// Telemetry returns where the rank's telemetry goes.
func (w *Writer) Telemetry() *TelemetryLog { return &w.observed.telemetry }

// take is as for a SampleLog.
func (o *observations) take(startAnew bool) (blocks []byte, samples int64) {
	blocks, samples = o.samples.take(startAnew)
	return append(blocks, o.telemetry.take()...), samples
}

func (w *Writer) writeObservations() {
	if blocks, samples := w.observed.take(false); len(blocks) > 0 {
		w.store(blocks, func() { w.appendObservations(blocks, samples) })
	}
}

// appendObservations does not thin the log out.
func (w *Writer) appendObservations(blocks []byte, samples int64) {
	o := &w.observed
	if len(blocks) == 0 {
		return
	}
	if !o.stopped {
		reason := w.log.append(blocks)
		if reason == "" {
			return
		}
		o.stopped = true
		w.stop(reason)
		if o.samples.hasBegun() {
			o.samples.Note("functions cover only the first part of the run, because the rank's log could not grow")
		}
	}
	o.samples.Lose(samples)
}

// appendLatest adds where the threads are to the reserve's content, if the log no longer says so.
func (o *observations) appendLatest(content []byte, state State, size int) []byte {
	if !o.stopped || !o.samples.hasBegun() {
		return content
	}
	return o.samples.appendLatest(content, state.ElapsedNS, size)
}
