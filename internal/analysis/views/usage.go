package views

import (
	"fmt"
	"math"
	"slices"

	"github.com/rankprof/rankprof/internal/base/lists"
	"github.com/rankprof/rankprof/internal/base/parallel"
	"github.com/rankprof/rankprof/internal/base/scalar"
	"github.com/rankprof/rankprof/internal/base/words"
	"github.com/rankprof/rankprof/internal/model"
	"github.com/rankprof/rankprof/internal/trace"
)

// Usage is the telemetry over time, on the timeline's clock.
type Usage struct {
	LengthNS int64    `json:"lengthNS"`
	Charts   []Chart  `json:"charts"`
	Notes    []string `json:"notes"`
}

// Chart is one quantity in bins of equal length: its spread over all ranks or GPUs, and the curves of a few.
type Chart struct {
	Title   string  `json:"title"`
	Unit    string  `json:"unit"`
	IsOfGPU bool    `json:"isOfGPU"`
	Count   int     `json:"count"`
	Least   Values  `json:"least"`
	Median  Values  `json:"median"`
	Most    Values  `json:"most"`
	Curves  []Curve `json:"curves"`
}

// Curve is one rank or GPU.
type Curve struct {
	Label  string `json:"label"`
	Values Values `json:"values"`
}

// Values are NaN where nothing is known.
type Values []float32

// MarshalJSON writes four digits, and null for what is unknown.
func (v Values) MarshalJSON() ([]byte, error) {
	text := []byte{'['}
	for i, x := range v {
		if i > 0 {
			text = append(text, ',')
		}
		if isUnknown(x) {
			text = append(text, "null"...)
		} else {
			text = fmt.Appendf(text, "%.4g", x)
		}
	}
	return append(text, ']'), nil
}

func isUnknown(x float32) bool { return math.IsNaN(float64(x)) || math.IsInf(float64(x), 0) }

// A chart has fewer than maxUsageBins where the curves of all ranks would take more than maxUsageValues.
const maxUsageBins, maxUsageValues, maxCurves = 200, 4_000_000, 64

// A rankQuantity is a level, or else a sum since the start, whose rate is drawn.
type rankQuantity struct {
	title, unit string
	of          func(*trace.UsagePoint) int64
	// perNS is 0 for a level. Otherwise it turns the growth in a nanosecond into the unit.
	perNS float64
}

var rankQuantities = []rankQuantity{
	{"CPU in use", "cores", func(p *trace.UsagePoint) int64 { return p.CPUNS }, 1},
	{"Waiting for a core", "threads", func(p *trace.UsagePoint) int64 { return p.RunQueueNS }, 1},
	{"Resident memory", "B", func(p *trace.UsagePoint) int64 { return p.ResidentBytes }, 0},
	{"Read", "B/s", func(p *trace.UsagePoint) int64 { return p.ReadBytes }, 1e9},
	{"Written", "B/s", func(p *trace.UsagePoint) int64 { return p.WrittenBytes }, 1e9},
}

var gpuQuantities = []struct {
	title, unit string
	of          func(*trace.GPUPoint) int64
	scale       float64
}{
	{"GPU busy", "%", func(p *trace.GPUPoint) int64 { return p.BusyPercent }, 1},
	{"GPU memory", "B", func(p *trace.GPUPoint) int64 { return p.UsedBytes }, 1},
	{"GPU power", "W", func(p *trace.GPUPoint) int64 { return p.Microwatts }, 1e-6},
	{"GPU temperature", "°C", func(p *trace.GPUPoint) int64 { return p.MilliCelsius }, 1e-3},
}

// usageOf reads all of the run's ranks, since one that is not shown may have recorded the GPUs of one that is.
func usageOf(ranks []*shownRank, run *model.Run, c axis) *Usage {
	if c.lengthNS <= 0 {
		return nil
	}
	var positions []int
	hosts := map[string]bool{}
	isShown := map[int]bool{}
	for _, m := range byInterest(ranks) {
		positions = append(positions, m.position)
		hosts[m.Host] = true
		isShown[m.position] = true
	}
	for position, rank := range run.Ranks {
		if hosts[rank.Host] && !isShown[position] {
			positions = append(positions, position)
		}
	}
	bins := max(16, min(maxUsageBins, maxUsageValues/max(1, len(positions))))
	curves := make([][][]Curve, len(positions))
	errors := make([]error, len(positions))
	parallel.Each(len(positions), func(i int) {
		curves[i], errors[i] = curvesOf(run.Ranks[positions[i]], positions[i], isShown[positions[i]], c, bins)
	})
	usage := &Usage{LengthNS: c.lengthNS, Notes: []string{}}
	var charts []Chart
	for _, q := range rankQuantities {
		charts = append(charts, Chart{Title: q.title, Unit: q.unit})
	}
	for _, q := range gpuQuantities {
		charts = append(charts, Chart{Title: q.title, Unit: q.unit, IsOfGPU: true})
	}
	var unread []int
	for i, byChart := range curves {
		for chart := range byChart {
			charts[chart].Curves = append(charts[chart].Curves, byChart[chart]...)
		}
		if errors[i] != nil {
			unread = append(unread, run.Ranks[positions[i]].Rank)
		}
	}
	for _, chart := range charts {
		chart.summarise(bins)
		if slices.ContainsFunc(chart.Most, func(x float32) bool { return x > 0 }) {
			usage.Charts = append(usage.Charts, chart)
		}
	}
	if len(usage.Charts) == 0 {
		return nil
	} else if len(unread) > 0 {
		usage.Notes = append(usage.Notes, fmt.Sprintf("The telemetry of %s could not be read whole.", words.Ranks(unread)))
	}
	return usage
}

// curvesOf returns a rank's curves for each chart.
func curvesOf(rank *model.Rank, position int, isShown bool, c axis, bins int) ([][]Curve, error) {
	if rank.Telemetry == nil {
		return nil, nil
	}
	telemetry, err := rank.Telemetry()
	if telemetry == nil {
		return nil, err
	}
	curves := make([][]Curve, len(rankQuantities)+len(gpuQuantities))
	// Each reading is weighed by how much of a bin it stands for.
	binNS := float64(c.lengthNS) / float64(bins)
	sums := make([]float64, bins)
	weights := make([]float64, bins)
	add := func(fromNS, toNS int64, value float64) {
		during := c.place(position, trace.Interval{StartNS: fromNS, EndNS: toNS})
		spread(sums, binNS, during.StartNS, during.EndNS, value)
		spread(weights, binNS, during.StartNS, during.EndNS, 1)
	}
	finish := func(chart int, label string) {
		if slices.Max(weights) > 0 {
			values := make(Values, bins)
			for bin := range values {
				values[bin] = float32(sums[bin] / weights[bin])
			}
			curves[chart] = append(curves[chart], Curve{label, values})
		}
		clear(sums)
		clear(weights)
	}
	// All sums are 0 as the rank starts.
	points := append([]trace.UsagePoint{{UnixNS: rank.LastSeenNS - rank.WallNS}}, telemetry.Usage...)
	for chart, q := range rankQuantities {
		for i := 1; i < len(points) && isShown; i++ {
			before := &points[i-1]
			now := &points[i]
			x := float64(q.of(now))
			if q.of(now) == trace.None || q.perNS > 0 && q.of(before) == trace.None {
				continue
			} else if q.perNS > 0 {
				x = float64(max(0, q.of(now)-q.of(before))) * q.perNS / float64(max(1, now.UnixNS-before.UnixNS))
			}
			add(before.UnixNS, now.UnixNS, x)
		}
		finish(chart, fmt.Sprint("rank ", rank.Rank))
	}
	for _, gpu := range telemetry.GPUs {
		for k, q := range gpuQuantities {
			for i := 1; i < len(gpu.Points) && !gpu.Withheld; i++ {
				if x := q.of(&gpu.Points[i]); x != trace.None {
					add(gpu.Points[i-1].UnixNS, gpu.Points[i].UnixNS, float64(x)*q.scale)
				}
			}
			finish(len(rankQuantities)+k, rank.Host+" "+gpu.Card)
		}
	}
	return curves, err
}

// summarise takes the spread of all curves, and then keeps the first few.
func (c *Chart) summarise(bins int) {
	var known []float32
	for bin := range bins {
		known = known[:0]
		for _, curve := range c.Curves {
			if !isUnknown(curve.Values[bin]) {
				known = append(known, curve.Values[bin])
			}
		}
		if len(known) == 0 {
			known = append(known, float32(math.NaN()))
		}
		c.Least = append(c.Least, slices.Min(known))
		c.Median = append(c.Median, scalar.Median(known))
		c.Most = append(c.Most, slices.Max(known))
	}
	c.Count = len(c.Curves)
	c.Curves = lists.First(c.Curves, maxCurves)
}
