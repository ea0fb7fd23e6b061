package elf

import "debug/elf"

// AddressOf returns the address of a symbol that the file defines and exports.
func (f *File) AddressOf(name string) (address uint64, found bool) {
	found = f.hash.candidates(name, gnuHash(name), func(index uint32) bool {
		s, ok := symbolAt(f.symbols, index)
		address = s.value
		return ok && s.section != elf.SHN_UNDEF && nameIs(f.names, s.name, name)
	})
	return address, found
}

// At returns what is mapped from an address to the end of its segment.
func (f *File) At(address uint64) []byte { return f.from(address) }
