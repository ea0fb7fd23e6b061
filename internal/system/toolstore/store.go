package toolstore

import (
	"context"
	"crypto/rand"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/rankprof/rankprof/internal/base/filelock"
)

const (
	toolsFolder = storeFolder + "/tools"
	viewsFolder = storeFolder + "/views"
)

// Store is a prefix that one process may change.
//
// A tool's files never change once written, and count only when a view names them. Whatever a failure or a kill
// leaves is therefore unused, and is swept away later.
type Store struct {
	Prefix string
	record record
	lock   *filelock.Lock
	// absent is the topmost folder of the prefix's path that Open had to make.
	absent string
	// view is the current one's name, and fresh has the folders that NewFolder made.
	view  string
	fresh []string
}

// ErrOvertaken is for a file system whose locks hold on one node only, as Lustre's do with localflock.
var ErrOvertaken = errors.New("another install changed the prefix at the same time, though this one had locked it")

// Open waits until no other process is changing the prefix. waiting is called once if it has to.
func Open(ctx context.Context, prefix string, waiting func()) (*Store, error) {
	s := &Store{Prefix: prefix}
	for folder := prefix; isAbsent(folder); folder = filepath.Dir(folder) {
		s.absent = folder
	}
	var err error
	if s.lock, err = filelock.Take(ctx, s.path(storeFolder+"/lock"), waiting); err != nil {
		s.removeEmptyPrefix()
		return nil, err
	}
	s.view = s.currentView()
	if s.record, err = readRecord(prefix); err != nil {
		s.lock.Release()
		return nil, err
	}
	s.sweep()
	return s, nil
}

func isAbsent(path string) bool {
	_, err := os.Lstat(path)
	return errors.Is(err, fs.ErrNotExist)
}

func (s *Store) path(name string) string { return filepath.Join(s.Prefix, name) }

// Installs lists what is there, the latest first.
func (s *Store) Installs() []Install { return slices.Clone(s.record.Installs) }

// NewFolder makes a folder for a tool's files. Close deletes it, unless a committed install lists it.
func (s *Store) NewFolder(label string) (string, error) {
	folder, err := s.newFolderIn(toolsFolder, label+"-")
	s.fresh = append(s.fresh, folder)
	return folder, err
}

func (s *Store) currentView() string {
	target, _ := os.Readlink(s.path(currentLink))
	return filepath.Base(target)
}

func (s *Store) newFolderIn(parent, start string) (string, error) {
	// os.MkdirTemp would close it to colleagues, whatever the umask.
	folder := filepath.Join(s.path(parent), start+strings.ToLower(rand.Text()[:8]))
	return folder, os.MkdirAll(folder, 0o777)
}

// Replace switches to a new list of installs. The files of those that it drops stay until the next change.
func (s *Store) Replace(installs []Install) error {
	next := record{Format: Format, Installs: installs}
	kept := next.folders()
	for _, folder := range (record{Installs: s.record.Installs}).folders() {
		if !slices.Contains(kept, folder) {
			next.Retired = append(next.Retired, folder)
		}
	}
	return s.commit(next)
}

// Keep removes all installs but the given ones.
func (s *Store) Keep(installs []Install) error {
	if len(installs) > 0 {
		return s.commit(record{Format: Format, Installs: installs})
	}
	if err := os.Remove(s.path(currentLink)); err != nil {
		return err
	}
	s.record, s.view = record{Made: s.record.Made}, s.currentView()
	return nil
}

// folders lists the names in toolsFolder that are in use.
func (r record) folders() []string {
	names := slices.Clone(r.Retired)
	for _, install := range r.Installs {
		for _, folder := range install.Folders {
			names = append(names, filepath.Base(folder))
		}
	}
	return names
}

func (s *Store) commit(next record) error {
	if s.currentView() != s.view || slices.ContainsFunc(s.fresh, isAbsent) {
		return ErrOvertaken
	}
	if err := s.CheckRoom(next.Installs); err != nil {
		return err
	}
	for _, name := range published(next.Installs) {
		for folder := filepath.Dir(name); folder != "."; folder = filepath.Dir(folder) {
			if isAbsent(s.path(folder)) && !slices.Contains(s.record.Made, folder) {
				s.record.Made = append(s.record.Made, folder)
			}
		}
	}
	next.Made = s.record.Made
	view, err := s.newFolderIn(viewsFolder, "")
	if err != nil {
		return err
	}
	if err := s.writeView(view, next); err != nil {
		return err
	}
	// New links lead nowhere until the switch.
	if err := s.publish(next.Installs); err != nil {
		return err
	}
	pending := view + ".next"
	if err := os.Symlink(filepath.Join(filepath.Base(viewsFolder), filepath.Base(view)), pending); err != nil {
		return err
	}
	if err := os.Rename(pending, s.path(currentLink)); err != nil {
		return err
	}
	s.record, s.view = next, s.currentView()
	return nil
}

// Mend puts back links that were deleted, and rewrites the view of a prefix that was moved.
func (s *Store) Mend() error {
	script, _ := readFile(s.path(currentLink + "/env.sh"))
	if string(script) != envScript(s.Prefix, s.record.Installs) || slices.ContainsFunc(published(s.record.Installs),
		func(name string) bool {
			_, err := os.Stat(s.path(name))
			return err != nil
		}) {
		return s.commit(s.record)
	}
	return nil
}
