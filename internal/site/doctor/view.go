package doctor

import (
	"path/filepath"
	"slices"
	"strings"

	"github.com/rankprof/rankprof/internal/system/elf"
	"github.com/rankprof/rankprof/internal/system/loader"
	"github.com/rankprof/rankprof/internal/system/rocm"
)

// A view remembers where libraries lie that the loader did not choose. A cure is looked for among them.
type view struct {
	listings map[string][]string
	shared   []string // the same for every object
}

func (c *checkup) librariesIn(folder string) []string {
	if c.view.listings == nil {
		c.view.listings = map[string][]string{}
	}
	paths, listed := c.view.listings[folder]
	if !listed {
		paths = c.system.List(c.system.Abs(folder), "lib*.so*")
		c.view.listings[folder] = paths
	}
	return paths
}

// sitePackages returns the folder of Python packages that holds a path, or "".
func sitePackages(path string) string {
	for _, name := range []string{"/site-packages", "/dist-packages"} {
		if before, _, found := strings.Cut(path, name+"/"); found {
			return before + name
		}
	}
	return ""
}

// nearby lists the libraries in an object's reach, the nearest first.
func (c *checkup) nearby(process *loader.Process, o *loader.Object) []string {
	var folders, systemFolders []string
	for _, step := range process.SearchOrder(o) {
		if step.Rule == loader.DefaultPath {
			systemFolders = step.Folders
		} else {
			folders = append(folders, step.Folders...)
		}
	}
	home := filepath.Dir(c.system.Real(o.Path))
	folders = append(folders, home)
	for _, link := range o.Links {
		if link.Object != nil && link.Rule != loader.Cache && link.Rule != loader.DefaultPath &&
			link.Rule != loader.Interpreter {
			folders = append(folders, filepath.Dir(link.Path))
		}
		// Spack gives each package a prefix beside the others.
		stem, _ := rocm.SplitName(link.Name)
		for _, prefix := range c.system.List(filepath.Dir(filepath.Dir(home)), strings.TrimPrefix(stem, "lib")+"-[0-9]*") {
			folders = append(folders, rocm.LibraryFolders(prefix)...)
		}
	}
	if prefix := filepath.Dir(home); prefix != "/" && prefix != "/usr" && prefix != "/usr/lib" {
		for _, lib := range rocm.LibraryFolders(prefix) {
			private := slices.DeleteFunc(c.system.List(lib, "*"), func(path string) bool {
				return strings.Contains(filepath.Base(path), ".")
			})
			folders = append(append(folders, lib), private...)
		}
	}
	if site := sitePackages(o.Path); site != "" {
		for _, pkg := range c.system.List(site, "*") {
			folders = append(folders, pkg+"/lib", pkg)
		}
	}
	var paths []string
	for _, folder := range folders {
		paths = append(paths, c.librariesIn(folder)...)
	}
	paths = append(paths, c.sharedView()...)
	for _, folder := range systemFolders {
		paths = append(paths, c.librariesIn(folder)...)
	}
	return paths
}

func (c *checkup) sharedView() []string {
	if c.view.shared == nil {
		folders := map[string]bool{}
		for _, t := range c.scanned {
			if folder := filepath.Dir(t.path); !folders[folder] {
				c.view.shared = append(c.view.shared, c.librariesIn(folder)...)
				folders[folder] = true
			}
		}
		for _, install := range c.installs {
			for _, folder := range rocm.LibraryFolders(install.Root) {
				c.view.shared = append(c.view.shared, c.librariesIn(folder)...)
			}
		}
		c.view.shared = append(c.view.shared, c.system.CachedPaths()...)
	}
	return c.view.shared
}

// findLibrary returns the first path that leads to a library for the object's machine, and that fits.
func (c *checkup) findLibrary(
	paths []string, o *loader.Object, named func(path string) bool, fits func(*elf.File) bool,
) string {
	i := slices.IndexFunc(paths, func(path string) bool {
		if named != nil && !named(path) {
			return false
		}
		file, err := c.system.Open(path)
		return err == nil && file.Dynamic && !file.IsProgram() && file.Machine == o.File.Machine &&
			(fits == nil || fits(file))
	})
	if i < 0 {
		return ""
	}
	return c.shown(paths[i])
}

func sameStem(name string) func(string) bool {
	stem, _ := rocm.SplitName(name)
	return func(path string) bool {
		if !strings.HasPrefix(filepath.Base(path), stem) {
			return false
		}
		other, _ := rocm.SplitName(path)
		return other == stem
	}
}

// installOf returns the ROCm that a library belongs to.
func (c *checkup) installOf(path string) rocm.Install {
	file, _ := c.system.Open(path)
	install, known := c.origins[file]
	if !known {
		install = rocm.Of(c.system, path)
		c.origins[file] = install
	}
	return install
}
