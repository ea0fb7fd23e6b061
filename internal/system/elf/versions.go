package elf

import (
	"debug/elf"
	"errors"
)

// Symbol versioning is described in the Linux Standard Base, Core, section 10.7.
const (
	hiddenVersion = 0x8000
	baseVersion   = 1 // VER_FLG_BASE: the entry names the file, not a version
	weakVersion   = 2 // VER_FLG_WEAK
	maxVersions   = hiddenVersion
)

var errVersions = errors.New("its table of symbol versions is malformed")

// eachLinked follows a list in which each entry holds, at nextAt, the distance to the next.
func eachLinked(list []byte, size, nextAt int, visit func(entry []byte) bool) bool {
	for {
		if len(list) < size || !visit(list) {
			return false
		}
		next := uint64(le.Uint32(list[nextAt:]))
		if next == 0 {
			return true
		}
		list = after(list, next)
	}
}

func after(data []byte, offset uint64) []byte { return data[min(offset, uint64(len(data))):] }

func (f *File) readVersions() error {
	f.versionNames = map[uint16]string{}
	if _, has := f.tags[elf.DT_VERNEED]; has && !eachLinked(f.table(elf.DT_VERNEED), 16, 12, f.readRequirements) {
		return errVersions
	}
	if _, has := f.tags[elf.DT_VERDEF]; has && !eachLinked(f.table(elf.DT_VERDEF), 20, 16, f.readDefinition) {
		return errVersions
	}
	return nil
}

func (f *File) readRequirements(entry []byte) bool {
	library, ok := stringAt(f.names, uint64(le.Uint32(entry[4:])))
	return ok && eachLinked(after(entry, uint64(le.Uint32(entry[8:]))), 16, 12, func(version []byte) bool {
		name, ok := stringAt(f.names, uint64(le.Uint32(version[8:])))
		f.versionNames[le.Uint16(version[6:])&^hiddenVersion] = string(name)
		f.Requirements = append(f.Requirements, Requirement{
			string(library), string(name), le.Uint16(version[4:])&weakVersion != 0,
		})
		return ok && len(f.Requirements) < maxVersions
	})
}

func (f *File) readDefinition(entry []byte) bool {
	first := after(entry, uint64(le.Uint32(entry[12:])))
	if len(first) < 4 {
		return false
	}
	name, ok := stringAt(f.names, uint64(le.Uint32(first)))
	f.Versions = append(f.Versions, string(name))
	if le.Uint16(entry[2:])&baseVersion == 0 {
		f.versionNames[le.Uint16(entry[4:])&^hiddenVersion] = string(name)
	}
	return ok && len(f.Versions) < maxVersions
}

// versionOf returns a symbol's entry in the version table. Without one, every symbol is global.
func (f *File) versionOf(index uint32) uint16 {
	if entry := part(f.symbolVersions, 2*uint64(index), 2); entry != nil {
		return le.Uint16(entry)
	}
	return 1
}
