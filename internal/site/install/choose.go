package install

import (
	"context"
	"fmt"
	"path/filepath"
	"runtime"
	"slices"

	"github.com/rankprof/rankprof/internal/base/scalar"
	"github.com/rankprof/rankprof/internal/finding"
	"github.com/rankprof/rankprof/internal/system/rocm"
	"github.com/rankprof/rankprof/internal/system/toolstore"
)

// From these releases on, the profilers are packages of ROCm, and then parts of TheRock's builds.
var firstPackaged, firstTheRock = release(6, 2), release(7, 9)

// choose decides where a tool comes from. It reads indexes, and fetches no package.
func (j *job) choose(ctx context.Context, r request) (*plan, error) {
	version := j.target.Version
	p := &plan{product: productFor(r.tool, version)}
	if p.product == nil {
		return nil, fail(noBuild, "rocprofv3 does not exist for ROCm %s; it begins with 6.2", version).Cure(
			"Use that ROCm's own rocprof, or `rankprof install systems`, or load a newer ROCm.")
	}
	p.Choice = newChoice(r.tool, p.product.Package, version)
	if r.name != r.tool && r.name != p.product.Package {
		j.note(finding.Info, renamed, fmt.Sprintf("Its command is %s.", filepath.Base(p.product.Files[0])),
			"for ROCm %s, %s is called %s; the name changed with ROCm 6.3", version.Short(), r.name, p.product.Package)
	}
	err := j.inspectBrought(ctx)
	if err == nil && j.lock != nil {
		err = j.chooseLocked(p)
	}
	if err != nil || !j.Force && (j.keepOurs(ctx, p) || j.useSites(ctx, p)) {
		return p, err
	}
	switch {
	case j.lock != nil:
	case len(j.From) > 0:
		j.chooseBrought(p)
	case runtime.GOARCH != "amd64":
		err = fail(noBuild, "AMD builds its profilers for x86-64 only").Cure("Build it from its source.")
	case version.Compare(firstTheRock) >= 0:
		err = j.chooseTarball(ctx, p)
	case version.Compare(firstPackaged) >= 0:
		err = j.choosePackages(ctx, p)
	case r.tool == rocm.Systems:
		err = j.chooseInstaller(ctx, p)
	default:
		err = j.chooseSource(ctx, p)
	}
	if err == nil {
		p.ROCm = j.target.Version
		p.Version = scalar.UnlessZero(p.Packages[0].Version)
		p.Prefix = &j.Prefix
	}
	return p, err
}

// keepOurs looks for an earlier install that is what is asked for, and still works.
func (j *job) keepOurs(ctx context.Context, p *plan) bool {
	for _, earlier := range j.installs {
		if earlier.Tool != p.Tool || len(earlier.Packages) == 0 || !j.isAsAsked(earlier, p) ||
			!j.target.accepts(earlier.ROCm) {
			continue
		}
		if err := j.proveEarlier(ctx, earlier); err != nil {
			j.note(finding.Info, brokenTool, "Nothing: it is installed anew.", "the %s installed earlier no longer works: %v",
				earlier.Product, err)
			return false
		}
		p.install = earlier
		p.Reason = "it is there, and passes the loader check"
		p.show(earlier, Unchanged)
		return true
	}
	return false
}

func (j *job) proveEarlier(ctx context.Context, earlier toolstore.Install) error {
	if j.mayStart(earlier) {
		return j.prove(ctx, earlier).err
	}
	return j.checkLoading(earlier).err
}

func (j *job) isAsAsked(earlier toolstore.Install, p *plan) bool {
	if made, _ := parseOS(earlier.OS); !made.sharesBuildsWith(j.system) {
		return false
	}
	if earlier.Python != nil && (j.Python != "" && earlier.Python.Version != j.python.version ||
		p.pins != nil && !slices.Equal(p.pins.Requirements, earlier.Python.Requirements)) {
		return false
	}
	wanted := j.brought
	if j.lock != nil {
		wanted = p.Packages
	}
	return len(wanted) == 0 || sameFiles(earlier.Packages, wanted)
}

func sameFiles(stored []toolstore.Package, wanted []*Package) bool {
	return len(stored) == len(wanted) && !slices.ContainsFunc(wanted, func(w *Package) bool {
		return !slices.ContainsFunc(stored, func(s toolstore.Package) bool { return s.SHA256 == w.SHA256 })
	})
}

// useSites looks for a working tool in the site's ROCm, and then on PATH. Who names files or a lock wants those.
func (j *job) useSites(ctx context.Context, p *plan) bool {
	if len(j.From) > 0 || j.Lock != "" {
		return false
	}
	roots := []string{j.target.Root}
	for _, folder := range filepath.SplitList(j.Getenv("PATH")) {
		if filepath.Base(folder) == "bin" {
			roots = append(roots, j.files.Real(filepath.Dir(filepath.Clean(folder))))
		}
	}
	for n, root := range roots {
		commands := commandsIn(p.product, root)
		if root == "" || len(commands) == 0 || slices.Contains(roots[:n], root) ||
			toolstore.IsOurs(j.files.Real(commands[0])) {
			continue
		}
		// On PATH there may be only a link to it.
		if home := filepath.Dir(filepath.Dir(j.files.Real(commands[0]))); root != j.target.Root &&
			len(commandsIn(p.product, home)) > 0 {
			root = home
		}
		theirs := j.describe(p.product, root)
		proof := j.prove(ctx, theirs)
		if proof.err != nil {
			j.note(finding.Info, brokenTool, "Put the new one before it on PATH, as env.sh does.", "%s does not work: %v",
				commands[0], proof.err)
			continue
		}
		// Elsewhere than in the ROCm itself, it could be for another, or a build without GPU support.
		if owner, _ := rocm.At(j.files, root); root == j.target.Root || owner.Version == j.target.Version ||
			!owner.Version.IsKnown() && (proof.loadsROCm || p.Tool == rocm.Compute) {
			p.install = theirs
			p.Reason = "the site already has a working one, " + commands[0]
			p.show(theirs, AtSite)
			return true
		}
	}
	return false
}
