package toolstore

import (
	"cmp"
	"os"
	"path/filepath"
	"slices"
)

// sweep deletes whatever of ours the record does not name.
func (s *Store) sweep() {
	s.unpublishOthers()
	for parent, used := range map[string][]string{toolsFolder: s.record.folders(), viewsFolder: {s.view}} {
		entries, _ := os.ReadDir(s.path(parent))
		for _, entry := range entries {
			if !slices.Contains(used, entry.Name()) {
				_ = os.RemoveAll(filepath.Join(s.path(parent), entry.Name()))
			}
		}
	}
}

// Close drops all that was not committed. Of a prefix without installs, nothing of ours remains.
func (s *Store) Close() {
	if s.currentView() != s.view {
		s.lock.Release() // our record is out of date, so the next install must sweep
		return
	}
	s.sweep()
	slices.SortFunc(s.record.Made, func(a, b string) int { return cmp.Compare(len(b), len(a)) })
	for _, folder := range s.record.Made {
		removeIfEmpty(s.path(folder))
	}
	if len(s.record.Installs) > 0 {
		s.lock.Release()
		return
	}
	removeIfEmpty(s.path(toolsFolder))
	removeIfEmpty(s.path(viewsFolder))
	s.lock.Delete()
	s.removeEmptyPrefix()
}

func (s *Store) removeEmptyPrefix() {
	removeIfEmpty(s.path(storeFolder))
	for folder := s.Prefix; s.absent != "" && len(folder) >= len(s.absent); folder = filepath.Dir(folder) {
		removeIfEmpty(folder)
	}
}
