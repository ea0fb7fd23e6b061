package report

import (
	"github.com/rankprof/rankprof/internal/trace"
)

// FunctionTotal counts one rank's samples in a function.
type FunctionTotal struct {
	Name         string `json:"name"`
	SelfSamples  int64  `json:"self_samples"`  // with it as the innermost frame
	TotalSamples int64  `json:"total_samples"` // with it anywhere in the stack
	// WallNS is its time, running or not, with what it calls.
	WallNS int64 `json:"wall_ns"`
	// PythonSamples are those with it as the innermost Python function, so with the native code that it calls.
	PythonSamples int64 `json:"python_samples"`
	// IdleSamples is the part of SelfSamples from helper threads that hardly ever woke.
	IdleSamples int64   `json:"idle_samples"`
	Language    string  `json:"language"` // "native" or "python"
	Library     *string `json:"library"`
	File        *string `json:"file"`
	Line        *int    `json:"line"` // the one with the most samples
}

// FunctionSpread sums a function's time over the ranks, without that of idle threads.
type FunctionSpread struct {
	Name     string  `json:"name"`
	Language string  `json:"language"`
	Library  *string `json:"library"`
	File     *string `json:"file"`
	Line     *int    `json:"line"`
	// OwnNS is its self time. A Python function's includes the native code that it calls.
	OwnNS   int64 `json:"own_ns"`
	TotalNS int64 `json:"total_ns"`
	MaxNS   int64 `json:"max_own_ns"`
	MaxRank int   `json:"max_rank"`
	// ComputeNS and BlockedNS are the parts of OwnNS that lie in those parts of the ranks' time.
	ComputeNS int64 `json:"compute_ns"`
	BlockedNS int64 `json:"blocked_ns"`
}

// The languages of functions.
const (
	Native = "native"
	Python = "python"
)

// SampledReport is the part of a Report that comes from stacks and telemetry.
type SampledReport struct {
	Functions []FunctionSpread `json:"functions"`
	// SampledNS is the time of which the functions' times are parts.
	SampledNS *int64         `json:"sampled_ns"`
	Devices   []DeviceReport `json:"devices"`
}

// RankSampled is the same for a rank.
type RankSampled struct {
	Functions []FunctionTotal `json:"functions"`
	Sampling  *SamplingReport `json:"sampling"`
	Usage     *UsageReport    `json:"usage"`
}

// SamplingReport says how a rank's functions were measured.
type SamplingReport struct {
	Method   trace.SampleMethod `json:"method"`
	PeriodNS int64              `json:"period_ns"`
	Samples  int64              `json:"samples"`
	Cut      int64              `json:"cut_samples"` // those that lack their outermost frames
	Lost     int64              `json:"lost_samples"`
	trace.Thinning
}
