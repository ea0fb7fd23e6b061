package loader

import (
	debugelf "debug/elf"
	"errors"
	"slices"
	"strings"
	"syscall"

	"github.com/rankprof/rankprof/internal/base/lazy"
	"github.com/rankprof/rankprof/internal/system/elf"
)

// The search must end at the very file that ld.so would load, and say why, since the cure depends on the rule.
// It assumes glibc, and a program that is not setuid. A name without a slash is tried in each step of SearchOrder,
// and within a folder first in the subfolders for this CPU. The first file of the right class and machine ends the
// search, even if it then fails to load. The order depends only on who asks and on who brought that one in, so it
// is worked out once for each object.

// Rule says how a library was found.
type Rule string

// The rules, in the order in which the loader tries them. Their texts are the JSON's found_by.
const (
	AlreadyLoaded Rule = "already loaded"
	Preloaded     Rule = "LD_PRELOAD"
	ByPath        Rule = "path"
	RPath         Rule = "RPATH"
	LibraryPath   Rule = "LD_LIBRARY_PATH"
	RunPath       Rule = "RUNPATH"
	Cache         Rule = "ld.so.cache"
	DefaultPath   Rule = "default path"
	Interpreter   Rule = "interpreter"
)

// A Step is one place in the search order.
type Step struct {
	Rule    Rule
	Owner   *Object // whose RPATH or RUNPATH it is
	Folders []string
}

// SearchOrder lists where the libraries that an object names are looked for.
func (p *Process) SearchOrder(o *Object) []Step {
	if o.order != nil {
		return o.order
	}
	add := func(rule Rule, owner, origin *Object, list, separators string) {
		if folders := p.folders(list, separators, origin); len(folders) > 0 {
			o.order = append(o.order, Step{rule, owner, folders})
		}
	}
	// An RPATH serves all that its owner brings in, unless the owner or the one who asks has a RUNPATH.
	for owner := o; owner != nil && o.File.RunPath == nil; owner = owner.Parent {
		if owner.File.RPath != nil && owner.File.RunPath == nil {
			add(RPath, owner, owner, *owner.File.RPath, ":")
		}
	}
	add(LibraryPath, nil, p.Main, p.system.LibraryPath, ":;")
	if o.File.RunPath != nil {
		add(RunPath, o, o, *o.File.RunPath, ":")
	}
	o.order = append(o.order, Step{Rule: Cache})
	if !o.File.NoDefaultPaths {
		o.order = append(o.order, Step{Rule: DefaultPath, Folders: p.glibc.defaultDirs})
	}
	return o.order
}

// folders splits a search path, in which an empty item is the working folder.
func (p *Process) folders(list, separators string, origin *Object) (folders []string) {
	if list == "" {
		return nil
	}
	for _, separator := range separators[1:] {
		list = strings.ReplaceAll(list, string(separator), ":")
	}
	for folder := range strings.SplitSeq(list, ":") {
		if folder == "" {
			folder = "."
		}
		folders = append(folders, p.expand(folder, origin))
	}
	return folders
}

var token = lazy.Regexp(`\$(\{(ORIGIN|LIB|PLATFORM)\}|(ORIGIN|LIB|PLATFORM)\b)`)

func (p *Process) expand(path string, o *Object) string {
	if !strings.Contains(path, "$") {
		return path
	}
	return token().ReplaceAllStringFunc(path, func(name string) string {
		return map[string]string{"ORIGIN": o.origin, "LIB": p.glibc.lib, "PLATFORM": p.glibc.platform}[strings.Trim(name,
			"${}")]
	})
}

// placesIn returns a folder and those of its subfolders for this CPU that exist, best first.
func (p *Process) placesIn(folder string) []string {
	key := p.glibc.path + "\x00" + folder
	places, known := p.system.folders[key]
	if !known {
		for _, sub := range p.glibc.subfolders {
			if place := strings.TrimRight(strings.TrimRight(folder, "/")+"/"+sub, "/") + "/"; p.system.IsDir(place) {
				places = append(places, place)
			}
		}
		p.system.folders[key] = places
	}
	return places
}

// search fills in how a name is found. It returns the file, or nil.
func (p *Process) search(link *Link, asker *Object) *elf.File {
	if strings.Contains(link.Name, "/") {
		file, _ := p.try(link, p.expand(link.Name, asker), Step{Rule: ByPath})
		return file
	}
	for _, step := range p.SearchOrder(asker) {
		for _, path := range p.pathsFor(link.Name, step, asker) {
			if file, stop := p.try(link, path, step); stop {
				return file
			}
		}
	}
	return nil
}

func (p *Process) pathsFor(name string, step Step, asker *Object) (paths []string) {
	if step.Rule == Cache {
		path := p.cached(name)
		isDefault := slices.ContainsFunc(p.glibc.defaultDirs, func(dir string) bool {
			return strings.HasPrefix(path, dir+"/")
		})
		if path == "" || asker.File.NoDefaultPaths && isDefault {
			return nil
		}
		return []string{path}
	}
	for _, folder := range step.Folders {
		for _, place := range p.placesIn(folder) {
			paths = append(paths, place+name)
		}
	}
	return paths
}

// try follows open_verify: a file for another machine is passed over, but a broken one ends the search.
func (p *Process) try(link *Link, path string, step Step) (file *elf.File, stop bool) {
	file, err := p.system.Open(path)
	if errno, isSystemError := errors.AsType[syscall.Errno](err); isSystemError {
		if errno == syscall.EACCES {
			link.PassedOver = append(link.PassedOver, path+" (no permission to read it)")
		}
		return nil, false
	}
	if errors.Is(err, elf.ErrOtherClass) || err == nil && file.Machine != p.machine {
		link.PassedOver = append(link.PassedOver, path+" (built for another architecture)")
		return nil, false
	}
	if err == nil && (file.Type != debugelf.ET_DYN || file.IsPIE || !file.Dynamic) {
		err = errors.New("not a shared library")
	}
	link.Path = path
	link.Rule = step.Rule
	link.Owner = step.Owner
	link.Err = err
	if err != nil {
		return nil, true
	}
	return file, true
}
