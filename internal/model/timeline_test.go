package model_test

import (
	"errors"
	"io"
	"path/filepath"
	"runtime"
	"testing"

	"github.com/rankprof/rankprof/internal/analysis/clocks"
	"github.com/rankprof/rankprof/internal/analysis/gpu"
	"github.com/rankprof/rankprof/internal/analysis/views"
	"github.com/rankprof/rankprof/internal/model"
	"github.com/rankprof/rankprof/internal/present/export"
	"github.com/rankprof/rankprof/internal/report"
	"github.com/rankprof/rankprof/internal/trace"
)

const steps, recordsAStep, stepNS = 250_000, 4, 100

// longRun makes its records as they are asked for. Meanwhile it counts them, and looks how much memory is in use.
type longRun struct {
	trace.List
	made     int64
	peakHeap uint64
}

func (*longRun) Kinds() trace.KindSet {
	return trace.KindsOf(trace.HIP, trace.MPI, trace.Kernel, trace.Range)
}

func (*longRun) Extents() (extents []trace.Extent) {
	const each = 1000
	for step := int64(0); step < steps; step += each {
		during := trace.Interval{StartNS: step * stepNS, EndNS: (step + each) * stepNS}
		extents = append(extents, trace.Extent{Interval: during, Records: each * recordsAStep})
	}
	return extents
}

func (l *longRun) Scan(query trace.Query, visit func(*trace.Record, []trace.RequestEvent)) error {
	var record trace.Record
	for step := max(0, query.Window.StartNS/stepNS); step < min(steps, query.Window.EndNS/stepNS+1); step++ {
		add := func(kind trace.Kind, name string, track trace.Track, startNS, endNS int64) {
			record = trace.Record{
				Interval: trace.Interval{StartNS: startNS, EndNS: endNS}.Shift(step * stepNS), Kind: kind,
				Name: l.Names.ID(name), Track: l.Tracks.ID(track), Correlation: uint64(step + 1),
			}
			if query.Kinds.Has(kind) && query.Window.Has(record.EndNS) {
				visit(&record, nil)
			}
		}
		add(trace.HIP, "hipLaunchKernel", trace.Track{}, 2, 10)
		add(trace.MPI, "MPI_Wait", trace.Track{}, 20, 80)
		add(trace.Kernel, "gemm", trace.Track{Device: "0"}, 15, 40)
		if step < steps-1 {
			add(trace.Range, "step", trace.Track{}, 1, 90)
		} else {
			add(trace.Range, "all", trace.Track{}, 1-step*stepNS, 95)
		}
		l.made += recordsAStep
		if l.made%400_000 == 0 {
			var stats runtime.MemStats
			runtime.GC()
			runtime.ReadMemStats(&stats)
			l.peakHeap = max(l.peakHeap, stats.HeapAlloc)
		}
	}
	return nil
}

func TestALongTimelineIsReadAFewTimesAndNeverHeld(t *testing.T) {
	sourceOf := func(run *model.Run) *export.Source { return &export.Source{Run: run, Clock: clocks.Align(run.Ranks)} }
	for name, use := range map[string]func(*model.Run) error{
		"perfetto": func(run *model.Run) error { return export.Perfetto(io.Discard, sourceOf(run)) },
		"sqlite":   func(run *model.Run) error { return export.SQLite(filepath.Join(t.TempDir(), "db"), sourceOf(run)) },
		"page": func(run *model.Run) error {
			if views.Build(run, &report.Report{Ranks: make([]report.RankReport, 1)}, clocks.Align(run.Ranks)).Timeline == nil {
				return errors.New("has no timeline")
			}
			return nil
		},
		"range": func(run *model.Run) error {
			sums, err := gpu.SummariseRank(run.Ranks[0], "all")
			if g := sums.GPU; g.KernelCount != steps || g.IdleCauses.CommunicatingNS != (steps-1)*40 {
				t.Errorf("%d kernels, idle by %+v", g.KernelCount, g.IdleCauses)
			}
			return err
		},
	} {
		source := &longRun{}
		rank := &model.Rank{
			Outcome: model.Outcome{LastSeenNS: steps * stepNS},
			Times:   model.Times{WallNS: steps * stepNS},
			Trace:   source,
		}
		if err := use(&model.Run{Ranks: []*model.Rank{rank}}); err != nil {
			t.Fatal(name, err)
		}
		// The records themselves would take 80 MB.
		if scans := source.made / (steps * recordsAStep); scans < 1 || scans > 4 || source.peakHeap > 45<<20 {
			t.Errorf("%s: %d scans, and %d MB in use", name, scans, source.peakHeap>>20)
		}
	}
}
