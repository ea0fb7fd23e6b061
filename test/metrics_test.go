package test

import (
	"encoding/json"
	"fmt"
	"math"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/rankprof/rankprof/internal/base/need"
	"github.com/rankprof/rankprof/internal/finding"
	"github.com/rankprof/rankprof/internal/report"
)

func (s *sandbox) workload(name string) string {
	return filepath.Join(need.Recordings(s), "counters", name)
}

func (r reported) metric(panel, name string) report.Metric {
	r.sandbox.Helper()
	i := slices.IndexFunc(r.Metrics, func(m report.Metric) bool { return m.Panel == panel && m.Name == name })
	if i < 0 {
		r.fatalf("want the metric %s of %s", name, panel)
	}
	return r.Metrics[i]
}

func isNear(got *float64, want float64) bool {
	return got != nil && math.Abs(*got-want) <= 0.001*math.Abs(want)
}

const speedOfLight = "System Speed-of-Light"

// The stand-in deals out the counters of one of Omniperf's folders, so the passes must add up to that again.
func TestOurPassesGiveTheMetricsOfOmniperfs(t *testing.T) {
	t.Parallel()
	s := newSandbox(t).withROCm("7.0", "rocprofv3")
	passes := len(s.plan("--counters all --gpu MI210 -- %s", s.kernels()).Passes)
	s.run("rankprof run -o R --counters all --gpu MI210 -- %s", s.kernels())
	s.equal("runs", len(s.lines("runs")), passes)
	ours := s.report("R").isHealthy(1)
	theirs := s.report(s.workload("mi200-vcopy"))
	s.equal("metrics", len(ours.Metrics), len(theirs.Metrics))
	for i, want := range theirs.Metrics {
		// rocprofv3 counts accumulation registers only in some releases.
		if got := ours.Metrics[i]; want.DispatchMean != nil && want.Name != "AGPRs" &&
			!isNear(got.DispatchMean, *want.DispatchMean) {
			s.equal(want.Table+"/"+want.Name, got.DispatchMean, want.DispatchMean)
		}
	}
	s.equal("roofline", ours.Kernels[0].Roofline, theirs.Kernels[0].Roofline)
	for source, r := range map[string]reported{"theoretical": ours, "measured": theirs} {
		v := r.Kernels[0].Verdict
		s.equal("verdict", []string{v.Bound, v.Ceiling.Roof, v.Ceiling.Source}, []string{"memory", "hbm", source})
		s.contains(r.text, v.Summary, source)
	}
}

func TestWorkloadFoldersThroughReport(t *testing.T) {
	t.Parallel()
	s := newSandbox(t)
	for name, isDamaged := range map[string]bool{
		"mi100-vcopy": false, "mi200-mixbench-v1": false, "mi300a-openmp-collapse": false, "mi300x-vcopy-rocpd": false,
		"mi200-multikernel-damaged": true,
	} {
		var peer struct {
			Views []struct {
				Metrics []struct {
					Panel, Metric string
					Avg           any
				}
			}
		}
		text, err := os.ReadFile(filepath.Join(s.workload(name), "expected.json"))
		s.check(err)
		s.check(json.Unmarshal(text, &peer))
		r := s.report(s.workload(name))
		compared := 0
		for _, m := range peer.Views[0].Metrics {
			if want, known := m.Avg.(float64); known && m.Panel == speedOfLight && strings.Contains(m.Metric, "Hit Rate") {
				compared++
				if !isNear(r.metric(m.Panel, m.Metric).DispatchMean, want) {
					s.equal(name+" "+m.Metric, r.metric(m.Panel, m.Metric).DispatchMean, want)
				}
			}
		}
		hasVerdict := slices.ContainsFunc(r.Kernels, func(k report.KernelReport) bool { return k.Verdict != nil })
		saysDamaged := slices.ContainsFunc(r.Findings, func(f finding.Finding) bool { return f.ID == finding.DamagedInput })
		s.equal(name+": compared, verdicts, damage", []bool{compared > 0, hasVerdict, saysDamaged},
			[]bool{true, !isDamaged, isDamaged})
	}
	s.equal("severity", s.report(s.workload("mi200-no-kernel")).finding(finding.NoKernels).Severity, finding.Info)
	s.contains(s.report(s.workload("mi350-vcopy-unjoined")).text, "No verdict", "L2 Cache Hit Rate")
	partial := s.report(s.workload("mi300x-tcc-only"))
	s.equal("a metric without counters", partial.metric(speedOfLight, "VALU FLOPs").DispatchMean, nil)
	s.equal("one with", partial.metric(speedOfLight, "L2 Cache Hit Rate").Dispatches, 3)
}

func TestRocprofv3sOwnPassesAreJoined(t *testing.T) {
	t.Parallel()
	s := newSandbox(t)
	folder := filepath.Join(need.Recordings(s), "formats", "rocprof3-counters-12pass")
	var hits, misses float64
	for name, count := range map[string]*float64{"TCC_HIT_sum": &hits, "TCC_MISS_sum": &misses} {
		_, err := fmt.Sscan(s.run(`sed -n 's/.*"%s",\([^,]*\).*/\1/p' %s/*/*/*counter_collection.csv`, name, folder).stdout,
			count)
		s.check(err)
	}
	r := s.report(folder).hasRanks(1)
	s.equal("passes and dispatches", []int{r.Collection.Passes, r.Collection.Dispatches}, []int{12, 1})
	if rate := r.metric(speedOfLight, "L2 Cache Hit Rate").Value; !isNear(rate, 100*hits/(hits+misses)) {
		r.fatalf("want the rate of %v hits and %v misses", hits, misses)
	}
}

func TestPanelsAndKernelsChooseWhatIsShown(t *testing.T) {
	t.Parallel()
	s := newSandbox(t)
	folder := s.workload("mi300a-openmp-collapse")
	plain := s.run("rankprof report %s", folder).stdout
	s.contains(plain, "Speed of light", "VALU FLOPs", "bound")
	chosen := s.run("rankprof report %s --panel TCC,roofline", folder).stdout
	s.contains(chosen, "\nL2 Cache\n", "Read Latency", "\nRoofline\n", "theoretical")
	s.equal("other panels", []bool{
		strings.Contains(plain, "Read Latency"), strings.Contains(chosen, "Command Processor"),
	}, []bool{false, false})
	s.contains(s.expect("2", "rankprof report %s --panel l3", folder).stderr, `"l3"`, "l2")

	all := s.report(folder)
	one := s.report(fmt.Sprintf("%s --kernel '^\\Q%s\\E$'", folder, all.Kernels[0].Name))
	s.equal("dispatches", []int{all.metric(speedOfLight, "IPC").Dispatches, one.metric(speedOfLight, "IPC").Dispatches},
		[]int64{6, all.Kernels[0].Calls})
	s.equal("rows", strings.Count(s.run("rankprof report %s --format csv --table metrics", folder).stdout, "\n"),
		len(all.Metrics)+1)
}

// onNodeWith runs rankprof where the kernel driver seems to list one GPU.
func (s *sandbox) onNodeWith(version int) string {
	needLoopbackOnly(s.T)
	need.Commands(s, "unshare")
	s.write("class/kfd/kfd/topology/nodes/1/properties",
		fmt.Sprintf("gfx_target_version %d\nsimd_count 416\nsimd_per_cu 4\narray_count 8\n"+
			"simd_arrays_per_engine 1\nmax_waves_per_simd 8\nmax_engine_clk_fcompute 1700\n", version))
	return `unshare -m sh -c 'mount --bind class /sys/class && exec "$@"' sh rankprof`
}

func TestTheNodeDescribesItsGPUWhereTheToolDoesNot(t *testing.T) {
	t.Parallel()
	s := newSandbox(t).withROCm("5.4", "rocprof")
	s.contains(s.run("%s run -o R --counters roofline -- %s", s.onNodeWith(90010), s.kernels()).stderr,
		"counters for gfx90a: 3 passes")
	ours := s.report("R").isHealthy(1)
	theirs := s.report(s.workload("mi200-vcopy"))
	s.equal("the peak", ours.metric(speedOfLight, "VALU FLOPs").Peak, theirs.metric(speedOfLight, "VALU FLOPs").Peak)
	s.equal("the bound", ours.Kernels[0].Verdict.Ceiling.Roof, "hbm")

	s.contains(s.run("%s run -o S --counters roofline --gpu gfx90a -- %s", s.onNodeWith(90402), s.kernels()).stderr,
		"--gpu gfx942", "stopping at pass 1")
	s.equal("runs and profilers", []int{len(s.lines("runs")), len(s.lines("rocm/calls"))}, []int{4, 3})
}
