package views

import (
	"encoding/json"
	"slices"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"github.com/rankprof/rankprof/internal/model"
	"github.com/rankprof/rankprof/internal/report"
	"github.com/rankprof/rankprof/internal/trace"
)

// sampled has a sample of 100 ns for each stack, in turn. A stack is written as "main solve".
func sampled(number int, stacks ...string) *model.Rank {
	rank := rankWith(number, 100*int64(len(stacks)))
	parsed := make([]*trace.Stack, len(stacks))
	for i, text := range stacks {
		parsed[i] = &trace.Stack{}
		for _, function := range slices.Backward(strings.Fields(text)) {
			parsed[i].Frames = append(parsed[i].Frames, &trace.Frame{Function: function, Library: "/opt/app"})
		}
	}
	rank.Stacks = &trace.Stacks{PeriodNS: 100, Threads: []trace.SampledThread{{PID: 9, TID: 9, Latest: parsed[0]}}}
	rank.Stacks.Samples = func(visit func(*trace.Sample)) error {
		for i, stack := range parsed {
			visit(&trace.Sample{UnixNS: epochNS + 100*int64(i), Count: 1, Stack: stack})
		}
		return nil
	}
	return rank
}

func (f *Flame) path(node int32) string {
	if node == 0 {
		return ""
	}
	return f.path(f.Parent[node]) + "/" + f.Functions[f.Function[node]].Name
}

func TestStacksAreMergedAcrossRanks(t *testing.T) {
	flame := viewsOf(sixteenBins, sampled(0, "main solve", "main solve solve", "main"),
		sampled(1, "main read", "main solve")).Flame
	all := map[string]int64{}
	ofRank1 := map[string]int64{}
	for node, ns := range flame.SelfNS {
		all[flame.path(int32(node))] = ns
	}
	profile := flame.Profiles[slices.IndexFunc(flame.Profiles, func(p FlameProfile) bool { return p.Rank == 1 })]
	for i, node := range profile.Nodes {
		ofRank1[flame.path(node)] = profile.SelfNS[i]
	}
	const main = "/main thread/main"
	same(t, "all ranks", []int64{all[main], all[main+"/solve"], all[main+"/solve/solve"], all[main+"/read"]}, 100, 200,
		100, 100)
	same(t, "rank 1", []int64{ofRank1[main], ofRank1[main+"/solve"], ofRank1[main+"/read"]}, 0, 100, 100)
}

func TestAPrunedFlameGraphLosesNoTime(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		stacks := rapid.SliceOfN(rapid.StringMatching(`([abc] ){1,5}`), 1, 30)
		ranks := []*model.Rank{sampled(0, stacks.Draw(t, "rank 0")...), sampled(1, stacks.Draw(t, "rank 1")...)}
		limits := sixteenBins
		limits.frames = rapid.IntRange(2, 40).Draw(t, "frames")
		flame := viewsOf(limits, ranks...).Flame
		rest := slices.Clone(flame.SelfNS)
		for _, profile := range flame.Profiles {
			missingNS := ranks[profile.Rank].WallNS
			for i, node := range profile.Nodes {
				rest[node] -= profile.SelfNS[i]
				missingNS -= profile.SelfNS[i]
			}
			if missingNS != 0 {
				t.Fatalf("rank %d lacks %d ns", profile.Rank, missingNS)
			}
		}
		for node := 1; node < len(rest); node++ {
			if rest[node] != 0 || int(flame.Parent[node]) >= node || node >= limits.frames {
				t.Fatalf("node %d is under %d, and has %d ns of no rank", node, flame.Parent[node], rest[node])
			}
		}
	})
}

func TestAFullTreeCountsNewChainsInTheirCallers(t *testing.T) {
	own, err := treeOf(sampled(0, "main solve dot", "main read").Stacks)
	all := newCallTree(3)
	all.merge(own)
	if err != nil || !all.isFull {
		t.Fatalf("the tree is not full: %v", err)
	}
	same(t, "main's time", []int64{all.nodes[2].selfNS}, 200)
}

func TestSamplesShowWaitingWhereNoCallsAreTraced(t *testing.T) {
	stacks := slices.Concat(slices.Repeat([]string{"main train"}, 12),
		slices.Repeat([]string{"main train c10d::Work::wait"}, 4))
	rank := sampled(0, stacks...)
	rank.Totals = nil
	views := viewsOf(sixteenBins, rank)
	timeline := views.Timeline
	same(t, "work and waiting", views.Overview.Splits[0].Bars[0].NS, 1200, 400)
	same(t, "waiting", timeline.Layers[0].Cells[10:14], 0, 0, 100, 100)
	row := timeline.Tracks[0].Lanes[0].Rows[0]
	same(t, "the spans", row.LengthNS, 1200, 400)
	same(t, "their names", []string{timeline.Names[row.Name[0]].Text, timeline.Names[row.Name[1]].Text}, "train",
		"c10d::Work::wait")
}

func TestALargeMatrixIsGroupedAndKeepsItsSums(t *testing.T) {
	traffic := &report.Traffic{}
	for from := range 6 {
		for to := range 6 {
			traffic.Pairs = append(traffic.Pairs, report.Flow{From: from, To: to, Messages: 1, Bytes: int64(from)})
		}
	}
	matrix := matrixOf(traffic, 5)
	same(t, "size and group", []int{matrix.Size, matrix.Group}, 6, 4)
	same(t, "senders", matrix.From, 0, 0, 4, 4)
	same(t, "messages", matrix.Messages, 16, 8, 8, 4)
	same(t, "bytes", matrix.Bytes, 24, 12, 36, 18)
}

func TestSumsBecomeRatesAndUnknownReadingsStayUnknown(t *testing.T) {
	var ranks []*model.Rank
	for number := range int64(3) {
		telemetry := &trace.Telemetry{
			Usage: []trace.UsagePoint{{UnixNS: epochNS}, {UnixNS: epochNS + 1e9, CPUNS: number * 1e9}},
		}
		for _, busy := range []int64{0, 40, trace.None} {
			if telemetry.GPUs == nil {
				telemetry.GPUs = []trace.GPUSeries{{GPUDevice: trace.GPUDevice{Card: "card1", Withheld: number > 0}}}
			}
			points := &telemetry.GPUs[0].Points
			*points = append(*points, trace.GPUPoint{
				UnixNS: epochNS + 1e9*int64(len(*points)), BusyPercent: busy, Microwatts: trace.None,
			})
		}
		rank := rankWith(int(number), 2e9)
		rank.Telemetry = func() (*trace.Telemetry, error) { return telemetry, nil }
		ranks = append(ranks, rank)
	}
	charts := viewsOf(sixteenBins, ranks...).Usage.Charts
	if len(charts) != 2 {
		t.Fatalf("want charts of the CPU and the GPU alone, got %d", len(charts))
	}
	text, _ := json.Marshal([]any{
		charts[0].Least[99:101], charts[0].Median[99:101], charts[0].Most[99:101], charts[1].Count, charts[1].Most[99:101],
	})
	same(t, "the readings", []string{string(text)}, "[[0,null],[1,null],[2,null],1,[40,null]]")
}
