package ingest

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"

	"github.com/rankprof/rankprof/internal/base/input"
	"github.com/rankprof/rankprof/internal/base/parallel"
	"github.com/rankprof/rankprof/internal/base/words"
	"github.com/rankprof/rankprof/internal/model"
	"github.com/rankprof/rankprof/internal/rundir"
	"github.com/rankprof/rankprof/internal/summary"
	"github.com/rankprof/rankprof/internal/trace"
)

// summaries stand in for the files that `summarize` has read. Whatever they do not cover is read as usual, and named.
type summaries struct {
	dir string
	summaryHeader
	files             map[string]*storedFile
	analyses          map[string]*summary.GPUSummary
	damage            []model.Damage
	isWhole, ofOurRun bool
	gone              []*storedFile // by path

	lock   sync.Mutex
	unread []string // files that no summary has
}

const summariseAgain = "; run `rankprof summarize` again"

func summariesIn(dir string) (names []string) {
	for entry := range input.Entries(dir) {
		if _, _, isSummary := taskOfSummary(entry.Name()); isSummary {
			names = append(names, entry.Name())
		}
	}
	slices.Sort(names)
	return names
}

func isSummaryFolder(path string) bool { return len(summariesIn(path)) > 0 }

// openSummaries takes the set that was written last. One made with another number of tasks is superseded.
func openSummaries(dir string) (*summaries, error) {
	names := summariesIn(dir)
	read := make([]*summaryFile, len(names))
	failures := make([]error, len(names))
	parallel.Each(len(names), func(i int) { read[i], failures[i] = readSummary(filepath.Join(dir, names[i]), true) })
	s := &summaries{dir: dir, files: map[string]*storedFile{}, analyses: map[string]*summary.GPUSummary{}}
	for i, one := range read {
		if _, isNewer := errors.AsType[newerSummaryError](failures[i]); isNewer {
			return nil, fmt.Errorf("%s %w", filepath.Join(dir, names[i]), failures[i])
		} else if one != nil && one.UnixNS >= s.UnixNS {
			s.summaryHeader = one.summaryHeader
			_, s.Tasks, _ = taskOfSummary(names[i])
		}
	}
	if s.Format == 0 {
		return nil, fmt.Errorf("%s %w, and no other summary could be read%s", filepath.Join(dir, names[0]), failures[0],
			summariseAgain)
	}
	problems := slices.Repeat([]string{"is missing"}, s.Tasks)
	for i, one := range read {
		switch task, tasks, _ := taskOfSummary(names[i]); {
		case tasks != s.Tasks:
		case one == nil:
			problems[task] = failures[i].Error()
		case !slices.Equal(one.Inputs, s.Inputs):
			problems[task] = "is stale: it summarises " + one.Inputs[0]
		default:
			problems[task] = ""
			s.add(one, filepath.Join(dir, names[i]))
		}
	}
	for task, problem := range problems {
		if problem != "" {
			s.name(filepath.Join(dir, fmt.Sprintf(summaryName, task, s.Tasks)),
				problem+", so its share is taken from the recording, as far as that is there"+summariseAgain)
		}
	}
	s.isWhole = len(s.damage) == 0
	return s, nil
}

func (s *summaries) add(one *summaryFile, path string) {
	for _, f := range one.Files {
		f.summary, s.files[f.Path] = path, f
	}
	maps.Copy(s.analyses, one.Analyses)
}

func (s *summaries) name(path, problem string) {
	s.damage = append(s.damage, model.Damage{Path: path, Problem: problem, Rank: trace.None})
}

// paths spells the inputs as they were typed, where that still leads to them.
func (s *summaries) paths() []string {
	paths := slices.Clone(s.Inputs)
	for i, named := range s.Named {
		if absolute(named) == paths[i] {
			paths[i] = named
		}
	}
	return paths
}

// find returns a file's summary if that is up to date.
func (s *summaries) find(f *file) *storedFile {
	if stored := s.files[f.stamp.Path]; stored != nil && stored.stamp == f.stamp {
		return stored
	}
	return nil
}

func (s *summaries) noteRead(f *file) {
	s.lock.Lock()
	defer s.lock.Unlock()
	if s.files[f.stamp.Path] == nil && len(f.outlines) > 0 {
		s.unread = append(s.unread, f.path)
	}
}

// compare names the summaries whose files have changed, and notes the files that are gone.
// If all of a profiler's files are gone, they were given up for their summaries, and that is no fault.
func (s *summaries) compare() {
	isAnyLeft := false
	for _, path := range slices.Sorted(maps.Keys(s.files)) {
		f := s.files[path]
		isLog := rundir.RankOfLog(path) != trace.None
		s.ofOurRun = s.ofOurRun || isLog
		if len(f.Parts) == 0 && f.Problem == "" && !isLog {
			continue
		}
		info, err := os.Stat(path)
		isAnyLeft = isAnyLeft || err == nil && !isLog
		switch {
		case err != nil && isLog:
			s.name(f.summary, fmt.Sprintf("is stale: %s is gone", path))
		case err != nil:
			s.gone = append(s.gone, f)
		case stampOf(path, info) != f.stamp:
			s.name(f.summary, fmt.Sprintf("is stale: %s has changed, and was read anew%s", path, summariseAgain))
		default:
			f.isCurrent = true
		}
	}
	for _, f := range s.gone {
		if isAnyLeft {
			s.name(f.summary, fmt.Sprintf("may be stale: %s is gone, and is reported as it was", f.Path))
		}
	}
}

// listAll adds to a list the files that only the summaries have now.
func (r *reading) listAll(paths []string) *scanned {
	found := r.list(paths, false)
	for i := 0; r.summaries != nil && i < len(paths); i++ {
		root := absolute(paths[i])
		gone := r.summaries.gone
		first, _ := slices.BinarySearchFunc(gone, root, func(f *storedFile, root string) int {
			return cmp.Compare(f.Path, root)
		})
		for _, stored := range gone[first:] {
			below, isBelow := strings.CutPrefix(stored.Path, root)
			if !isBelow {
				break
			} else if (below == "" || below[0] == '/') && !found.visited[stored.Path] {
				found.visited[stored.Path] = true
				found.files = append(found.files, &file{
					place: place{filepath.Join(paths[i], below), filepath.Clean(paths[i]), i}, stamp: stored.stamp,
				})
			}
		}
	}
	return found
}

func loadSummaries(dir, launch string, progress *Progress) (run *model.Run, err error) {
	s, err := openSummaries(dir)
	if err != nil {
		return nil, err
	}
	r := &reading{Progress: progress, summaries: s}
	paths := s.paths()
	s.compare()
	launch = cmp.Or(launch, s.Launch)
	if isOurs(paths[0]) {
		run, err = r.loadRunFolder(paths, launch)
	} else {
		found := r.listAll(paths)
		r.survey(found, false)
		if s.ofOurRun || len(found.outlines)+len(found.workloads) == 0 {
			return nil,
				fmt.Errorf("%s summarises %s, where no recording is to be found; "+
					"a run's rank logs and counters must stay in place", dir, paths[0])
		}
		run, err = r.foreignRun(paths, found, launch)
	}
	if err != nil {
		return nil, err
	}
	slices.Sort(s.unread)
	if s.isWhole && len(s.unread) > 0 {
		s.name(dir, fmt.Sprintf("is stale: it has no summary of %s, which had to be read%s", words.List(s.unread, 3),
			summariseAgain))
	}
	run.Damage = append(s.damage, run.Damage...)
	return run, nil
}

// logAt returns a rank's log and its summary without opening it, or nil if no summary has it as it is now.
func (s *summaries) logAt(path string) (*rundir.Log, *summary.Rank) {
	if s == nil {
		return nil, nil
	}
	stored := s.files[absolute(path)]
	if stored == nil || !stored.isCurrent || stored.Digest == nil {
		return nil, nil
	}
	log, err := rundir.ReadDigest(path, stored.Digest)
	if err != nil {
		return nil, nil
	}
	stored.Digest = nil // each log is asked for once, and there may be very many
	return log, stored.Rank
}
