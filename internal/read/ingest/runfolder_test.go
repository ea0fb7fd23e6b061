package ingest

import (
	"os"
	"path/filepath"
	"testing"

	"github.com/rankprof/rankprof/internal/rundir"
)

func TestRanksInSubfoldersBelongToTheirLaunch(t *testing.T) {
	dir := t.TempDir()
	if err := rundir.Claim(dir, rundir.Manifest{Key: "k"}); err != nil {
		t.Fatal(err)
	}
	launch := filepath.Join(dir, "launch-1")
	for _, rank := range []int{999, 1000, 1999, 25_001} {
		w, err := rundir.Create(launch, rundir.Header{Key: "k", Rank: rank, Size: 30_000}, 1<<20, nil, nil)
		if err != nil {
			t.Fatal(err)
		}
		w.Close(rundir.Facts{}, rundir.State{Anchor: rundir.Anchor{UnixNS: 1}})
	}
	// Format 1 had every rank in the launch's own folder.
	if err := os.Rename(filepath.Join(launch, "ranks-1000/rank-1999.rpl"),
		filepath.Join(launch, "rank-1999.rpl")); err != nil {
		t.Fatal(err)
	}
	if started, closed := rundir.Progress(launch); started != 4 || closed != 4 {
		t.Errorf("%d ranks have started, and %d have ended", started, closed)
	}
	for path, want := range map[string][2]int{
		".": {4, 30_000}, "launch-1": {4, 30_000}, "launch-1/rank-999.rpl": {1, 0}, "launch-1/ranks-25000": {1, 0},
		"launch-1/ranks-1000/rank-1000.rpl": {1, 0},
	} {
		run, err := Load([]string{filepath.Join(dir, path)}, "")
		if err != nil {
			t.Fatal(err)
		}
		if run.Launch != "launch-1" || [2]int{len(run.Ranks), run.Size} != want || len(run.Others)+len(run.Damage) > 0 {
			t.Errorf("%s: got %+v", path, run)
		}
	}
}
