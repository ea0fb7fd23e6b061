package model

// KernelReport sums a kernel's dispatches over the chosen ranks.
type KernelReport struct {
	Name      string `json:"name"`
	ShortName string `json:"short_name"`
	Calls     int64  `json:"calls"`
	TotalNS   *int64 `json:"total_ns"`
	KernelCounters
}
