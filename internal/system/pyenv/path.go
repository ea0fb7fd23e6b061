// Package pyenv works out what a Python would import, without running it.
package pyenv

import (
	"cmp"
	"path/filepath"
	"slices"
	"strings"

	"github.com/rankprof/rankprof/internal/base/lazy"
)

// Files is the view of a file system that this needs.
type Files interface {
	ReadFile(path string) []byte
	List(folder, pattern string) []string
	Real(path string) string
	IsDir(path string) bool
}

var (
	versionInName = lazy.Regexp(`python(3\.\d+)`)
	venvSetting   = lazy.Regexp(`(?m)^\s*([\w-]+)\s*=\s*(.*?)\s*$`)
	minorVersion  = lazy.Regexp(`^3\.\d+`)
)

// SearchPath returns the folders of sys.path that exist, as the site module would build it.
func SearchPath(files Files, python string, getenv func(string) string) []string {
	prefix := filepath.Dir(filepath.Dir(python))
	real := files.Real(python)
	base := filepath.Dir(filepath.Dir(real))
	version := "3*"
	if match := versionInName().FindStringSubmatch(filepath.Base(real)); match != nil {
		version = match[1]
	}
	venv := map[string]string{}
	for _, match := range venvSetting().FindAllStringSubmatch(
		strings.TrimPrefix(string(files.ReadFile(prefix+"/pyvenv.cfg")), "\uFEFF"), -1) {
		venv[match[1]] = match[2]
	}
	if venv["home"] != "" {
		base, version = filepath.Dir(venv["home"]), cmp.Or(minorVersion().FindString(cmp.Or(venv["version"],
			venv["version_info"])), version)
	}
	libs := func(prefix string) []string {
		return slices.Concat(files.List(prefix+"/lib", "python"+version), files.List(prefix+"/lib64", "python"+version))
	}
	path := filepath.SplitList(getenv("PYTHONPATH"))
	for _, lib := range libs(base) {
		path = append(path, lib, lib+"/lib-dynload")
	}
	var sites []string
	if len(venv) > 0 || len(libs(prefix)) > 0 && prefix != base {
		sites = libs(prefix)
		if len(sites) == 0 {
			sites = files.List(prefix+"/lib", "python3*")
		}
	}
	if len(venv) == 0 || strings.EqualFold(venv["include-system-site-packages"], "true") {
		if getenv("PYTHONNOUSERSITE") == "" {
			sites = append(sites, libs(cmp.Or(getenv("PYTHONUSERBASE"), getenv("HOME")+"/.local"))...)
		}
		sites = slices.Concat(sites, libs(base+"/local"), []string{base + "/lib/python3"}, libs(base))
	}
	for _, lib := range sites {
		for _, site := range []string{lib + "/site-packages", lib + "/dist-packages"} {
			path = append(append(path, site), addedByPathFiles(files, site)...)
		}
	}
	return slices.DeleteFunc(path, func(folder string) bool { return !files.IsDir(folder) })
}

// addedByPathFiles leaves in comments and import lines, since they name no folder that exists.
func addedByPathFiles(files Files, site string) (folders []string) {
	for _, file := range files.List(site, "*.pth") {
		for line := range strings.Lines(string(files.ReadFile(file))) {
			line = strings.TrimSpace(strings.TrimPrefix(line, "\uFEFF"))
			if filepath.IsAbs(line) {
				folders = append(folders, line)
			} else if line != "" {
				folders = append(folders, filepath.Join(site, line))
			}
		}
	}
	return folders
}
