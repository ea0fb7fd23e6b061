package install

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/rankprof/rankprof/internal/base/words"
	"github.com/rankprof/rankprof/internal/finding"
	"github.com/rankprof/rankprof/internal/site/pkgrepo"
	"github.com/rankprof/rankprof/internal/system/rocm"
)

const tarballStart = "therock-dist-linux-"

// AMD has moved its tarballs twice.
var tarballFolders = []pkgrepo.Place{
	{Origin: "https://repo.amd.com/rocm", Path: "tarball"},
	{Origin: "https://repo.amd.com/rocm", Path: "tarball-multi-arch"},
	{Origin: "https://stable.repo.amd.com/rocm", Path: "core/tarball"},
}

// familiesFor lists the names under which a GPU's tarball may go. Without a GPU, any Instinct's has the profilers.
func familiesFor(gpu string) []string {
	if gpu == "" {
		return []string{"multiarch", "gfx94X-dcgpu", "gfx950-dcgpu", "gfx90a", "gfx908"}
	}
	group := gpu[:len(gpu)-1] + "X"
	return []string{gpu, gpu + "-dcgpu", group + "-dcgpu", group + "-all", group + "-dgpu", "multiarch"}
}

func (j *job) chooseTarball(ctx context.Context, p *plan) error {
	named, _ := rocm.ParseTarget(j.GPU)
	gpu := named.Processor
	if gpus := rocm.GPUs(j.files); len(gpus) > 0 {
		gpu = cmp.Or(gpu, gpus[0].Processor)
	}
	folders := slices.Clone(tarballFolders)
	if j.target.Version.Major >= 10 {
		slices.Reverse(folders)
	}
	if j.mirror != "" {
		folders = append(folders, pkgrepo.Place{})
	}
	var candidates []pkgrepo.Package
	var families []string
	for _, family := range familiesFor(gpu) {
		for _, folder := range folders {
			folder.Origin = j.origin(folder.Origin)
			file := fmt.Sprintf("%s%s-%s.tar.gz", tarballStart, family, j.target.Version)
			candidates = append(candidates, pkgrepo.Package{
				Name: "rocm", Version: j.target.Version.String(), Place: folder.Join(file),
			})
			families = append(families, family)
		}
	}
	n, err := j.chooseFirst(ctx, p, candidates)
	if failure, is := errors.AsType[*finding.Failure](err); is && failure.ID == pkgrepo.NotFound {
		failure.Evidence = append(failure.Evidence, j.otherTarballs(ctx, folders)...)
	}
	p.Reason = fmt.Sprintf("from 7.9 on the profilers come in a tarball of all ROCm; this is %s's for %s",
		j.target.Version, families[n])
	if gpu == "" {
		p.Reason += ", as no GPU is in view (--gpu names one)"
	}
	j.target.anyPatch = false
	return err
}

func (j *job) otherTarballs(ctx context.Context, folders []pkgrepo.Place) (evidence []string) {
	for _, folder := range folders {
		folder.Origin = j.origin(folder.Origin)
		var names []string
		for _, file := range j.client.List(ctx, folder) {
			if name, found := strings.CutPrefix(file, tarballStart); found {
				names = append(names, strings.TrimSuffix(name, ".tar.gz"))
			}
		}
		if len(names) > 0 {
			evidence = append(evidence, fmt.Sprintf("%s has %s", folder, words.List(names, 20)))
		}
	}
	return evidence
}
