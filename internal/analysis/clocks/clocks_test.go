package clocks

import (
	"fmt"
	"math"
	"math/rand/v2"
	"testing"

	"pgregory.net/rapid"

	"github.com/rankprof/rankprof/internal/model"
	"github.com/rankprof/rankprof/internal/trace"
)

const us, ms, second = int64(1e3), int64(1e6), int64(1e9)

// A cluster has a rank on each host. In each step they work, and then meet on every communicator in turn.
type cluster struct {
	steps  int
	stepNS int64
	comms  [][]int
	// ahead is a host's clock less the true time.
	ahead func(host int, trueNS int64) int64
	// earlyNS is how long before the last a rank arrives, and lagNS how long after the last arrival it leaves.
	earlyNS, lagNS func(host int) int64
}

func (c cluster) ranks(hosts int) (ranks []*model.Rank) {
	events := make([][]trace.Record, hosts)
	for step := range c.steps {
		for i, members := range c.comms {
			lastNS := int64(step)*c.stepNS + int64(i+1)*c.stepNS/int64(len(c.comms)+1)
			for _, host := range members {
				start := lastNS - c.earlyNS(host)
				end := lastNS + c.lagNS(host)
				start += c.ahead(host, start)
				end += c.ahead(host, end)
				events[host] = append(events[host], trace.Record{
					Interval: trace.Interval{StartNS: start, EndNS: end}, Comm: trace.CommIndex(i + 1), Sequence: int64(step),
					Bytes: 8,
				})
			}
		}
	}
	for host := range hosts {
		rank := &model.Rank{
			Identity: model.Identity{Machine: fmt.Sprint("n", host)},
			Times: model.Times{
				WorkStartNS: c.ahead(host, 0), WorkNS: int64(c.steps) * c.stepNS,
				Totals: map[trace.NameID]*model.Total{0: {Class: trace.ClassSynchronising, Calls: int64(len(events[host]))}},
			},
			Comms: map[trace.CommIndex]trace.Comm{},
			Trace: &trace.List{Records: events[host]},
		}
		for i, members := range c.comms {
			rank.Comms[trace.CommIndex(i+1)] = trace.Comm{ID: uint64(i + 1), Size: len(members)}
		}
		ranks = append(ranks, rank)
	}
	return ranks
}

// worstErrorNS is the largest difference between two corrected clocks. It fails where that exceeds their bound.
func (c cluster) worstErrorNS(t rapid.TB, a *Alignment, hosts int) (worst int64) {
	for trueNS := int64(0); trueNS <= int64(c.steps)*c.stepNS; trueNS += int64(c.steps) * c.stepNS / 200 {
		for x := range hosts {
			for y := range x {
				off := abs(a.Correct(x, trueNS+c.ahead(x, trueNS)) - a.Correct(y, trueNS+c.ahead(y, trueNS)))
				worst = max(worst, off)
				if off > a.ErrorNS(x, y) {
					t.Fatalf("hosts %d and %d are %d ns apart at %d ns, and the bound is %d", x, y, off, trueNS, a.ErrorNS(x, y))
				}
			}
		}
	}
	return worst
}

func TestPlantedOffsetsAndDrift(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		const hosts = 4
		random := rand.New(rand.NewPCG(rapid.Uint64().Draw(t, "seed"), 0))
		offsets := rapid.SliceOfN(rapid.Int64Range(-3600*second, 3600*second), hosts, hosts).Draw(t, "offsets")
		drifts := rapid.SliceOfN(rapid.Float64Range(-100, 100), hosts, hosts).Draw(t, "ppm")
		straggler := rapid.IntRange(0, hosts-1).Draw(t, "straggler")
		c := cluster{
			steps: rapid.IntRange(100, 1000).Draw(t, "steps"), stepNS: rapid.Int64Range(30*ms, second).Draw(t, "step"),
			comms: rapid.SampledFrom([][][]int{{{0, 1, 2, 3}}, {{0, 1}, {1, 2}, {2, 3}}}).Draw(t, "comms"),
			ahead: func(host int, ns int64) int64 { return offsets[host] + int64(drifts[host]*float64(ns)/1e6) },
			earlyNS: func(host int) int64 {
				if host%2 == straggler%2 {
					return 0
				}
				return 5*ms + random.Int64N(ms)
			},
			lagNS: func(int) int64 {
				if random.IntN(20) == 0 {
					return random.Int64N(2 * ms) // the scheduler
				}
				return 5*us + random.Int64N(10*us)
			},
		}
		a := Align(c.ranks(hosts))
		if worst := c.worstErrorNS(t, a, hosts); worst > 50*us {
			t.Fatalf("off by %d ns", worst)
		}
		if got := a.Report().Hosts[1]; math.Abs(*got.DriftPPM-(drifts[1]-drifts[0]))*float64(c.steps)*float64(c.stepNS)/1e6 >
			50e3 || *got.ErrorNS > 50*us {
			t.Fatalf("got %v ppm, within %d ns", *got.DriftPPM, *got.ErrorNS)
		}
	})
}

func steady(ahead func(trueNS int64) int64) cluster {
	return cluster{
		steps: 3000, stepNS: second, comms: [][]int{{0, 1}},
		ahead:   func(host int, ns int64) int64 { return int64(host) * ahead(ns) },
		earlyNS: func(int) int64 { return 0 }, lagNS: func(host int) int64 { return int64(5+3*host) * us },
	}
}

func TestClockWhoseRateChanges(t *testing.T) {
	c := steady(func(ns int64) int64 { return int64(1e6 * math.Sin(float64(ns)/500e9)) })
	if worst := c.worstErrorNS(t, Align(c.ranks(2)), 2); worst > 50*us {
		t.Errorf("off by %d ns", worst)
	}
}

func TestBoundCoversAClockThatIsSet(t *testing.T) {
	c := steady(func(ns int64) int64 { return min(1, ns/(1234*second)) * 300 * ms })
	c.worstErrorNS(t, Align(c.ranks(2)), 2)
}

func TestOneCollectiveSaysNothingOfDrift(t *testing.T) {
	c := steady(func(ns int64) int64 { return second + ns/20_000 })
	c.steps = 1
	c.stepNS = 100 * second
	a := Align(c.ranks(2))
	c.worstErrorNS(t, a, 2)
	if a.Report().Hosts[1].DriftPPM != nil {
		t.Errorf("got %v ppm", *a.Report().Hosts[1].DriftPPM)
	}
}

func TestHostThatMeetsNoOtherIsNotMeasured(t *testing.T) {
	a := Align(steady(func(int64) int64 { return 0 }).ranks(3))
	if report := a.Report(); report.ErrorNS != nil || report.Hosts[2].OffsetNS != nil ||
		a.ErrorNS(0, 2) != AssumedErrorNS {
		t.Errorf("got %+v", report)
	}
}
