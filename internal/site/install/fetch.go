package install

import (
	"context"
	"slices"
	"strings"

	"github.com/rankprof/rankprof/internal/site/pkgrepo"
)

func (j *job) fetch(ctx context.Context, packages []*Package) (err error) {
	for _, p := range packages {
		if j.client.Cache == "" {
			if j.client.Cache, err = j.store.NewFolder("downloads"); err != nil {
				return err
			}
		}
		if p.file == "" {
			if p.file, err = j.client.Fetch(ctx, &p.Package); err != nil {
				return err
			}
		}
	}
	return nil
}

// fetchAll fetches and verifies the pending plans' files, before any is unpacked.
func (j *job) fetchAll(ctx context.Context, plans, pending []*plan) error {
	for _, p := range pending {
		if err := j.fetch(ctx, p.Packages); err != nil {
			return err
		}
	}
	var all []*Package
	for _, p := range plans {
		all = append(all, p.Packages...)
	}
	for _, p := range all {
		if p.VerifiedBy == nil && slices.Contains(j.SHA256, p.SHA256) {
			p.VerifiedBy = new("--sha256")
		}
	}
	for _, sum := range j.SHA256 {
		if len(all) > 0 && !slices.ContainsFunc(all, func(p *Package) bool { return p.SHA256 == sum }) {
			return j.wrongChecksum(sum, all)
		}
	}
	j.noteUnverified(pending)
	return nil
}

func (j *job) wrongChecksum(sum string, packages []*Package) error {
	suspects := slices.DeleteFunc(slices.Clone(packages), func(p *Package) bool { return p.VerifiedBy != nil })
	for _, p := range suspects {
		j.client.Evict(p.file)
	}
	if len(suspects) == 0 {
		suspects = packages
	}
	var names []string
	evidence := []string{"expected SHA-256 " + sum}
	for _, p := range suspects {
		if !slices.Contains(names, p.File()) {
			names = append(names, p.File())
			evidence = append(evidence, p.URL+" has "+p.SHA256)
		}
	}
	return fail(pkgrepo.BadChecksum, "the checksum of --sha256 is not that of %s", strings.Join(names, " or ")).Cure(
		"Fetch or copy the file again, and check that the checksum is this file's.", evidence...)
}
