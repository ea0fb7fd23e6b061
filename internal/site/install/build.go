package install

import (
	"context"
	"errors"
	"fmt"
	"path/filepath"
	"slices"
	"strings"

	"github.com/rankprof/rankprof/internal/base/words"
	"github.com/rankprof/rankprof/internal/site/pkgrepo/unpack"
	"github.com/rankprof/rankprof/internal/system/rocm"
	"github.com/rankprof/rankprof/internal/system/toolstore"
)

// build makes a plan's install in folders that nothing refers to yet, and proves it.
func (j *job) build(ctx context.Context, p *plan) error {
	root, err := j.rootFor(ctx, p)
	if err != nil {
		return err
	}
	found := productIn(root, p.Tool)
	if found == nil {
		return fail(wrongBuild, "%s holds no %s", p.Packages[0].URL,
			filepath.Base(p.product.Files[0])).Cure(j.bringTheRightOne())
	}
	if err := j.checkRelease(p, found, root); err != nil {
		return err
	}
	p.product = found
	if err := j.completeLibraries(ctx, p, root); err != nil {
		return err
	}
	p.install.Version = p.Packages[0].Version
	p.install.Folders = []string{root}
	for _, file := range p.Packages {
		p.install.Packages = append(p.install.Packages, file.Stored())
	}
	if err := j.store.CheckRoom([]toolstore.Install{p.install}); err != nil {
		return err
	}
	if err := j.checkTrust(p); err != nil {
		return err
	}
	if p.Tool == rocm.Compute {
		if err := j.addVirtualEnvironment(ctx, p); err != nil {
			return err
		}
	}
	proof := j.prove(ctx, p.install)
	j.result.Findings = append(j.result.Findings, proof.warnings...)
	j.checkBindings(p.install)
	j.checkCollector(p.install)
	j.installs = append(j.installs, p.install)
	return proof.err
}

// rootFor unpacks a plan's files, unless another tool came from the same: a tarball has all three, and many gigabytes.
func (j *job) rootFor(ctx context.Context, p *plan) (string, error) {
	for _, other := range j.installs {
		isWhole := func() bool {
			return productIn(other.Root, p.Tool) != nil && j.checkLoading(j.describe(p.product, other.Root)).err == nil
		}
		isNew := other.Prefix == ""
		if other.Tool != p.Tool && other.ROCm == j.target.Version && sameFiles(other.Packages, p.Packages) &&
			(isNew || !j.Force && isWhole()) {
			return other.Root, nil
		}
	}
	root, err := j.store.NewFolder(fmt.Sprint(p.Tool, "-", j.target.Version))
	if err != nil {
		return "", err
	}
	return root, j.unpack(ctx, root, p.Packages)
}

func (j *job) unpack(ctx context.Context, root string, packages []*Package) error {
	var files, names []string
	for _, p := range packages {
		if _, err := j.checkLabel(p); err != nil {
			return err
		}
		files = append(files, p.file)
		names = append(names, p.Name)
	}
	j.Progress.Say("unpacking %s", words.List(names, 4))
	tops, err := unpack.Into(ctx, root, files)
	if failed, is := errors.AsType[*unpack.Error](err); is {
		return j.unpackFailure(packages[slices.Index(files, failed.File)], failed.Err)
	}
	for n, folders := range tops {
		for _, folder := range folders {
			if version, found := strings.CutPrefix(folder, "opt/rocm-"); found && err == nil {
				err = j.checkBuiltFor(packages[n].URL, rocm.ParseVersion(version))
			}
		}
	}
	return err
}

// checkRelease reads what the unpacked files say of their ROCm, since a file's name can be changed.
func (j *job) checkRelease(p *plan, found *rocm.Profiler, root string) error {
	what := p.Packages[0].URL
	version := j.target.Version
	if err := j.checkBuiltFor(what, rocm.ParseVersion(string(j.files.ReadFile(root+"/.info/version")))); err != nil {
		return err
	}
	series := strings.TrimSpace(string(j.files.ReadFile(root + "/VERSION")))
	for _, r := range sourceReleases {
		if p.Tool == rocm.Compute && strings.HasPrefix(series, r.series) && !isWithin(version, r.from, r.before) {
			return fail(wrongBuild, "%s is %s %s, which does not support ROCm %s", what, found.Package, series,
				version).Cure(j.bringTheRightOne())
		}
	}
	if found.Since.Compare(p.product.Since) < 0 {
		return fail(wrongBuild, "%s is %s, and ROCm %s needs its successor, %s", what, found.Package, version,
			p.product.Package).Cure(j.bringTheRightOne())
	}
	return nil
}

// completeLibraries fetches what the loader misses: AMD's packages do not declare all that they link.
func (j *job) completeLibraries(ctx context.Context, p *plan, root string) error {
	for {
		if err := errors.Join(j.borrowRoctx(root), j.borrowEnumerator(root)); err != nil {
			return err
		}
		p.install = j.describe(p.product, root)
		proof := j.checkLoading(p.install)
		had := len(p.Packages)
		if p.index == nil {
			return proof.err
		}
		if added, err := j.addProvidersOf(p, proof.missing); err != nil {
			return err
		} else if !added {
			return proof.err
		}
		if err := j.fetch(ctx, p.Packages[had:]); err != nil {
			return err
		}
		if err := j.unpack(ctx, root, p.Packages[had:]); err != nil {
			return err
		}
	}
}

// describe lists the commands in a root, and the environment that they need. AMD's files expect to lie in their ROCm,
// so the site's libraries go on the search path: last, so that the user's own choices hold.
func (j *job) describe(p *rocm.Profiler, root string) toolstore.Install {
	install := toolstore.Install{
		Tool: p.Tool, Product: p.Package, ROCm: j.target.Version, OS: j.system.builds(), Root: root,
		Commands: map[string]string{},
	}
	for _, path := range slices.Backward(commandsIn(p, root)) {
		install.Commands[filepath.Base(path)] = path
	}
	add := func(name string, how toolstore.How, inShell bool, paths ...string) {
		for _, path := range paths {
			if path != "" && j.files.IsDir(path) && !strings.HasPrefix(path, "/usr/lib") && path != "/usr/bin" {
				install.Environment = append(install.Environment, toolstore.Setting{
					Name: name, How: how, Path: path, InShell: inShell,
				})
			}
		}
	}
	site := j.target.Root
	own := toolstore.Prepend
	isSystems := p.Tool == rocm.Systems
	if isWholeROCm := j.target.Version.Compare(firstTheRock) >= 0; isWholeROCm || root == site {
		site = ""
		own = toolstore.Append
	}
	add("LD_LIBRARY_PATH", own, isSystems, rocm.LibraryFolders(root)...)
	if site != "" {
		add("LD_LIBRARY_PATH", toolstore.Append, isSystems, rocm.LibraryFolders(site)...)
	}
	switch p.Tool {
	case rocm.Systems:
		add("PATH", toolstore.Append, false, filepath.Join(root, "libexec", p.Package))
		add("PYTHONPATH", toolstore.Prepend, true, j.pythonFolder(root))
		add(strings.ReplaceAll(p.Package, "-", "_")+"_ROOT", toolstore.Set, true, root)
	case rocm.Compute:
		// It runs rocprof and rocminfo from PATH, and reads ROCM_PATH/.info/version.
		add("PATH", own, false, root+"/bin")
		if site != "" {
			add("PATH", toolstore.Append, false, site+"/bin")
			add("ROCM_PATH", toolstore.Default, false, site)
		} else if j.files.IsDir(root + "/.info") {
			add("ROCM_PATH", toolstore.Default, false, root)
		}
	}
	return install
}
