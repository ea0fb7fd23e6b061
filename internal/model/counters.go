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

// CounterSetup is what a recording says about the counters' machine and collection.
type CounterSetup struct{}
