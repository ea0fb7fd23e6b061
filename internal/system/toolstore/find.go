package toolstore

import (
	"bytes"
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"syscall"

	"github.com/rankprof/rankprof/internal/base/regular"
	"github.com/rankprof/rankprof/internal/finding"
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
	// Retired names the folders of replaced installs. They stay until the next change, since a job may be using them.
	Retired []string `json:"retired,omitempty"`
	// Made lists the folders in the prefix, such as bin, that were not there before us.
	Made []string `json:"made,omitempty"`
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
			if prefix, err := readFile(filepath.Join(home, registryFolder, entry.Name())); err == nil {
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
	stored, err := readRecord(prefix)
	return stored.Installs, err
}

// readFile reads one of our own files. A record has a few KiB for each tool.
func readFile(path string) ([]byte, error) { return regular.ReadFile(path, 16<<20) }

func readRecord(prefix string) (stored record, err error) {
	path := filepath.Join(prefix, currentLink, recordName)
	text, err := readFile(path)
	if _, missing := os.Lstat(filepath.Dir(path)); errors.Is(err, fs.ErrNotExist) && missing == nil {
		text, err = readFile(path) // an install may just have switched the link
		if errors.Is(err, fs.ErrNotExist) {
			err = nil
		}
	}
	if errors.Is(err, fs.ErrNotExist) {
		return stored, nil
	}
	startAnew := "Delete " + filepath.Join(prefix, storeFolder) + ", and install again."
	if errors.Is(err, regular.ErrSpecial) || errors.Is(err, regular.ErrTooLarge) || errors.Is(err, syscall.ELOOP) {
		return stored, finding.Fail(finding.DamagedInput, "%s cannot be read: %v",
			path, regular.Cause(err)).Cure(startAnew)
	} else if err != nil {
		return stored, err
	}
	err = json.Unmarshal(bytes.TrimPrefix(text, []byte("\uFEFF")), &stored)
	if stored.Format > Format {
		return record{}, finding.Fail(finding.DamagedInput, "%s has format %d, and this rankprof reads up to %d", path,
			stored.Format, Format).Cure("Use a newer rankprof.")
	}
	if err != nil || stored.Format < 1 {
		return record{}, finding.Fail(finding.DamagedInput, "%s is damaged", path).Cure(startAnew)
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
	return stored, nil
}

func registryEntry(prefix string, getenv func(string) string) string {
	home := DefaultPrefix(getenv)
	if home == "" || home == prefix {
		return ""
	}
	sum := sha256.Sum256([]byte(prefix))
	return filepath.Join(home, registryFolder, hex.EncodeToString(sum[:8]))
}

// Remember lets Prefixes list a prefix from now on.
func Remember(prefix string, getenv func(string) string) error {
	entry := registryEntry(prefix, getenv)
	if known, _ := readFile(entry); entry == "" || string(known) == prefix {
		return nil
	}
	if err := os.MkdirAll(filepath.Dir(entry), 0o777); err != nil {
		return err
	}
	_ = os.Remove(entry) // writing to a FIFO would wait
	return os.WriteFile(entry, []byte(prefix), 0o666)
}

// Forget undoes Remember.
func Forget(prefix string, getenv func(string) string) {
	if entry := registryEntry(prefix, getenv); entry != "" {
		_ = os.Remove(entry)
		_ = os.Remove(filepath.Dir(entry))
	}
}
