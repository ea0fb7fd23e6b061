package toolstore

import (
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
)

// Format is the newest format of installs.json. Keys may be added without raising it.
const Format = 1

// PathVariable lists further prefixes, such as a colleague's. env.sh and the modulefiles add theirs to it.
const PathVariable = "RANKPROF_PREFIX_PATH"

const (
	storeFolder    = ".rankprof"
	currentLink    = storeFolder + "/current"
	recordName     = "installs.json"
	registryFolder = "prefixes"
)

type record struct {
	Format   int       `json:"format"`
	Installs []Install `json:"installs"`
}

// DefaultPrefix is rankprof's place in the user's data folder, or "" for a user without a home.
func DefaultPrefix(getenv func(string) string) string {
	if data := getenv("XDG_DATA_HOME"); filepath.IsAbs(data) {
		return filepath.Join(data, "rankprof")
	}
	if home := getenv("HOME"); filepath.IsAbs(home) {
		return filepath.Join(home, ".local/share/rankprof")
	}
	return ""
}

// Prefixes lists where installs may be: those in PathVariable, the default, and each --prefix used earlier.
func Prefixes(getenv func(string) string) []string {
	candidates := filepath.SplitList(getenv(PathVariable))
	if home := DefaultPrefix(getenv); home != "" {
		candidates = append(candidates, home)
		entries, _ := os.ReadDir(filepath.Join(home, registryFolder))
		for _, entry := range entries {
			if prefix, err := os.ReadFile(filepath.Join(home, registryFolder, entry.Name())); err == nil {
				candidates = append(candidates, string(prefix))
			}
		}
	}
	var prefixes []string
	for _, prefix := range candidates {
		if filepath.IsAbs(prefix) && !slices.Contains(prefixes, filepath.Clean(prefix)) {
			prefixes = append(prefixes, filepath.Clean(prefix))
		}
	}
	return prefixes
}

// Find lists a tool's installs in all prefixes, or every tool's for "". In a prefix the latest comes first.
// The error tells of prefixes that cannot be read; the installs of the others are still returned.
func Find(tool string, getenv func(string) string) ([]Install, error) {
	var found []Install
	var problems error
	for _, prefix := range Prefixes(getenv) {
		installs, err := Read(prefix)
		problems = errors.Join(problems, err)
		for _, install := range installs {
			if tool == "" || install.Tool == tool {
				found = append(found, install)
			}
		}
	}
	return found, problems
}

// Read lists the installs of one prefix, the latest first. A prefix that does not exist has none.
func Read(prefix string) ([]Install, error) {
	path := filepath.Join(prefix, currentLink, recordName)
	text, err := os.ReadFile(path)
	if errors.Is(err, fs.ErrNotExist) {
		return nil, nil
	} else if err != nil {
		return nil, err
	}
	var stored record
	err = json.Unmarshal(text, &stored)
	if stored.Format > Format {
		return nil, fmt.Errorf("%s has format %d, and this rankprof reads up to %d; use a newer rankprof", path, stored.Format, Format)
	}
	if err != nil || stored.Format < 1 {
		return nil, fmt.Errorf("%s is damaged; delete %s and install again", path, filepath.Join(prefix, storeFolder))
	}
	for n, install := range stored.Installs {
		install.Prefix = prefix
		stored.Installs[n] = install.mapPaths(func(path string) string {
			if filepath.IsAbs(path) {
				return path
			}
			return filepath.Join(prefix, path)
		})
	}
	return stored.Installs, nil
}
