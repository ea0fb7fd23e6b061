package install

import (
	"cmp"
	"path/filepath"
	"slices"
	"strings"

	"github.com/rankprof/rankprof/internal/site/pkgrepo"
	"github.com/rankprof/rankprof/internal/system/rocm"
)

// libraryPackages pairs a library with its package, where the names differ. An apt index does not tell.
var libraryPackages = [][2]string{
	{"libhsa-runtime64", "hsa-rocr"}, {"libamd_comgr", "comgr"}, {"libhsa-amd-aqlprofile64", "hsa-amd-aqlprofile"},
	{"libamd_smi", "amd-smi-lib"}, {"librocm_smi64", "rocm-smi-lib"}, {"libamdhip64", "hip-runtime-amd"},
	{"librocprofiler64", "rocprofiler"}, {"librocprofiler64v2", "rocprofiler"}, {"libroctracer64", "roctracer"},
	{"libroctx64", "roctracer"},
}

func packageOf(soname string) string {
	stem, _ := rocm.SplitName(soname)
	if n := slices.IndexFunc(libraryPackages, func(pair [2]string) bool { return pair[0] == stem }); n >= 0 {
		return libraryPackages[n][1]
	}
	return strings.TrimPrefix(stem, "lib")
}

func isSoname(name string) bool { return strings.Contains(name, ".so") }

// provider finds the best package for a name. One that was made for another ROCm does not count.
func (j *job) provider(name string) (pkgrepo.Entry, bool) {
	for _, entry := range j.index.Providers(name) {
		if builtFor := pkgrepo.BuiltFor(entry.Version); !builtFor.IsKnown() || builtFor == j.target.Version {
			return entry, true
		}
	}
	return pkgrepo.Entry{}, false
}

func (p *plan) has(name string) bool {
	return slices.ContainsFunc(p.Packages, func(chosen *Package) bool {
		return pkgrepo.PlainName(chosen.Name) == pkgrepo.PlainName(name)
	})
}

// addWithDependencies leaves out what the site has, and what only the system's own repositories have.
// If one of those is missing after all, the loader check names it.
func (j *job) addWithDependencies(p *plan, entry pkgrepo.Entry) error {
	if err := j.index.Check(entry); err != nil {
		return err
	}
	needs := slices.Clone(entry.Needs)
	if len(p.Packages) == 0 {
		for _, name := range p.product.Undeclared {
			needs = append(needs, []string{name})
		}
		// From 7.0 on, rocprof-compute drives rocprofv3.
		if p.Tool == rocm.Compute && j.target.Version.AtLeast(7, 0, 0) {
			needs = append(needs, []string{"rocprofiler-sdk"})
		}
	}
	p.Packages = append(p.Packages, newPackage(entry.Package, "the index, signed by "+j.index.Signer))
	for _, alternatives := range needs {
		if lacking, found := j.lacking(p, entry, alternatives); found {
			if err := j.addWithDependencies(p, lacking); err != nil {
				return err
			}
		}
	}
	return nil
}

// lacking returns the package to fetch for a dependency, unless one of its alternatives is there.
func (j *job) lacking(p *plan, asker pkgrepo.Entry, alternatives []string) (first pkgrepo.Entry, found bool) {
	for _, name := range alternatives {
		entry, listed := j.provider(name)
		switch {
		// Some packages bring private copies of the system's libraries, and provide them.
		case slices.Contains(asker.Provides, name) || isSoname(name) && !rocm.IsLibrary(name) && j.systemHas(name):
			return first, false
		case !listed:
		case p.has(entry.Name):
			return first, false
		case j.siteHas(entry):
			if plain := pkgrepo.PlainName(entry.Name); !slices.Contains(p.SiteHas, plain) {
				p.SiteHas = append(p.SiteHas, plain)
			}
			return first, false
		case !found:
			first = entry
			found = true
		}
	}
	return first, found
}

func (j *job) systemHas(soname string) bool {
	return slices.ContainsFunc(j.files.CachedPaths(), func(path string) bool { return filepath.Base(path) == soname })
}

// siteHas goes by the files in the site's ROCm, since no package manager knows of one that a module or Spack provides.
func (j *job) siteHas(entry pkgrepo.Entry) bool {
	if j.target.Root == "" {
		return false
	}
	name := pkgrepo.PlainName(entry.Name)
	hasOwnLibrary := false
	for _, folder := range rocm.LibraryFolders(j.target.Root) {
		for _, path := range below(folder, "lib*.so*") {
			if packageOf(path) == name || slices.Contains(entry.Provides, filepath.Base(path)) && rocm.IsLibrary(path) {
				hasOwnLibrary = true
			}
		}
	}
	marks := []string{"bin/" + name, "share/doc/" + name}
	if name == "rocm-core" {
		marks = append(marks, ".info/version")
	}
	return hasOwnLibrary || len(below(j.target.Root, marks...)) > 0
}

// addProvidersOf adds the packages of libraries that the loader misses, and reports whether there were any.
func (j *job) addProvidersOf(p *plan, sonames []string) (added bool, err error) {
	for _, soname := range sonames {
		for _, name := range []string{packageOf(soname), soname} {
			if entry, listed := j.provider(name); listed {
				if !p.has(entry.Name) {
					p.SiteHas = slices.DeleteFunc(p.SiteHas, func(had string) bool { return had == pkgrepo.PlainName(entry.Name) })
					added = true
					err = cmp.Or(err, j.addWithDependencies(p, entry))
				}
				break
			}
		}
	}
	return added, err
}
