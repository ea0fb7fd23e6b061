package trace

import "sort"

// Checkpoint is what the thread that drives a rank had done by one moment. A call that was running counts up to then.
type Checkpoint struct {
	UnixNS int64 `json:"unix_ns"`
	// Calls counts the communication calls that had ended.
	Calls           int64 `json:"calls"`
	MPINS           int64 `json:"mpi_ns"`
	CommunicationNS int64 `json:"communication_ns"` // part of MPINS
	GPUCallsNS      int64 `json:"gpu_calls_ns"`
}

// History is a rank's totals over its whole life, in order of time. It is known also where the timeline has gaps.
type History []Checkpoint

// At interpolates between the checkpoints, of which there must be one.
func (h History) At(unixNS int64) Checkpoint {
	next := sort.Search(len(h), func(i int) bool { return h[i].UnixNS > unixNS })
	before := h[max(next-1, 0)]
	after := h[min(next, len(h)-1)]
	share := float64(unixNS-before.UnixNS) / float64(max(1, after.UnixNS-before.UnixNS))
	between := func(a, b int64) int64 { return a + int64(share*float64(b-a)) }
	return Checkpoint{
		UnixNS:          unixNS,
		Calls:           between(before.Calls, after.Calls),
		MPINS:           between(before.MPINS, after.MPINS),
		CommunicationNS: between(before.CommunicationNS, after.CommunicationNS),
		GPUCallsNS:      between(before.GPUCallsNS, after.GPUCallsNS),
	}
}

// Between returns what was done in an interval. Its UnixNS is the interval's start.
func (h History) Between(interval Interval) Checkpoint {
	first := h.At(interval.StartNS)
	last := h.At(interval.EndNS)
	return Checkpoint{
		UnixNS:          interval.StartNS,
		Calls:           last.Calls - first.Calls,
		MPINS:           last.MPINS - first.MPINS,
		CommunicationNS: last.CommunicationNS - first.CommunicationNS,
		GPUCallsNS:      last.GPUCallsNS - first.GPUCallsNS,
	}
}
