package rundir

import (
	"fmt"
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

// IsOwnFile reports whether a name is one of those that a run folder's files have.
func IsOwnFile(name string) bool {
	return slices.Contains([]string{ManifestFile, OutcomeFile, SymbolsFile, UnwrappedFile}, name) ||
		logName().MatchString(strings.TrimSuffix(strings.TrimSuffix(name, reserveEnding), editionEnding))
}

var logName = lazy.Regexp(`^rank-([0-9]{1,9})\.rpl$`)

// ranksPerFolder keeps every folder at a few thousand entries, since a rank has up to three.
const ranksPerFolder = 1000

var rankFolder = lazy.Regexp(`^ranks-[0-9]{1,6}000$`)

// IsRankFolder reports whether a subfolder's name is one that holds the files of some of its launch's ranks.
func IsRankFolder(name string) bool { return rankFolder().MatchString(name) }

// LogPath is where a rank of a launch is recorded. Format 1 had no subfolders, so readers list the logs instead.
func LogPath(launchDir string, rank int) string {
	if rank >= ranksPerFolder {
		launchDir = filepath.Join(launchDir, fmt.Sprintf("ranks-%d", rank-rank%ranksPerFolder))
	}
	return filepath.Join(launchDir, fmt.Sprintf("rank-%d%s", rank, logEnding))
}

// LaunchOf returns the folder of the launch to which a rank's file belongs.
func LaunchOf(path string) string {
	folder := filepath.Dir(path)
	if IsRankFolder(filepath.Base(folder)) {
		return filepath.Dir(folder)
	}
	return folder
}

// launchFiles lists the paths in a launch's folder and in its folders of ranks, as far as they can be read.
func launchFiles(launchDir string) (paths []string) {
	entries, _ := os.ReadDir(launchDir)
	for _, entry := range entries {
		path := filepath.Join(launchDir, entry.Name())
		if entry.IsDir() && IsRankFolder(entry.Name()) {
			paths = append(paths, launchFiles(path)...)
		} else {
			paths = append(paths, path)
		}
	}
	return paths
}

// RankOfLog returns the rank in the name of a log, or trace.None for any other file.
func RankOfLog(path string) int {
	match := logName().FindStringSubmatch(filepath.Base(path))
	if match == nil {
		return trace.None
	}
	rank, _ := strconv.Atoi(match[1])
	return rank
}

const (
	logEnding     = ".rpl"
	reserveEnding = ".reserve"
)

// Progress counts a launch's rank logs, and those among them whose recorder has closed them.
func Progress(launchDir string) (started, closed int) {
	paths := launchFiles(launchDir)
	slices.Sort(paths)
	for _, path := range paths {
		if RankOfLog(path) == trace.None {
			continue
		}
		started++
		if _, isOpen := slices.BinarySearch(paths, path+reserveEnding); !isOpen {
			closed++
		}
	}
	return started, closed
}
