package install

import (
	"cmp"
	"context"
	"errors"
	"io"
	"path/filepath"
	"slices"
	"strings"

	"github.com/rankprof/rankprof/internal/base/lazy"
	"github.com/rankprof/rankprof/internal/finding"
	"github.com/rankprof/rankprof/internal/site/pkgrepo"
	"github.com/rankprof/rankprof/internal/site/pkgrepo/unpack"
	"github.com/rankprof/rankprof/internal/system/rocm"
)

var (
	versionedName = lazy.Regexp(`^([A-Za-z][A-Za-z-]*?)-v?(\d+\.\d+[.\d]*\d)`)
	installerROCm = lazy.Regexp(`-ROCm-(\d{1,2})(\d\d)\d\d\b`)
	tarballROCm   = lazy.Regexp(`(?:\b` + tarballStart + `.*|\brocm)-(\d+\.\d+\.\d+)`)
)

// inspectBrought reads the labels and checksums of the files of --from, once.
func (j *job) inspectBrought(ctx context.Context) error {
	for _, file := range j.From[len(j.brought):] {
		file, err := filepath.Abs(file)
		if err != nil {
			return err
		}
		p := newPackage(pkgrepo.Package{Place: pkgrepo.Place{Origin: filepath.Dir(file), Path: filepath.Base(file)}}, "")
		if p.file, err = j.client.Fetch(ctx, &p.Package); err != nil {
			return err
		}
		label, err := j.checkLabel(p)
		if err != nil {
			return err
		}
		p.Name = cmp.Or(label.Name, p.File())
		p.Version = label.Version
		if match := tarballROCm().FindStringSubmatch(p.Name); p.Version == "" && strings.HasPrefix(p.Name, tarballStart) &&
			match != nil {
			p.Name = "rocm"
			p.Version = match[1]
		} else if match := versionedName().FindStringSubmatch(p.Name); p.Version == "" && match != nil {
			p.Name = match[1]
			p.Version = match[2]
		}
		j.brought = append(j.brought, p)
	}
	return nil
}

func (j *job) chooseBrought(p *plan) {
	p.Reason = "it was brought with --from"
	p.Packages = slices.Clone(j.brought)
	if n := slices.IndexFunc(p.Packages, func(file *Package) bool {
		return pkgrepo.PlainName(file.Name) == p.Product
	}); n > 0 {
		p.Packages[0], p.Packages[n] = p.Packages[n], p.Packages[0]
	}
}

// checkLabel refuses a file that says that it is for another ROCm or machine.
func (j *job) checkLabel(p *Package) (unpack.Label, error) {
	label, err := unpack.Inspect(p.file)
	if err != nil {
		return label, j.unpackFailure(p, err)
	}
	if !slices.Contains([]string{"", "amd64", "x86_64", "all", "noarch"}, label.Architecture) {
		return label, fail(wrongBuild, "%s is for %s", p.URL, label.Architecture).Cure("Bring the one for x86-64.")
	}
	// A file's own label comes first, since its name can be changed.
	name := label.Name + " " + p.File()
	builtFor := pkgrepo.BuiltFor(label.Version)
	if match := tarballROCm().FindStringSubmatch(name); match != nil && label.Version == "" {
		builtFor = rocm.ParseVersion(match[1])
	}
	if label.Version == "" && strings.Contains(label.Name, "-PAPI") && !installerROCm().MatchString(label.Name) {
		return label, fail(wrongBuild, "%s was built without ROCm, and would see no GPU", p.URL).Cure(j.bringTheRightOne())
	} else if match := installerROCm().FindStringSubmatch(name); match != nil {
		// An installer serves all patch levels of its ROCm.
		builtFor = rocm.ParseVersion(match[1] + "." + match[2])
		if builtFor == j.target.Version.Release() {
			return label, nil
		}
	}
	return label, j.checkBuiltFor(p.URL, builtFor)
}

func (j *job) checkBuiltFor(what string, builtFor rocm.Version) error {
	if !builtFor.IsKnown() || j.target.accepts(builtFor) {
		return nil
	}
	return fail(wrongBuild, "%s was built for ROCm %s, and this is for ROCm %s", what, builtFor,
		j.target.Version).Cure(j.bringTheRightOne())
}

func (j *job) bringTheRightOne() string {
	return "On a machine with network, `rankprof install " + j.requests[0].tool + " --rocm " + j.target.Version.String() +
		" --os " + j.system.builds() + " --dry-run` lists the right files."
}

// unpackFailure tells a bad archive from a bad disk.
func (j *job) unpackFailure(p *Package, err error) error {
	if _, isUnsafe := errors.AsType[unpack.Unsafe](err); isUnsafe {
		return fail(unsafeArchive, "%s is refused: %v", p.URL,
			err).Cure("No profiler's archive is like that. Get it from another source.")
	}
	switch {
	case isFull(err):
		return fail(diskFull, "the disk is full: cannot unpack %s into %s: %v", p.File(), j.Prefix,
			cmp.Or(errors.Unwrap(err), err)).Cure(makeRoom)
	case errors.Is(err, context.Canceled):
		return err
	case errors.Is(err, io.EOF) || errors.Is(err, io.ErrUnexpectedEOF):
		err = errors.New("it ends too early")
	}
	j.client.Evict(p.file)
	return fail(finding.DamagedInput, "%s cannot be unpacked: %v", p.URL, err).Cure("Fetch or copy it again.")
}
