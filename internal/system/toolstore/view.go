package toolstore

import (
	"cmp"
	"encoding/json"
	"os"
	"path/filepath"
	"slices"
	"strings"
)

// An install changes many files that users and running jobs read, and it may be killed at any moment. So these files
// are never changed in place. Each change writes a whole new view: a folder with the record, the commands, env.sh, the
// modulefiles, and a link to each tool's root. The prefix's own bin, env.sh and modulefiles are links through
// .rankprof/current, which one rename turns to the new view. This assumes only that a rename is atomic. At all times
// current names a complete view or none, and all that this view names exists.

// InUse is a path to the root of a tool's latest install. It stays the same whatever is installed.
func InUse(prefix, tool string) string { return filepath.Join(prefix, currentLink, tool) }

const pythonLink = "python"

// PythonPath is the same for the folder of the tracer's Python module, whose name differs between builds.
func PythonPath(prefix string) string { return filepath.Join(prefix, currentLink, pythonLink) }

// linksFor gives the targets of a view's links, by their names.
func linksFor(installs []Install) map[string]string {
	links := map[string]string{}
	for _, install := range latest(installs) {
		links[install.Tool] = install.Root
		for _, setting := range install.Environment {
			if setting.Name == "PYTHONPATH" {
				links[pythonLink] = setting.Path
			}
		}
	}
	return links
}

// ownBin holds one install's commands in a view, for its module. bin has those of the latest.
func ownBin(install Install) string { return filepath.Join("modules", install.Module(), "bin") }

func (s *Store) writeView(view string, r record) error {
	files := map[string]string{"env.sh": envScript(s.Prefix, r.Installs)}
	for _, install := range slices.Backward(r.Installs) {
		for name, path := range install.Commands {
			files["bin/"+name] = Launcher(install.Environment, path)
			files[filepath.Join(ownBin(install), name)] = files["bin/"+name]
		}
		settings := shellSettings(s.Prefix, s.path(filepath.Join(currentLink, ownBin(install))), install)
		files[modulefile(install)] = tclModule(install, settings)
		files[modulefile(install)+".lua"] = luaModule(install, settings)
	}
	for name, target := range linksFor(r.Installs) {
		if inPrefix := s.relative(target); inPrefix != target {
			target = filepath.Join("../../..", inPrefix)
		}
		if err := os.Symlink(target, filepath.Join(view, name)); err != nil {
			return err
		}
	}
	r.Installs = slices.Clone(r.Installs)
	for n, install := range r.Installs {
		r.Installs[n] = install.mapPaths(s.relative)
	}
	text, err := json.MarshalIndent(r, "", "  ")
	files[recordName] = string(text) + "\n"
	for name, contents := range files {
		err = cmp.Or(err, WriteFile(filepath.Join(view, name), contents))
	}
	return err
}

// relative is how the record stores our own paths, so that a prefix may be mounted elsewhere.
func (s *Store) relative(path string) string {
	if rest, ours := strings.CutPrefix(path, s.path(toolsFolder)+"/"); ours {
		return filepath.Join(toolsFolder, rest)
	}
	return path
}

// latest keeps the first install of each tool.
func latest(installs []Install) (first []Install) {
	for _, install := range installs {
		if !slices.ContainsFunc(first, func(other Install) bool { return other.Tool == install.Tool }) {
			first = append(first, install)
		}
	}
	return first
}

// WriteFile makes the folder too, and lets a script be run. What it has written outlasts a crash.
func WriteFile(path, contents string) error {
	mode := os.FileMode(0o666)
	if strings.HasPrefix(contents, "#!") {
		mode = 0o777
	}
	if err := os.MkdirAll(filepath.Dir(path), 0o777); err != nil {
		return err
	}
	file, err := os.OpenFile(path, os.O_WRONLY|os.O_CREATE|os.O_TRUNC|os.O_SYNC, mode)
	if err != nil {
		return err
	}
	_, err = file.WriteString(contents)
	return cmp.Or(err, file.Close())
}
