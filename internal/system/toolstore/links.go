package toolstore

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
)

// Occupied is the error for a file of the user's that stands where one of ours belongs.
type Occupied struct{ Path string }

func (o Occupied) Error() string {
	return fmt.Sprintf("%s exists, and rankprof did not put it there", o.Path)
}

// published lists the links that a prefix has to the same names in its view.
func published(installs []Install) (names []string) {
	for _, install := range installs {
		names = append(names, "env.sh", modulefile(install), modulefile(install)+".lua")
		for command := range install.Commands {
			names = append(names, "bin/"+command)
		}
	}
	slices.Sort(names)
	return slices.Compact(names)
}

func modulefile(install Install) string { return "modulefiles/" + install.Module() }

// IsOurs reports whether a path lies in the store of any prefix.
func IsOurs(path string) bool { return strings.Contains(path, "/"+storeFolder+"/") }

func (s *Store) isOurLink(name string) bool {
	target, _ := os.Readlink(s.path(name))
	return strings.HasSuffix(target, "/"+currentLink+"/"+name)
}

// CheckRoom fails if the installs would overwrite anything.
func (s *Store) CheckRoom(installs []Install) error {
	for _, name := range published(installs) {
		if _, err := os.Lstat(s.path(name)); err == nil && !s.isOurLink(name) {
			return Occupied{s.path(name)}
		}
	}
	return nil
}

func (s *Store) publish(installs []Install) error {
	for _, name := range published(installs) {
		// Absolute, since the prefix's bin may itself be a link to elsewhere.
		link := s.path(name)
		target := s.path(currentLink + "/" + name)
		if present, _ := os.Readlink(link); present == target {
			continue
		}
		if err := os.MkdirAll(filepath.Dir(link), 0o777); err != nil {
			return err
		}
		if s.isOurLink(name) {
			_ = os.Remove(link)
		}
		if err := os.Symlink(target, link); err != nil {
			return err
		}
	}
	return nil
}

func (s *Store) unpublishOthers() {
	wanted := published(s.record.Installs)
	for _, name := range slices.Concat([]string{"env.sh"}, s.below("bin"), s.below(s.below("modulefiles")...)) {
		if !slices.Contains(wanted, name) && s.isOurLink(name) {
			_ = os.Remove(s.path(name))
		}
	}
}

func (s *Store) below(folders ...string) (names []string) {
	for _, folder := range folders {
		entries, _ := os.ReadDir(s.path(folder))
		for _, entry := range entries {
			names = append(names, folder+"/"+entry.Name())
		}
	}
	return names
}

func removeIfEmpty(folder string) { _ = syscall.Rmdir(folder) }
