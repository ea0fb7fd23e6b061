package ingest

import (
	"cmp"
	"os"
	"path/filepath"
	"slices"
	"strings"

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

	visited map[string]bool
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

// scan reads all files under the paths. isAll says that no others will be read beside them.
func scan(paths []string, progress *Progress, isAll bool) *scanned {
	s := &scanned{visited: map[string]bool{}}
	for i, path := range paths {
		path = filepath.Clean(path)
		s.visit(place{path, path, i})
	}
	slices.SortStableFunc(s.files, func(a, b *file) int { return naturalOrder(a.path, b.path) })
	progress.Files.Add(int64(len(s.files)))
	// The largest go first, so that the last core does not start on one when the others are done.
	bySize := slices.SortedStableFunc(slices.Values(s.files), func(a, b *file) int { return cmp.Compare(b.size, a.size) })
	parallel.Each(len(bySize), func(i int) {
		bySize[i].survey(progress, isAll && len(bySize) == 1)
		progress.FilesDone.Add(1)
	})
	for _, f := range s.files {
		if s.parts = append(s.parts, f.parts...); len(f.parts) == 0 && f.problem != "" {
			s.damage = append(s.damage, model.Damage{Path: f.path, Problem: f.problem, Rank: model.None})
		}
	}
	return s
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
		s.files = append(s.files, &file{place: at, size: info.Size(), isPipe: !info.Mode().IsRegular()})
	}
}

func (s *scanned) visitFolder(at place) {
	if at.path != at.root && isOurs(at.path) {
		s.ourRuns = append(s.ourRuns, at.path)
		return
	}
	if w := readWorkload(at.path); w != nil {
		s.workloads = append(s.workloads, foundWorkload{w, at})
		return
	}
	entries, err := os.ReadDir(at.path)
	if err != nil {
		s.damage = append(s.damage, unreadable(at.path, err))
	}
	for _, entry := range entries {
		// Hidden ones are version control, a profiler's scratch files, or a Mac's notes on each file.
		if !strings.HasPrefix(entry.Name(), ".") {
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
