package ingest

import (
	"maps"
	"path/filepath"
	"slices"
	"strings"

	"github.com/rankprof/rankprof/internal/model"
	"github.com/rankprof/rankprof/internal/rundir"
	"github.com/rankprof/rankprof/internal/trace"
)

// A batch job's further runs lie in subfolders of its first. To a reader, their launches are launches of that folder.

// withFurtherRuns returns the run, and after it those in its folder.
func (r *reading) withFurtherRuns(s *storedRun) []*storedRun {
	runs := []*storedRun{s}
	slices.SortFunc(s.found.further, naturalOrder)
	for _, path := range s.found.further {
		further, err := r.readRun([]string{path})
		if err != nil {
			s.Damage = append(s.Damage, model.Damage{Path: path, Problem: "holds no run that can be read", Rank: trace.None})
			continue
		}
		further.folder = filepath.Base(path)
		further.Within = s.Path
		runs = append(runs, further)
	}
	return runs
}

// renamed returns the launches under their names in the first run's folder, without the later passes of counters.
func (s *storedRun) renamed(allPasses bool) map[string]*launch {
	passes, _ := launchesByPass(s.launches)
	renamed := map[string]*launch{}
	for name, l := range s.launches {
		if pass, _ := rundir.SplitPass(name); allPasses || pass == passes[0] {
			full := filepath.Join(s.folder, name)
			renamed[full] = &launch{name: full, size: l.size, ranks: l.ranks}
		}
	}
	return renamed
}

// chooseRun returns the run of the launch that pick names, and that launch's name in it. If pick names none,
// it is the run with the largest launch, which is then left to choose for itself.
func chooseRun(runs []*storedRun, pick func(map[string]*launch) string) (*storedRun, string, error) {
	all := map[string]*launch{}
	for _, run := range runs {
		maps.Copy(all, run.renamed(true))
	}
	wanted := pick(all)
	if len(runs) == 1 {
		return runs[0], wanted, nil
	}
	names := slices.Sorted(maps.Keys(all))
	name := filepath.Clean(wanted)
	if wanted == "" && len(all) > 0 {
		name = mainLaunch(all, names).name
	} else if wanted != "" && all[name] == nil {
		return nil, "", noSuchLaunch(runs[0].Path, wanted, names)
	}
	folder, _, _ := strings.Cut(name, "/")
	run := runs[max(0, slices.IndexFunc(runs, func(run *storedRun) bool { return run.folder == folder }))]
	if wanted == "" {
		return run, "", nil
	}
	own, err := filepath.Rel(run.folder, name)
	return run, own, err
}

func outlineOtherRuns(chosen *storedRun, runs []*storedRun) {
	for i := range chosen.Others {
		chosen.Others[i].Name = filepath.Join(chosen.folder, chosen.Others[i].Name)
	}
	for _, run := range runs {
		if run == chosen {
			continue
		}
		launches := run.renamed(false)
		names := slices.Sorted(maps.Keys(launches))
		for _, name := range names {
			if !launches[name].sortedRanks()[0].NeverStarted() {
				chosen.Others = append(chosen.Others, launches[name].outline(names))
			}
		}
	}
}
