package usage

import (
	"strings"
	"testing"

	"github.com/rankprof/rankprof/internal/model"
	"github.com/rankprof/rankprof/internal/summary"
	"github.com/rankprof/rankprof/internal/trace"
)

const (
	seconds = 100
	gib     = 1 << 30
)

// A scene is a node with two ranks that each have a core and a GPU, and end well.
type scene struct {
	cpus      [2][]int
	gpus      [2][]string
	queued    int64 // in each second
	idle      []int
	memory    func(second int64) int64 // of rank 0
	gpuMemory func(second int64) int64
	busy      [2]int64
	exits     [2]*model.Exit
	living    bool
}

func (s scene) run() *model.Run {
	run := &model.Run{}
	for i := range 2 {
		t := &trace.Telemetry{MemoryLimit: 64 * gib}
		for g, address := range []string{"a", "b"} {
			t.GPUs = append(t.GPUs, trace.GPUSeries{GPUDevice: trace.GPUDevice{Address: address, TotalBytes: 64 * gib}})
			for second := range int64(seconds) {
				t.GPUs[g].Points = append(t.GPUs[g].Points, trace.GPUPoint{
					UnixNS: second * 1e9, BusyPercent: s.busy[g], UsedBytes: s.gpuMemory(second * int64(1-g)),
				})
			}
		}
		for second := range int64(seconds) {
			t.CPUs = append(t.CPUs, trace.CPUPoint{UnixNS: second * 1e9, Idle: s.idle})
			t.Usage = append(t.Usage, trace.UsagePoint{
				UnixNS: second * 1e9, CPUNS: second * (1e9 - s.queued), RunQueueNS: second * s.queued,
				ResidentBytes: s.memory(second * int64(1-i)), CPUs: s.cpus[i], GPUs: s.gpus[i],
			})
		}
		run.Ranks = append(run.Ranks, &model.Rank{
			Identity:  model.Identity{Rank: i, Machine: "n1"},
			Outcome:   model.Outcome{LastSeenNS: seconds * 1e9, Exit: s.exits[i], StillRunning: s.living},
			Times:     model.Times{WallNS: seconds * 1e9, Totals: map[trace.NameID]*model.Total{0: {Class: trace.ClassHIP}}},
			Telemetry: func() (*trace.Telemetry, error) { return t, nil },
		})
	}
	return run
}

func TestFindings(t *testing.T) {
	killed := &model.Exit{Signal: "SIGKILL"}
	failed := &model.Exit{Code: 1}
	slowLeak := func(second int64) int64 { return gib + second*gib/10 }
	fastLeak := func(second int64) int64 { return gib + min(second, 60)*gib }
	for name, c := range map[string]struct {
		change func(*scene)
		want   string
	}{
		"all well": {func(*scene) {}, ""},
		"one core": {func(s *scene) {
			s.cpus[1] = s.cpus[0]
			s.queued = 5e8
		}, "ranks 0-1 share CPU 0 on n1 while CPUs 2-3 stand idle"},
		"one core of a full node": {func(s *scene) {
			s.cpus[1] = s.cpus[0]
			s.queued = 5e8
			s.idle = nil
		}, ""},
		"one core, in turns":       {func(s *scene) { s.cpus[1] = s.cpus[0] }, ""},
		"another job on the cores": {func(s *scene) { s.queued = 5e8 }, ""},
		"one GPU": {func(s *scene) {
			s.gpus[1] = s.gpus[0]
			s.busy[1] = 0
		}, "ranks 0-1 share GPU a on n1 while 1 GPU stands idle (b)"},
		"one GPU of a full node": {func(s *scene) { s.gpus[1] = s.gpus[0] }, ""},
		"one GPU, in a container": {func(s *scene) {
			s.gpus = [2][]string{}
			s.busy[1] = 0
		}, "ranks 0-1 keep only 1 GPU busy"},
		"growth that ends well": {func(s *scene) { s.memory = slowLeak }, ""},
		"growth that goes on": {func(s *scene) {
			s.memory = slowLeak
			s.exits = [2]*model.Exit{}
			s.living = true
		}, ""},
		"growth until the kill": {func(s *scene) {
			s.memory = slowLeak
			s.exits[0] = killed
		}, "the memory of rank 0 grew from 3.5"},
		"growth until all die": {func(s *scene) {
			s.memory = slowLeak
			s.exits = [2]*model.Exit{}
		}, "(102 MiB a second) until it was killed"},
		"killed for another": {func(s *scene) {
			s.memory = slowLeak
			s.exits = [2]*model.Exit{killed, failed}
		}, ""},
		"lingering at the limit": {func(s *scene) {
			s.memory = fastLeak
			s.exits[0] = failed
		}, "until it failed; the ranks on n1 then held 62"},
		"killed at a steady size": {func(s *scene) { s.exits[0] = killed }, ""},
		"killed after one step up": {func(s *scene) {
			s.memory = func(second int64) int64 { return gib + second/95*gib }
			s.exits[0] = killed
		}, ""},
		"GPU memory": {func(s *scene) {
			s.gpuMemory = fastLeak
			s.exits[0] = failed
		}, "the memory in use on GPU a of n1 grew"},
	} {
		steady := func(int64) int64 { return gib }
		s := scene{
			cpus: [2][]int{{0}, {1}}, gpus: [2][]string{{"a"}, {"b"}}, idle: []int{2, 3}, busy: [2]int64{80, 80},
			memory: steady, gpuMemory: steady, exits: [2]*model.Exit{{}, {}},
		}
		c.change(&s)
		run := s.run()
		for _, rank := range run.Ranks {
			telemetry, _ := rank.Telemetry()
			rank.Summary = &summary.Rank{Usage: Summarise(rank, telemetry)}
		}
		switch found := Analyse(run).Findings; {
		case c.want == "" && len(found) == 0:
		case c.want == "" || len(found) != 1 || !strings.Contains(found[0].Summary, c.want):
			t.Errorf("%s: got %+v, want %q", name, found, c.want)
		}
	}
}
