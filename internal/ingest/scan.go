package ingest

import (
	"cmp"
	"os"
	"path/filepath"
	"slices"
	"strings"

	workloadformat "github.com/rankprof/rankprof/internal/format/workload"
	"github.com/rankprof/rankprof/internal/model"
	"github.com/rankprof/rankprof/internal/parallel"
)

// scanned is what other tools left under some paths.
type scanned struct {
	files     []*file
	parts     []*part
	workloads []foundWorkload
	ourRuns   []string
	damage    []model.Damage // of files that hold no process

	visited        map[string]bool
	skipsWorkloads bool
}

type foundWorkload struct {
	*workload
	place
}

// place is a path, and the named path under which it was found.
type place struct {
	path, root string
	argument   int
}

// list finds the files under the paths. Workloads are read at once, unless they are to be passed over.
func list(paths []string, skipsWorkloads bool) *scanned {
	s := &scanned{visited: map[string]bool{}, skipsWorkloads: skipsWorkloads}
	for i, path := range paths {
		path = filepath.Clean(path)
		s.visit(place{path, path, i})
	}
	return s
}

// survey reads the listed files. isAll says that no others will be read beside them.
func (r *reading) survey(s *scanned, isAll bool) {
	slices.SortStableFunc(s.files, func(a, b *file) int { return naturalOrder(a.path, b.path) })
	r.Files.Add(int64(len(s.files)))
	// The largest go first, so that the last core does not start on one when the others are done.
	bySize := slices.SortedStableFunc(slices.Values(s.files), func(a, b *file) int { return cmp.Compare(b.stamp.Size, a.stamp.Size) })
	parallel.Each(len(bySize), func(i int) {
		r.surveyFile(bySize[i], isAll && len(bySize) == 1)
		r.FilesDone.Add(1)
	})
	for _, f := range s.files {
		if s.parts = append(s.parts, f.parts...); len(f.parts) == 0 && f.problem != "" {
			s.damage = append(s.damage, model.Damage{Path: f.path, Problem: f.problem, Rank: model.None})
		}
	}
}

func (r *reading) surveyFile(f *file, isOnlyFile bool) {
	if r.summaries != nil {
		if stored := r.summaries.find(f); stored != nil {
			f.restore(stored)
			return
		}
		defer r.summaries.noteRead(f)
	}
	if f.survey(r.Progress, isOnlyFile); r.gathered != nil {
		r.gathered.lock.Lock()
		defer r.gathered.lock.Unlock()
		r.gathered.files = append(r.gathered.files, f.stored())
	}
}

func (s *scanned) visit(at place) {
	info, err := os.Stat(at.path)
	if err != nil {
		return // a link that leads nowhere
	}
	identity, _ := filepath.EvalSymlinks(at.path)
	identity, _ = filepath.Abs(cmp.Or(identity, at.path))
	isNamed := at.path == at.root
	switch seen := s.visited[identity]; {
	case seen:
	case info.IsDir():
		s.visited[identity] = true
		s.visitFolder(at)
	case info.Mode().IsRegular(), isNamed && info.Mode()&os.ModeNamedPipe != 0:
		s.visited[identity] = true
		s.files = append(s.files, &file{place: at, stamp: stampOf(at.path, info), isPipe: !info.Mode().IsRegular()})
	}
}

func (s *scanned) visitFolder(at place) {
	if at.path != at.root && isOurs(at.path) {
		s.ourRuns = append(s.ourRuns, at.path)
		return
	}
	if s.skipsWorkloads && workloadformat.Is(at.path) {
		s.workloads = append(s.workloads, foundWorkload{nil, at})
		return
	} else if w := readWorkload(at.path); w != nil {
		s.workloads = append(s.workloads, foundWorkload{w, at})
		return
	}
	entries, err := os.ReadDir(at.path)
	if err != nil {
		s.damage = append(s.damage, unreadable(at.path, err))
	}
	for _, entry := range entries {
		// Hidden ones are version control, a profiler's scratch files, or a Mac's notes on each file.
		if _, _, isSummary := taskOfSummary(entry.Name()); !isSummary && !strings.HasPrefix(entry.Name(), ".") {
			s.visit(place{filepath.Join(at.path, entry.Name()), at.root, at.argument})
		}
	}
}

// naturalOrder puts pmc_2 before pmc_10.
func naturalOrder(a, b string) int {
	for a != "" && b != "" {
		digitsA, digitsB := leadingDigits(a), leadingDigits(b)
		if digitsA == 0 || digitsB == 0 {
			digitsA, digitsB = 1, 1
		}
		if order := cmp.Or(cmp.Compare(digitsA, digitsB), cmp.Compare(a[:digitsA], b[:digitsB])); order != 0 {
			return order
		}
		a, b = a[digitsA:], b[digitsB:]
	}
	return cmp.Compare(a, b)
}

func leadingDigits(text string) int { return len(text) - len(strings.TrimLeft(text, "0123456789")) }
