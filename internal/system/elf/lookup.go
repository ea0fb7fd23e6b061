package elf

import (
	"debug/elf"
	"errors"
)

const symbolSize = 24

type symbol struct {
	name    uint32
	binding elf.SymBind
	kind    elf.SymType
	hidden  bool
	section elf.SectionIndex
	value   uint64
}

func symbolAt(table []byte, index uint32) (symbol, bool) {
	entry := part(table, uint64(index)*symbolSize, symbolSize)
	if entry == nil {
		return symbol{}, false
	}
	visibility := elf.ST_VISIBILITY(entry[5])
	return symbol{
		name: le.Uint32(entry), binding: elf.ST_BIND(entry[4]), kind: elf.ST_TYPE(entry[4]),
		hidden:  visibility == elf.STV_HIDDEN || visibility == elf.STV_INTERNAL,
		section: elf.SectionIndex(le.Uint16(entry[6:])), value: le.Uint64(entry[8:]),
	}, true
}

func nameIs(table []byte, offset uint32, name string) bool {
	text := part(table, uint64(offset), uint64(len(name))+1)
	return text != nil && text[len(name)] == 0 && string(text[:len(name)]) == name
}

// A hashTable is DT_GNU_HASH if it has a filter, and else DT_HASH.
type hashTable struct {
	filter, buckets, chains []byte
	firstSymbol, shift      uint32
}

func (f *File) readHashTable() error {
	malformed := errors.New("its symbol hash table is malformed")
	if _, has := f.tags[elf.DT_GNU_HASH]; has {
		table := f.table(elf.DT_GNU_HASH)
		if len(table) < 16 {
			return malformed
		}
		bucketBytes := 4 * uint64(le.Uint32(table))
		filterBytes := 8 * uint64(le.Uint32(table[8:]))
		f.hash = hashTable{
			filter: part(table, 16, filterBytes), buckets: part(table, 16+filterBytes, bucketBytes),
			chains: after(table, 16+filterBytes+bucketBytes), firstSymbol: le.Uint32(table[4:]), shift: le.Uint32(table[12:]),
		}
		if f.hash.buckets == nil || len(f.hash.filter) == 0 && bucketBytes > 0 {
			return malformed
		}
	} else if _, has := f.tags[elf.DT_HASH]; has {
		table := f.table(elf.DT_HASH)
		if len(table) < 8 {
			return malformed
		}
		bucketBytes := 4 * uint64(le.Uint32(table))
		f.hash = (hashTable{
			buckets: part(table, 8, bucketBytes), chains: part(table, 8+bucketBytes, 4*uint64(le.Uint32(table[4:]))),
		})
		if f.hash.chains == nil {
			return malformed
		}
	}
	return nil
}

func gnuHash(name string) uint32 {
	hash := uint32(5381)
	for i := range len(name) {
		hash = hash*33 + uint32(name[i])
	}
	return hash
}

func sysvHash(name string) uint32 {
	var hash uint32
	for i := range len(name) {
		hash = hash<<4 + uint32(name[i])
		hash = (hash ^ hash>>24&0xf0) & 0x0fffffff
	}
	return hash
}

// candidates visits the symbols that the loader would compare with a name, until visit returns true.
func (h *hashTable) candidates(name string, hash uint32, visit func(index uint32) bool) bool {
	buckets := uint32(len(h.buckets) / 4)
	chains := uint32(min(len(h.chains)/4, 1<<30))
	if buckets == 0 {
		return false
	}
	if len(h.filter) == 0 {
		index := le.Uint32(h.buckets[sysvHash(name)%buckets*4:])
		for steps := chains; index != 0 && index < chains &&
			steps > 0; index, steps = le.Uint32(h.chains[index*4:]), steps-1 {
			if visit(index) {
				return true
			}
		}
		return false
	}
	word := le.Uint64(h.filter[uint64(hash/64&uint32(len(h.filter)/8-1))*8:])
	if word>>(hash%64)&(word>>(hash>>(h.shift%32)%64))&1 == 0 {
		return false
	}
	for index := le.Uint32(h.buckets[uint64(hash%buckets)*4:]); index != 0 && index-h.firstSymbol < chains; index++ {
		entry := le.Uint32(h.chains[(index-h.firstSymbol)*4:])
		if entry|1 == hash|1 && visit(index) {
			return true
		}
		if entry&1 != 0 {
			break
		}
	}
	return false
}

func (f *File) definitions(wanted *Import, visit func(version uint16) bool) bool {
	return f.hash.candidates(wanted.Name, wanted.hash, func(index uint32) bool {
		s, ok := symbolAt(f.symbols, index)
		// A program's PLT entry stands for a function whose address is taken, but not for calls of it.
		absent := s.value == 0 && s.section != elf.SHN_ABS && s.kind != elf.STT_TLS ||
			wanted.IsCall && s.section == elf.SHN_UNDEF
		if !ok || absent || s.hidden || s.binding == elf.STB_LOCAL || !nameIs(f.names, s.name, wanted.Name) {
			return false
		}
		return visit(f.versionOf(index))
	})
}

// Provides reports whether the loader would bind the import to this file. It follows glibc's check_match.
func (f *File) Provides(wanted *Import) bool {
	const firstLaterVersion = 3 // after local, global and the oldest named version
	defaults := 0
	found := f.definitions(wanted, func(version uint16) bool {
		index := version &^ hiddenVersion
		hidden := version&hiddenVersion != 0
		if wanted.Version != "" {
			name := f.versionNames[index]
			return name == wanted.Version || name == "" && !hidden
		}
		if index >= firstLaterVersion && !hidden {
			defaults++
		}
		return index < firstLaterVersion
	})
	return found || defaults == 1
}

// Exports reports whether dlsym would find the name here.
func (f *File) Exports(name string) bool {
	return f.Provides(&Import{Name: name, IsCall: true, hash: gnuHash(name)})
}

// VersionsOf lists the versions under which the file exports a name. No version is "".
func (f *File) VersionsOf(name string) (versions []string) {
	f.definitions(&Import{Name: name, IsCall: true, hash: gnuHash(name)}, func(version uint16) bool {
		versions = append(versions, f.versionNames[version&^hiddenVersion])
		return false
	})
	return versions
}
