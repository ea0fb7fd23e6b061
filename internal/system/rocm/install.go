package rocm

import (
	"path/filepath"
	"regexp"
	"strings"

	"github.com/rankprof/rankprof/internal/base/lazy"
)

// Files is the view of a file system that finding a ROCm needs.
type Files interface {
	ReadFile(path string) []byte
	List(folder, pattern string) []string
	Real(path string) string
}

// Install is one ROCm on disk.
type Install struct {
	Root    string
	Version Version
	Source  string // what gave the version
}

func (i Install) String() string { return "ROCm " + i.Version.String() + " in " + i.Root }

var (
	headerVersion = lazy.Regexp(`(?s)ROCM_VERSION_MAJOR\s+(\d+).*?ROCM_VERSION_MINOR\s+(\d+).*?ROCM_VERSION_PATCH\s+(\d+)`)
	hipVersion    = lazy.Regexp(`(?s)HIP_VERSION_MAJOR=(\d+).*?HIP_VERSION_MINOR=(\d+).*?HIP_VERSION_PATCH=(\d+)`)
	spackPrefix   = lazy.Regexp(`^.+-(\d+\.\d+\.\d+)-[a-z0-9]{32}$`)
	namedPrefix   = lazy.Regexp(`^(?:rocm|core)-(\d+\.\d+(?:\.\d+)?)`)
	// AMD's builds end in major × 10000 + minor × 100 + patch.
	stampedName = lazy.Regexp(`\.so\.\d+\.\d+\.(\d{1,2})(\d\d)(\d\d)$`)
)

func matched(pattern *regexp.Regexp, text string) Version {
	if match := pattern.FindStringSubmatch(text); match != nil {
		return ParseVersion(strings.Join(match[1:], "."))
	}
	return Version{}
}

// versionSources are tried in order. Each is a path below the root, and how to read a version from it.
var versionSources = []struct {
	folder, pattern string
	read            func(files Files, path string) Version
}{
	{".info", "version", contentsVersion},
	{".info", "version-*", contentsVersion},
	{"include/rocm-core", "rocm_version.h", contentsMatching(headerVersion())},
	{"include", "rocm_version.h", contentsMatching(headerVersion())},
	{"conda-meta", "rocm-core-*.json", nameVersion},
	{"..", "rocm_sdk_core-*.dist-info", nameVersion},
	{".", "version.py", func(files Files, path string) Version { return ParseTorch(string(files.ReadFile(path))).ROCm }},
}

func contentsVersion(files Files, path string) Version {
	return ParseVersion(string(files.ReadFile(path)))
}

func nameVersion(_ Files, path string) Version { return ParseVersion(filepath.Base(path)) }

func contentsMatching(pattern *regexp.Regexp) func(Files, string) Version {
	return func(files Files, path string) Version { return matched(pattern, string(files.ReadFile(path))) }
}

func recordedIn(files Files, root string) Install {
	for _, source := range versionSources {
		if source.folder == ".." && !strings.HasPrefix(filepath.Base(root), "_rocm_sdk") {
			continue
		}
		for _, path := range files.List(filepath.Join(root, source.folder), source.pattern) {
			if version := source.read(files, path); version.IsKnown() {
				return Install{root, version, path}
			}
		}
	}
	for _, pattern := range []*regexp.Regexp{spackPrefix(), namedPrefix()} {
		if version := matched(pattern, filepath.Base(root)); version.IsKnown() {
			return Install{root, version, "the folder's name"}
		}
	}
	return Install{Root: root}
}

// LibraryFolders are where a prefix keeps its libraries.
func LibraryFolders(root string) []string {
	return []string{filepath.Join(root, "lib"), filepath.Join(root, "lib64"), filepath.Join(root, "lib/x86_64-linux-gnu")}
}

// At describes the ROCm in a prefix, or returns false if there is none.
func At(files Files, prefix string) (Install, bool) {
	root := files.Real(prefix)
	if root == "" {
		return Install{}, false
	}
	var library string
	for _, folder := range LibraryFolders(root) {
		for _, path := range files.List(folder, "lib*.so*") {
			if stem, _ := SplitName(path); IsLibrary(path) && (library == "" || stem == "libamdhip64") {
				library = path
			}
		}
	}
	install := recordedIn(files, root)
	// A view, such as Spack's, only links to the packages.
	if !install.Version.IsKnown() && library != "" {
		install = Of(files, library)
		install.Root = root
	}
	return install, library != "" || install.Version.IsKnown() && install.Source != "the folder's name"
}

// Of describes the ROCm that one of its libraries belongs to.
func Of(files Files, library string) Install {
	real := files.Real(library)
	root := filepath.Dir(real)
	for _, folder := range []string{"x86_64-linux-gnu", "lib", "lib64"} {
		if filepath.Base(root) == folder {
			root = filepath.Dir(root)
		}
	}
	if install := recordedIn(files, root); install.Version.IsKnown() {
		return install
	}
	// A distribution builds its own, and there HIP's version is the nearest thing to ROCm's.
	if version := HIPVersion(files, root); version.IsKnown() {
		return Install{root, version.Release(), "HIP's version"}
	}
	if version := matched(stampedName(), real); version.AtLeast(3, 0, 0) && version.Minor < 20 && version.Patch < 10 {
		return Install{root, version, real}
	}
	return Install{Root: root}
}

// HIPVersion returns the runtime's own version, such as 6.4.43482, which differs from ROCm's.
func HIPVersion(files Files, root string) Version {
	if version := matched(hipVersion(),
		string(files.ReadFile(filepath.Join(root, "share/hip/version")))); version.IsKnown() {
		return version
	}
	return ParseTorch(string(files.ReadFile(filepath.Join(root, "version.py")))).HIP
}
