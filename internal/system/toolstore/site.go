package toolstore

import (
	"iter"
	"path/filepath"
	"slices"

	"github.com/rankprof/rankprof/internal/system/loader"
	"github.com/rankprof/rankprof/internal/system/rocm"
)

// ROCmsInView goes through the site's ROCms, the one that the environment selects first. Our own installs hold some of
// ROCm's libraries, and env.sh puts them on the search path, but they are no ROCm.
//
// What the user has set comes first, then what a module has put on a search path, then the usual places. Further
// folders that may be a ROCm rank below the library path.
func ROCmsInView(system *loader.System, getenv func(string) string, further ...string) iter.Seq[rocm.Install] {
	return func(yield func(rocm.Install) bool) {
		prefixes := []string{getenv("ROCM_PATH"), getenv("ROCM_HOME")}
		for _, folder := range filepath.SplitList(getenv("LD_LIBRARY_PATH")) {
			prefixes = append(prefixes, filepath.Dir(filepath.Clean(folder)))
		}
		prefixes = append(prefixes, further...)
		for _, command := range []string{"hipcc", "rocminfo"} {
			prefixes = append(prefixes, filepath.Dir(filepath.Dir(system.LookPath(command, getenv("PATH")))))
		}
		prefixes = slices.Concat(prefixes, []string{getenv("CONDA_PREFIX"), "/opt/rocm"},
			system.List("/opt/rocm", "core-*"), system.List("/opt", "rocm-*"), system.List("/user-environment/env", "*"))
		// A distribution's own comes last, even if its commands are on PATH.
		prefixes = slices.DeleteFunc(prefixes, func(prefix string) bool {
			return slices.Contains([]string{"", ".", "/", "/usr"}, prefix) || IsOurs(prefix)
		})
		seen := map[string]bool{}
		for _, prefix := range append(prefixes, "/usr") {
			root := system.Real(prefix)
			if seen[root] {
				continue
			}
			seen[root] = true
			if install, found := rocm.At(system, prefix); found && !yield(install) {
				return
			}
		}
	}
}

// SiteROCm is the first of ROCmsInView. Its Root is "" if there is none.
func SiteROCm(system *loader.System, getenv func(string) string) rocm.Install {
	for install := range ROCmsInView(system, getenv) {
		return install
	}
	return rocm.Install{}
}
