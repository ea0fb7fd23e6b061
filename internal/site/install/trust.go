package install

// A file is verified if its checksum is the one in a signed index, in --sha256 or in a lock file.
// HTTPS alone does not count: it tells who sent the file, and a release's files can be replaced.
//
// Archives are only unpacked, and the loader check only reads, so for most tools nothing of them runs
// here; an unverified one is installed with a warning. rocprof-compute is the exception: its archive
// tells pip what to fetch, and it is started as its proof. That needs verified files, or the user's word.
// So does a file that came over plain HTTP, since then not even its sender is known.

import (
	"path"
	"slices"
	"strings"

	"github.com/rankprof/rankprof/internal/finding"
	"github.com/rankprof/rankprof/internal/system/rocm"
	"github.com/rankprof/rankprof/internal/system/toolstore"
)

// needsTrust says why an unverified file cannot be installed by default. It is "" if it can.
func (j *job) needsTrust(p *plan, file *Package) string {
	switch {
	case j.AllowUnverified || file.VerifiedBy != nil:
		return ""
	case p.Tool == rocm.Compute:
		return "setting up " + p.Product + " would run it"
	case file.IsExposed():
		return "it comes over plain HTTP"
	}
	return ""
}

func (j *job) checkTrust(p *plan) error {
	var refusal *finding.Failure
	for _, file := range p.Packages {
		why := j.needsTrust(p, file)
		if why == "" {
			continue
		}
		if refusal == nil {
			refusal = fail(unverified, "%s is not verified, and %s", file.File(), why).Cure(vouch)
		}
		refusal.Evidence = append(refusal.Evidence, file.URL+" has the SHA-256 "+file.SHA256)
	}
	if refusal == nil {
		return nil
	}
	return refusal
}

const vouch = "Give a checksum from a source that you trust with --sha256, " +
	"or use a signed repository (--repo, --key). To install it all the same, add --allow-unverified."

// mayStart reports whether an earlier install may be run as its proof. The record does not say how its
// files were verified, but a package that lies within a repository came through the signed index.
func (j *job) mayStart(earlier toolstore.Install) bool {
	isUnverified := func(p toolstore.Package) bool {
		isIndexed := strings.Contains(p.Path, "/") && slices.Contains([]string{".deb", ".rpm"}, path.Ext(p.Path))
		return !isIndexed && !slices.Contains(j.SHA256, p.SHA256)
	}
	return j.AllowUnverified || j.lock != nil || !slices.ContainsFunc(earlier.Packages, isUnverified)
}

func (j *job) noteUnverified(pending []*plan) {
	for _, plan := range pending {
		for _, p := range plan.Packages {
			if p.VerifiedBy != nil || j.DryRun && len(j.SHA256) > 0 {
				continue
			}
			why := "its source publishes no checksum or signature"
			if len(j.From) > 0 {
				why = "no checksum or signature comes with --from"
			}
			fix := "Get its checksum from someone that you trust, and add it with --sha256."
			if obstacle := j.needsTrust(plan, p); obstacle != "" {
				fix = "It will be refused, since " + obstacle + ". " + vouch
			} else if p.SHA256 != "" {
				fix = "Compare its SHA-256, " + p.SHA256 + ", with a copy that you trust. " +
					"--sha256 or --lock holds later installs to it."
			}
			j.note(finding.Warning, unverified, fix, "%s is not verified: %s", p.File(), why)
		}
	}
}
