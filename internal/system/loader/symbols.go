package loader

import (
	"slices"

	"github.com/rankprof/rankprof/internal/system/elf"
)

// A resolution is how a file's imports were first bound. A library is part of many processes,
// and in one that has the same providers only the rest need be looked up again.
type resolution struct {
	providers []*elf.File
	unbound   []elf.Import
}

// Undefined lists the object's imports that nothing in its scope provides.
func (p *Process) Undefined(o *Object) ([]elf.Import, error) {
	imports, err := o.File.Imports()
	if err != nil {
		return nil, err
	}
	scope := p.global
	if len(o.group) > 0 && o.group[0] != p.Main {
		scope = slices.Concat(p.global, o.group)
	}
	inScope := func(file *elf.File) bool { return slices.Contains(scope, p.byFile[file]) }
	if known := p.system.resolution[o.File]; known != nil &&
		!slices.ContainsFunc(known.providers, func(f *elf.File) bool { return !inScope(f) }) {
		return bind(known.unbound, o, scope).unbound, nil
	}
	// Its own libraries are asked first: they are the likeliest, and are there in every process.
	var likeliest []*Object
	for _, link := range o.Links {
		if link.Object != nil {
			likeliest = append(likeliest, link.Object)
		}
	}
	result := bind(imports, o, append(likeliest, scope...))
	p.system.resolution[o.File] = result
	return result.unbound, nil
}

func bind(imports []elf.Import, importer *Object, scope []*Object) *resolution {
	result := &resolution{}
	for i := range imports {
		wanted := &imports[i]
		// An importer has no definition of its own, only a copy or a PLT entry.
		provider := slices.IndexFunc(scope, func(o *Object) bool { return o != importer && o.File.Provides(wanted) })
		if provider < 0 {
			result.unbound = append(result.unbound, *wanted)
		} else if !slices.Contains(result.providers, scope[provider].File) {
			result.providers = append(result.providers, scope[provider].File)
		}
	}
	return result
}

// MissingVersion is a symbol version that a loaded library lacks. The loader refuses to go on.
type MissingVersion struct {
	Version string
	Library *Object
}

// MissingVersions checks the object's requirements. A library without any versions only draws a warning.
func (p *Process) MissingVersions(o *Object) (missing []MissingVersion) {
	for _, required := range o.File.Requirements {
		library := p.byName[required.Library]
		isMissing := slices.ContainsFunc(o.Links, func(link *Link) bool {
			return link.Name == required.Library && link.Object == nil
		})
		if library != nil && !isMissing && !required.Weak && len(library.File.Versions) > 0 &&
			!slices.Contains(library.File.Versions, required.Version) {
			missing = append(missing, MissingVersion{required.Version, library})
		}
	}
	return missing
}
