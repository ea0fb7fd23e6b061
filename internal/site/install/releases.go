package install

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/rankprof/rankprof/internal/base/words"
	"github.com/rankprof/rankprof/internal/finding"
	"github.com/rankprof/rankprof/internal/site/pkgrepo"
	"github.com/rankprof/rankprof/internal/system/rocm"
)

const gitHub = "https://github.com/ROCm"

// An installerBuild is a row of the build matrix in Omnitrace's release workflow.
type installerBuild struct {
	tags         string // the newest first
	family       string
	major, minor int
	first, last  int // ROCm's major × 100 + minor
}

const (
	tagsFor61 = "v1.12.0 v1.11.4 v1.11.3"
	tagsFor60 = tagsFor61 + " v1.11.2"
	tagsFor53 = "v1.7.4 v1.7.3"
)

var installerBuilds = []installerBuild{
	{tagsFor60, "ubuntu", 20, 4, 504, 601}, {tagsFor60, "ubuntu", 22, 4, 504, 601},
	{tagsFor60, "opensuse", 15, 3, 502, 505}, {tagsFor60, "opensuse", 15, 4, 502, 601},
	{tagsFor60, "opensuse", 15, 5, 600, 601},
	{"v1.12.0", "opensuse", 15, 5, 506, 507},
	{tagsFor60, "rhel", 8, 7, 503, 507}, {tagsFor60, "rhel", 8, 8, 506, 601}, {tagsFor60, "rhel", 8, 9, 600, 601},
	{tagsFor60, "rhel", 9, 1, 504, 507}, {tagsFor60, "rhel", 9, 2, 600, 601}, {tagsFor60, "rhel", 9, 3, 600, 601},
	{tagsFor53, "ubuntu", 18, 4, 500, 502}, {tagsFor53, "ubuntu", 20, 4, 500, 503}, {tagsFor53, "ubuntu", 22, 4, 503, 503},
	{tagsFor53, "opensuse", 15, 3, 500, 503}, {tagsFor53, "opensuse", 15, 4, 500, 503},
}

func (b installerBuild) system() system {
	return system{family: b.family, major: b.major, minor: b.minor}
}

func (b installerBuild) suits(version rocm.Version) bool {
	number := version.Major*100 + version.Minor
	return b.first <= number && number <= b.last
}

// distance prefers the nearest build that is no newer than the system, since glibc serves older programs only.
func (b installerBuild) distance(s system) int {
	if b.minor > s.minor {
		return 100 + b.minor
	}
	return s.minor - b.minor
}

// assetPlaces lists where a release's file may be. A mirror has GitHub's layout, or just the file.
func (j *job) assetPlaces(name, tag, file string) []pkgrepo.Package {
	p := pkgrepo.Package{Name: name, Version: strings.TrimPrefix(tag, "v")}
	p.Place = pkgrepo.Place{Origin: j.origin(gitHub), Path: name}.Join("releases/download", tag, file)
	if j.mirror == "" {
		return []pkgrepo.Package{p}
	}
	flat := p
	flat.Path = file
	return []pkgrepo.Package{p, flat}
}

// chooseFirst takes the first of the files that exists, and returns its place in the list.
func (j *job) chooseFirst(ctx context.Context, p *plan, candidates []pkgrepo.Package) (n int, err error) {
	var absent []string
	for n, candidate := range candidates {
		if candidate.Size, err = j.client.Size(ctx, candidate.Place); !finding.Is(err, pkgrepo.NotFound) {
			p.Packages = []*Package{newPackage(candidate, "")}
			return n, err
		}
		absent = append(absent, err.Error())
	}
	const shown = 2
	if len(absent) > shown {
		absent = append(absent[:shown], "nor is it in "+words.Count(len(absent)-shown, "other place"))
	}
	return 0, fail(pkgrepo.NotFound, "%s has no %s for ROCm %s", candidates[0].Origin, p.Product, j.target.Version).Cure(
		"Get "+candidates[0].File()+" elsewhere and name it with --from, or name a mirror that has it with --repo.",
		absent...)
}

func (j *job) chooseInstaller(ctx context.Context, p *plan) error {
	version := j.target.Version
	builds := slices.DeleteFunc(slices.Clone(installerBuilds), func(b installerBuild) bool {
		return !b.suits(version) || !b.system().sharesBuildsWith(j.system)
	})
	if len(builds) == 0 {
		return j.noInstaller()
	}
	slices.SortStableFunc(builds, func(a, b installerBuild) int {
		return cmp.Compare(a.distance(j.system), b.distance(j.system))
	})
	var candidates []pkgrepo.Package
	var systems []string
	for _, b := range builds {
		for tag := range strings.FieldsSeq(b.tags) {
			// A tag says nothing of the ROCm that a file was built for; only this number does.
			file := fmt.Sprintf("omnitrace-%s-%s-ROCm-%d%02d00-PAPI-OMPT-Python3.sh", tag[1:],
				strings.Replace(b.system().builds(), ":", "-", 1), version.Major, version.Minor)
			for _, candidate := range j.assetPlaces("omnitrace", tag, file) {
				candidates = append(candidates, candidate)
				systems = append(systems, b.system().builds())
			}
		}
	}
	n, err := j.chooseFirst(ctx, p, candidates)
	p.Reason = fmt.Sprintf("before ROCm 6.2 there is no package; this is Omnitrace's build for ROCm %s and %s",
		version.Short(), systems[n])
	if systems[n] != j.system.String() {
		p.Reason += ", the nearest to " + j.system.String()
	}
	return err
}

func (j *job) noInstaller() error {
	var versions []rocm.Version
	var systems []string
	for _, b := range installerBuilds {
		if b.suits(j.target.Version) && !slices.Contains(systems, b.system().builds()) {
			systems = append(systems, b.system().builds())
		}
		for _, number := range []int{500, 501, 502, 503, 504, 505, 506, 507, 600, 601} {
			if version := release(number/100, number%100); b.suits(version) && b.system().sharesBuildsWith(j.system) {
				versions = append(versions, version)
			}
		}
	}
	failure := fail(noBuild, "Omnitrace has no build for ROCm %s and %s", j.target.Version, j.system)
	return j.whatExists(failure, versions, systems).Cure(loadAnother,
		"from ROCm 6.2 on it is a package, for "+strings.Join(packagedSystems, ", "))
}

// sourceReleases gives the ROCms that each series of Omniperf and its successor supports, the newest series first.
var sourceReleases = []struct {
	series       string
	from, before rocm.Version
	tags         []string // those to fetch; later ones come as packages
}{
	{"3.2.", release(7, 0), release(7, 1), nil}, {"3.1.", release(6, 4), release(7, 0), nil},
	{"3.0.", release(6, 3), release(6, 4), nil},
	{"2.", rocm.Version{Major: 5, Minor: 7, Patch: 1}, release(6, 3), []string{"v2.1.0", "v2.0.1", "v2.0.0"}},
	{"1.", release(5, 2), release(6, 0), []string{"v1.0.10"}},
}

func isWithin(version, from, before rocm.Version) bool {
	return version.Compare(from) >= 0 && version.Compare(before) < 0
}

func (j *job) chooseSource(ctx context.Context, p *plan) error {
	var candidates []pkgrepo.Package
	for _, r := range sourceReleases {
		for _, tag := range r.tags {
			if isWithin(j.target.Version, r.from, r.before) {
				// Some releases' files have the v of their tag, and some do not.
				candidates = slices.Concat(candidates,
					j.assetPlaces("omniperf", tag, "omniperf-"+tag+".tar.gz"),
					j.assetPlaces("omniperf", tag, "omniperf-"+tag[1:]+".tar.gz"))
			}
		}
	}
	if len(candidates) == 0 {
		return fail(noBuild, "Omniperf has no release for ROCm %s; it begins with 5.2",
			j.target.Version).Cure("Load a newer ROCm.")
	}
	p.Reason = "before ROCm 6.2 there is no package; this is the newest source release that supports ROCm " +
		j.target.Version.String()
	_, err := j.chooseFirst(ctx, p, candidates)
	return err
}
