package model

// Metric is one figure computed from hardware counters.
type Metric struct{}

// KernelCounters is what counters say of one kernel. Its keys join the kernel's own in JSON.
type KernelCounters struct {
	Roofline *struct{} `json:"roofline"`
}

// CounterReport is the part of a Report that comes from counters. Its keys join the report's own in JSON.
type CounterReport struct {
	Metrics []Metric `json:"metrics"`
}

// CounterSetup is what one of our runs says about how its counters were collected.
// What other tools say of a rank's GPU is in its Profile.Agents.
type CounterSetup struct {
	// Arch is the architecture that the plan was made for.
	Arch string
	// Plan has the counters of each pass, as counters.Plan gave them.
	Plan [][]string
	// Spread is set if each rank ran only one pass. It maps a profiled rank to that pass's index in Plan.
	Spread map[int]int
}
