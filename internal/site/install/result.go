package install

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"slices"
	"syscall"

	"github.com/rankprof/rankprof/internal/base/scalar"
	"github.com/rankprof/rankprof/internal/finding"
	"github.com/rankprof/rankprof/internal/site/pkgrepo"
	"github.com/rankprof/rankprof/internal/system/rocm"
	"github.com/rankprof/rankprof/internal/system/toolstore"
)

// Result is what install did or would do. Its JSON keys are a contract with users' scripts.
type Result struct {
	Format   int               `json:"format"`
	Site     *Site             `json:"site"` // nil for --list and --remove
	Tools    []*Choice         `json:"tools"`
	Findings []finding.Finding `json:"findings"`
}

// Status says what became of a tool.
type Status string

// The statuses. After a failure, all that was to be installed is still Planned.
const (
	Planned   Status = "planned"
	Installed Status = "installed"
	Unchanged Status = "unchanged"
	AtSite    Status = "site"
	Removed   Status = "removed"
)

// Choice is one tool's build, and why it was chosen.
type Choice struct {
	Tool     string       `json:"tool"`
	Product  string       `json:"product"`
	Version  *string      `json:"version"`
	ROCm     rocm.Version `json:"rocm"`
	Status   Status       `json:"status"`
	Reason   string       `json:"reason"`
	Prefix   *string      `json:"prefix"`
	Root     *string      `json:"root"`
	Module   *string      `json:"module"`
	Commands []string     `json:"commands"`
	Packages []*Package   `json:"packages"`
	// SiteHas names the dependencies that need not be fetched.
	SiteHas []string `json:"site_has"`
}

// Package is a file of a Choice.
type Package struct {
	pkgrepo.Package
	URL string `json:"url"`
	// VerifiedBy is nil if nothing vouches for the file, or if it was not looked at in this run.
	VerifiedBy *string `json:"verified_by"`
	file       string
}

func newPackage(p pkgrepo.Package, verifiedBy string) *Package {
	return &Package{Package: p, URL: p.String(), VerifiedBy: scalar.UnlessZero(verifiedBy)}
}

func newChoice(tool, product string, version rocm.Version) *Choice {
	return &Choice{
		Tool: tool, Product: product, ROCm: version, Status: Planned, Commands: []string{}, Packages: []*Package{},
		SiteHas: []string{},
	}
}

// show fills in what is on disk.
func (c *Choice) show(install toolstore.Install, status Status) *Choice {
	c.Status = status
	c.Product = install.Product
	c.Version = scalar.UnlessZero(install.Version)
	c.ROCm = install.ROCm
	c.Root = &install.Root
	c.Prefix = scalar.UnlessZero(install.Prefix)
	c.Commands = slices.Sorted(maps.Keys(install.Commands))
	if install.Prefix != "" {
		c.Module = new(install.Module())
	}
	if len(c.Packages) == 0 {
		for _, p := range install.Packages {
			c.Packages = append(c.Packages, newPackage(pkgrepo.FromStored(p), ""))
		}
	}
	return c
}

// The findings of install, besides those of pkgrepo and of doctor. docs/install.md says when each appears.
const (
	noBuild        finding.ID = "no-build"
	noROCm         finding.ID = "no-rocm"
	wrongBuild     finding.ID = "wrong-build"
	unsafeArchive  finding.ID = "unsafe-archive"
	diskFull       finding.ID = "disk-full"
	pythonPackages finding.ID = "python-packages"
	installFailed  finding.ID = "install-failed"
	unverified     finding.ID = "unverified"
	renamed        finding.ID = "renamed"
	otherROCm      finding.ID = "other-rocm"
	brokenTool     finding.ID = "broken-tool"
	installNote    finding.ID = "install-note"
)

var fail = finding.Fail

func (j *job) note(severity finding.Severity, id finding.ID, fix, format string, args ...any) {
	f := finding.Finding{ID: id, Severity: severity, Summary: fmt.Sprintf(format, args...), Fix: fix}
	if !slices.ContainsFunc(j.result.Findings, func(other finding.Finding) bool { return other.Summary == f.Summary }) {
		j.result.Findings = append(j.result.Findings, f)
	}
}

const makeRoom = "Free some space, or name a larger disk with --prefix. " +
	"Downloads go to XDG_CACHE_HOME (default ~/.cache), or with --no-cache to the prefix."

func isFull(err error) bool { return errors.Is(err, syscall.ENOSPC) || errors.Is(err, syscall.EDQUOT) }

// findingFor gives any error its cure.
func findingFor(err error) finding.Finding {
	if failure, is := errors.AsType[*finding.Failure](err); is {
		return failure.Finding
	}
	_, isOccupied := errors.AsType[toolstore.Occupied](err)
	failure := fail(installFailed, "%v", err)
	switch {
	case isFull(err):
		failure = fail(diskFull, "the disk is full: %v", err).Cure(makeRoom)
	case isOccupied:
		failure.Fix = "Move it away, or name another --prefix."
	case errors.Is(err, toolstore.ErrOvertaken):
		failure.Fix = "Run it again, on one node only."
	case errors.Is(err, context.Canceled):
		failure.Summary = "interrupted"
		failure.Fix = "Run it again; downloads go on from where they stopped."
	case errors.Is(err, fs.ErrPermission) || errors.Is(err, syscall.EROFS):
		failure.Fix = "Name a folder that you may write with --prefix; for downloads, set XDG_CACHE_HOME or add --no-cache."
	default:
		failure.Fix = "Put that right, or name a folder on another file system with --prefix."
	}
	return failure.Finding
}
