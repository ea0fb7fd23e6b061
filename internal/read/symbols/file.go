package symbols

import (
	"cmp"
	"encoding/binary"

	"github.com/rankprof/rankprof/internal/system/symtab"
	"github.com/rankprof/rankprof/internal/system/unwind"
	"github.com/rankprof/rankprof/internal/trace"
)

// readFile names sorted addresses.
func (l *library) readFile(addresses []uint64) error {
	return symtab.WithFiles(l.Library, l.paths, func(own, full *symtab.Binary) { l.name(addresses, own, full) })
}

func (l *library) name(addresses []uint64, own, full *symtab.Binary) {
	functions := madeReadable(symtab.Find(addresses, full.File, own.File))
	sources := findSources(addresses, full.File, l.Path)
	main := mainOf(own.Image)
	var named []symtab.Function
	for i, address := range addresses {
		f := functions[i]
		if f.Name == "" {
			start, found := own.Image.Function(address)
			if !found {
				start = address
			}
			f = symtab.Function{Start: start, Name: l.offsetName(start)}
			if start == main {
				f.Name = "main"
			}
		}
		if f.Size > 0 {
			named = append(named, f)
		}
		l.frames[address] = l.framesOf(address, f, sources[i])
	}
	l.functions.Add(named...)
}

func (l *library) framesOf(address uint64, f symtab.Function, sources []source) []*trace.Frame {
	if len(sources) == 0 {
		return []*trace.Frame{l.frame(address, f.Name)}
	}
	frames := make([]*trace.Frame, len(sources))
	for i, s := range sources {
		frames[i] = l.frame(address, cmp.Or(s.name, f.Name))
		frames[i].File = s.file
		frames[i].Line = s.line
		frames[i].Inlined = i < len(sources)-1
	}
	// The symbol has the name under which the function is called, and its namespace.
	if f.Size > 0 && f.Name != fortranMain {
		frames[len(frames)-1].Function = f.Name
	}
	return frames
}

// mainOf finds main in a stripped program, as the address that the start code hands to libc.
func mainOf(image *unwind.Image) uint64 {
	const size = 7
	code := image.Read(image.Entry(), 48)
	for i := 0; i+size <= len(code); i++ {
		switch operand := uint64(int32(binary.LittleEndian.Uint32(code[i+3:]))); string(code[i : i+3]) {
		case "\x48\x8d\x3d": // lea operand(%rip), %rdi
			return image.Entry() + uint64(i+size) + operand
		case "\x48\xc7\xc7": // mov $operand, %rdi
			return operand
		}
	}
	return 0
}

// madeReadable replaces symbols by the names that the source has.
func madeReadable(functions []symtab.Function) []symtab.Function {
	readableOf := map[string]string{}
	for i, f := range functions {
		if _, known := readableOf[f.Name]; !known {
			readableOf[f.Name] = readable(f.Name)
		}
		functions[i].Name = readableOf[f.Name]
	}
	return functions
}
