package loader

import (
	"bytes"
	"debug/elf"
	"encoding/binary"
	"path/filepath"
	"slices"
	"strings"
)

// The layout of ld.so.cache is in glibc's sysdeps/generic/dl-cache.h.
const (
	cacheMagic      = "glibc-ld.so.cache1.1"
	cacheHeaderSize = 48
	cacheEntrySize  = 24
)

var cacheFlags = map[elf.Machine]uint32{elf.EM_X86_64: 0x303, elf.EM_AARCH64: 0xa03, elf.EM_PPC64: 0x503}

type cacheEntry struct {
	path         string
	flags        uint32
	needsSupport bool // it lies in a subfolder for certain CPUs
}

func readCache(contents []byte) map[string][]cacheEntry {
	entries := map[string][]cacheEntry{}
	// Before glibc 2.32 a table in an older format comes first.
	start := bytes.Index(contents, []byte(cacheMagic))
	if start < 0 || len(contents)-start < cacheHeaderSize {
		return entries
	}
	cache := contents[start:]
	le := binary.LittleEndian
	text := func(offset uint32) string {
		name, _, _ := bytes.Cut(cache[min(int(offset), len(cache)):], []byte{0})
		return string(name)
	}
	table := cache[cacheHeaderSize:]
	for count := le.Uint32(cache[len(cacheMagic):]); count > 0 &&
		len(table) >= cacheEntrySize; count, table = count-1, table[cacheEntrySize:] {
		name := text(le.Uint32(table[4:]))
		entries[name] = append(entries[name], cacheEntry{
			text(le.Uint32(table[8:])), le.Uint32(table), le.Uint64(table[16:]) != 0,
		})
	}
	return entries
}

// cached returns the cache's best entry for a name, or "".
func (p *Process) cached(name string) (path string) {
	best := len(p.glibc.subfolders)
	for _, entry := range p.system.cache[name] {
		place := len(p.glibc.subfolders) - 1
		if entry.needsSupport {
			place = slices.IndexFunc(p.glibc.subfolders, func(sub string) bool {
				return sub != "" && strings.HasSuffix(filepath.Dir(entry.path), "/"+sub)
			})
		}
		if entry.flags == cacheFlags[p.machine] && place >= 0 && place < best {
			path = entry.path
			best = place
		}
	}
	return path
}

// CachedPaths lists every library in ld.so.cache.
func (s *System) CachedPaths() []string {
	var paths []string
	for _, entries := range s.cache {
		for _, entry := range entries {
			paths = append(paths, entry.path)
		}
	}
	slices.Sort(paths)
	return paths
}
