package elf

import "debug/elf"

const sectionHeaderSize = 64

// Extent is a part of a file.
type Extent struct{ Offset, Size int64 }

// Section finds a section that has contents. The loader needs none, so a file may lack them all.
func (f *File) Section(name string) (Extent, bool) {
	headers := part(f.data, le.Uint64(f.data[40:]), uint64(le.Uint16(f.data[60:]))*sectionHeaderSize)
	contents := func(header []byte) []byte {
		if len(header) < sectionHeaderSize || elf.SectionType(le.Uint32(header[4:])) == elf.SHT_NOBITS {
			return nil
		}
		return part(f.data, le.Uint64(header[24:]), le.Uint64(header[32:]))
	}
	names := contents(after(headers, uint64(le.Uint16(f.data[62:]))*sectionHeaderSize))
	for ; len(headers) > 0; headers = headers[sectionHeaderSize:] {
		if nameIs(names, le.Uint32(headers), name) && contents(headers) != nil {
			return Extent{int64(le.Uint64(headers[24:])), int64(le.Uint64(headers[32:]))}, true
		}
	}
	return Extent{}, false
}

func (f *File) sectionData(name string) []byte {
	extent, _ := f.Section(name)
	return part(f.data, uint64(extent.Offset), uint64(extent.Size))
}

// DefinesPrivately reports whether the name is in the symbol table that nm shows, though not exported.
func (f *File) DefinesPrivately(name string) bool {
	symbols := f.sectionData(".symtab")
	names := f.sectionData(".strtab")
	for index := uint32(0); ; index++ {
		s, ok := symbolAt(symbols, index)
		if !ok {
			return false
		}
		if s.section != elf.SHN_UNDEF && nameIs(names, s.name, name) {
			return !f.Exports(name)
		}
	}
}

// ConstantData returns the part of the file that holds its string literals.
func (f *File) ConstantData() []byte {
	if data := f.sectionData(".rodata"); len(data) > 0 {
		return data
	}
	return f.data
}
