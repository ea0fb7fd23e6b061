package report

// UsageReport sums up a rank's telemetry.
type UsageReport struct {
	RunQueueNS   *int64   `json:"run_queue_ns"`
	ReadBytes    int64    `json:"read_bytes"`
	WrittenBytes int64    `json:"written_bytes"`
	CPUs         []int    `json:"cpus"` // the affinity that it had longest
	GPUs         []string `json:"gpus"`
}

// DeviceReport sums up a GPU's telemetry. Means are over time.
type DeviceReport struct {
	Host        string   `json:"host"`
	Address     string   `json:"address"`
	Card        string   `json:"card"`
	BusyPercent *float64 `json:"mean_busy_percent"`
	PeakBytes   *int64   `json:"peak_memory_bytes"`
	TotalBytes  *int64   `json:"total_memory_bytes"`
	Watts       *float64 `json:"mean_watts"`
	PeakCelsius *float64 `json:"peak_celsius"`
}
