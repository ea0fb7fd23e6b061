package model

// KernelReport sums a kernel's dispatches over the chosen ranks.
type KernelReport struct {
	Name      string `json:"name"`
	ShortName string `json:"short_name"`
	Calls     int64  `json:"calls"`
	TotalNS   *int64 `json:"total_ns"`
	KernelCounters
}

// BenchmarkRow is one size of an rccl-tests run. A nil pointer is a figure that it did not print.
type BenchmarkRow struct {
	Test      *string  `json:"test"`
	Ranks     *int     `json:"rank_count"`
	Bytes     int64    `json:"bytes"`
	Type      *string  `json:"type"`
	Reduction *string  `json:"reduction"`
	InPlace   bool     `json:"in_place"`
	TimeNS    int64    `json:"time_ns"`
	AlgGBps   *float64 `json:"algorithm_gb_per_s"`
	BusGBps   *float64 `json:"bus_gb_per_s"`
	Wrong     *int64   `json:"wrong"`
}
