package rundir

import (
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"github.com/rankprof/rankprof/internal/base/lazy"
	"github.com/rankprof/rankprof/internal/trace"
)

var launchFolder = lazy.Regexp(`^(launch|restart|again|pass)-[0-9a-z-]+$`)

// IsLaunchFolder reports whether a subfolder's name is one that holds a further launch.
func IsLaunchFolder(name string) bool { return launchFolder().MatchString(name) }

// Restart returns the launch that a launch repeats, and the restart's number. The first attempt has 0.
func Restart(launch string) (first string, number int) {
	if digits, is := strings.CutPrefix(filepath.Base(launch), "restart-"); is {
		number, _ = strconv.Atoi(digits)
		return filepath.Dir(launch), number
	}
	return launch, 0
}

// IsOwnFile reports whether a name is one of those that a run folder's files have.
func IsOwnFile(name string) bool {
	return slices.Contains([]string{ManifestFile, OutcomeFile, SymbolsFile, UnwrappedFile}, name) ||
		logName().MatchString(strings.TrimSuffix(name, reserveEnding))
}

var logName = lazy.Regexp(`^rank-([0-9]{1,9})\.rpl$`)

// LogPath is where a rank of a launch is recorded.
func LogPath(launchDir string, rank int) string {
	return filepath.Join(launchDir, fmt.Sprintf("rank-%d.rpl", rank))
}

// RankOfLog returns the rank in the name of a log, or model.None for any other file.
func RankOfLog(path string) int {
	match := logName().FindStringSubmatch(filepath.Base(path))
	if match == nil {
		return trace.None
	}
	rank, _ := strconv.Atoi(match[1])
	return rank
}

const reserveEnding = ".reserve"

// Progress counts a launch's rank logs, and those among them whose recorder has closed them.
func Progress(launchDir string) (started, closed int) {
	entries, _ := os.ReadDir(launchDir)
	for _, entry := range entries {
		if RankOfLog(entry.Name()) == trace.None {
			continue
		}
		started++
		_, open := slices.BinarySearchFunc(entries, entry.Name()+reserveEnding, compareName)
		if !open {
			closed++
		}
	}
	return started, closed
}

func compareName(entry fs.DirEntry, name string) int { return strings.Compare(entry.Name(), name) }
