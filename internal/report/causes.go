package report

// CauseReport is what a Report says of the ranks together. Each part is nil if the recording does not support it.
type CauseReport struct {
	Efficiency   *Efficiency   `json:"efficiency"`
	CriticalPath *CriticalPath `json:"critical_path"`
	Traffic      *Traffic      `json:"traffic"`
	Clocks       *ClockReport  `json:"clocks"`
	// Stragglers are the ranks of the straggler finding, the costliest first.
	Stragglers []StragglerReport `json:"stragglers"`
}

// StragglerReport says where a slow rank spends its extra time. What could not be told is nil.
type StragglerReport struct {
	Rank int `json:"rank"`
	// GainNS is the most by which the job would end sooner if the stragglers kept their peers' pace.
	GainNS   int64   `json:"gain_ns"`
	Function *string `json:"function"`
	Kernel   *string `json:"kernel"`
	ExcessNS *int64  `json:"excess_ns"` // in the kernel, or else the function, over a typical peer
}

// RankCauses is the part of a rank's waiting that is for messages. It is nil if none was matched.
type RankCauses struct {
	LateSenderNS   *int64 `json:"late_sender_ns"`
	LateReceiverNS *int64 `json:"late_receiver_ns"`
}

// Efficiency holds the POP efficiencies, from 0 to 1. Parallel is the product of the other two.
type Efficiency struct {
	LoadBalance   float64 `json:"load_balance"`
	Communication float64 `json:"communication"`
	Parallel      float64 `json:"parallel"`
}

// CriticalPath is the chain of work, across ranks, that sets the job's length.
type CriticalPath struct {
	StartUnixNS int64       `json:"start_unix_ns"` // by the corrected clock
	TotalNS     int64       `json:"total_ns"`
	Ranks       []PathShare `json:"ranks"` // largest first
	// Segments are in order of time. Those of a long path are coarsened; Ranks is not.
	Segments []PathSegment `json:"segments"`
}

// PathShare is how much of the critical path runs on one rank.
type PathShare struct {
	Rank    int   `json:"rank"`
	TotalNS int64 `json:"total_ns"`
}

// PathSegment is a stretch of the critical path. Times count from the path's start.
type PathSegment struct {
	Rank    int   `json:"rank"`
	StartNS int64 `json:"start_ns"`
	EndNS   int64 `json:"end_ns"`
}

// Traffic says who sends how much to whom, outside collectives.
type Traffic struct {
	Pairs []Flow `json:"pairs"` // most bytes first
	// Complete is false if messages are missing from the timeline, or small pairs were left out.
	Complete bool `json:"complete"`
}

// Flow sums the messages from one rank to another.
type Flow struct {
	From     int   `json:"from"`
	To       int   `json:"to"`
	Messages int64 `json:"messages"`
	Bytes    int64 `json:"bytes"`
}

// ClockReport says how the hosts' clocks were brought to agree with that of Reference.
type ClockReport struct {
	Reference string `json:"reference"`
	// ErrorNS bounds how far the corrected clocks of any two hosts differ. It is nil if a host was not measured.
	ErrorNS *int64      `json:"error_ns"`
	Hosts   []HostClock `json:"hosts"`
}

// HostClock is how far one host's clock is ahead of the reference. Nil values were not measured.
type HostClock struct {
	Host        string   `json:"host"`
	OffsetNS    *int64   `json:"offset_ns"` // early in the run
	DriftPPM    *float64 `json:"drift_ppm"`
	ErrorNS     *int64   `json:"error_ns"`
	Collectives int      `json:"collectives"`
}
