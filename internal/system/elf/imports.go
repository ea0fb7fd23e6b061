package elf

import (
	"debug/elf"
	"errors"
	"maps"
	"slices"
)

// Import is a symbol that another file must provide. Weak ones are left out, since they may stay undefined.
type Import struct {
	Name, Version string
	// IsCall is set if it is only ever called. Such a symbol may be missing until then.
	IsCall bool
	hash   uint32
}

func (i Import) String() string {
	if i.Version == "" {
		return i.Name
	}
	return i.Name + "@" + i.Version
}

const relocationSize = 24

var relocationTypes = map[elf.Machine]struct{ call, copy uint32 }{
	elf.EM_X86_64:  {uint32(elf.R_X86_64_JMP_SLOT), uint32(elf.R_X86_64_COPY)},
	elf.EM_AARCH64: {uint32(elf.R_AARCH64_JUMP_SLOT), uint32(elf.R_AARCH64_COPY)},
	elf.EM_PPC64:   {uint32(elf.R_PPC64_JMP_SLOT), uint32(elf.R_PPC64_COPY)},
}

// Imports lists what the file's relocations need. A symbol that none refers to is never looked up.
func (f *File) Imports() ([]Import, error) { return f.readImports() }

func (f *File) findImports() ([]Import, error) {
	malformed := errors.New("its relocations are malformed")
	types := relocationTypes[f.Machine]
	found := map[uint32]*Import{}
	for _, tags := range [][2]elf.DynTag{{elf.DT_RELA, elf.DT_RELASZ}, {elf.DT_JMPREL, elf.DT_PLTRELSZ}} {
		table := part(f.table(tags[0]), 0, f.tags[tags[1]])
		if table == nil && f.tags[tags[1]] != 0 {
			return nil, malformed
		}
		if tags[0] == elf.DT_RELA {
			table = after(table, min(f.tags[elf.DT_RELACOUNT], 1<<40)*relocationSize)
		}
		for ; len(table) >= relocationSize; table = table[relocationSize:] {
			kind := le.Uint32(table[8:])
			index := le.Uint32(table[12:])
			s, ok := symbolAt(f.symbols, index)
			if !ok {
				return nil, malformed
			}
			if kind == 0 || s.binding == elf.STB_WEAK || s.binding == elf.STB_LOCAL ||
				s.section != elf.SHN_UNDEF && kind != types.copy {
				continue
			}
			if found[index] == nil {
				name, ok := stringAt(f.names, uint64(s.name))
				if !ok {
					return nil, malformed
				}
				found[index] = &Import{Name: string(name), Version: f.versionNames[f.versionOf(index)&^hiddenVersion], IsCall: true}
			}
			found[index].IsCall = found[index].IsCall && kind == types.call
		}
	}
	imports := make([]Import, 0, len(found))
	for _, index := range slices.Sorted(maps.Keys(found)) {
		found[index].hash = gnuHash(found[index].Name)
		imports = append(imports, *found[index])
	}
	return imports, nil
}
