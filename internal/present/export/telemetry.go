package export

import "github.com/rankprof/rankprof/internal/trace"

// A telemetryPoint is one point of a measure's line. It holds from its time to the next one's.
type telemetryPoint struct {
	measure, unit string
	ns            int64
	value         float64
}

// eachPoint goes through a rank's telemetry, and through its node's GPUs if it is the rank that watched them.
func (t *rankTimeline) eachPoint(visit func(telemetryPoint)) error {
	if t.rank.Telemetry == nil {
		return nil
	}
	telemetry, err := t.rank.Telemetry()
	if telemetry == nil {
		return err
	}
	add := func(measure, unit string, unixNS int64, value float64) {
		visit(telemetryPoint{measure, unit, t.at(unixNS), value})
	}
	for i, point := range telemetry.Usage {
		if point.ResidentBytes != trace.None {
			add("memory", "bytes", point.UnixNS, float64(point.ResidentBytes))
		}
		if len(point.CPUs) > 0 {
			add("CPUs allowed", "cores", point.UnixNS, float64(len(point.CPUs)))
		}
		if before := telemetry.Usage[max(0, i-1)]; point.UnixNS > before.UnixNS {
			ns := float64(point.UnixNS - before.UnixNS)
			add("CPU", "cores", before.UnixNS, float64(point.CPUNS-before.CPUNS)/ns)
			add("read", "bytes/s", before.UnixNS, float64(point.ReadBytes-before.ReadBytes)/ns*1e9)
			add("written", "bytes/s", before.UnixNS, float64(point.WrittenBytes-before.WrittenBytes)/ns*1e9)
		}
	}
	for _, gpu := range telemetry.GPUs {
		for _, point := range gpu.Points {
			ifKnown := func(measure, unit string, value int64, per float64) {
				if value != trace.None {
					add("GPU "+gpu.Address+" "+measure, unit, point.UnixNS, float64(value)/per)
				}
			}
			ifKnown("busy", "%", point.BusyPercent, 1)
			ifKnown("memory", "bytes", point.UsedBytes, 1)
			ifKnown("power", "W", point.Microwatts, 1e6)
			ifKnown("temperature", "°C", point.MilliCelsius, 1e3)
		}
	}
	return err
}
