package python

import (
	"encoding/binary"
	"math"
	"slices"

	"golang.org/x/sys/unix"
)

var le = binary.LittleEndian

// Function is what a code object says.
type Function struct {
	Name, File string

	isGenerator bool // or a coroutine; known up to 3.12
	identity    identity
	table       []byte
	// The line that was last looked up is kept, since most calls on a stack stay where they are.
	lastOffset, lastLine int
}

// An identity tells a code object from an earlier one at the same address.
type identity struct {
	name, file, lines uint64
	firstLine         int32
}

// maxFunctions bounds the memory for a program that keeps compiling code.
const maxFunctions = 4096

// describe reads the start of all calls' code objects at once, and the rest of those that are new.
func (in *Interpreter) describe(frames []Frame) ([]Frame, bool) {
	size := int(max(in.objectType, in.lines, in.file, in.name, in.firstLine)) + 8
	if size > 1024 || len(in.calls) == 0 {
		return frames, false
	}
	// Recursion and PyTorch's nested modules repeat a few code objects many times.
	in.ranges = in.ranges[:0]
	for i, c := range in.calls {
		header := unix.RemoteIovec{Base: uintptr(c.code), Len: size}
		in.calls[i].header = slices.Index(in.ranges, header)
		if in.calls[i].header < 0 {
			in.calls[i].header = len(in.ranges)
			in.ranges = append(in.ranges, header)
		}
	}
	in.headers = slices.Grow(in.headers[:0], size*len(in.ranges))[:size*len(in.ranges)]
	if n, _ := in.memory.Memory.Gather(in.headers, in.ranges); n < len(in.headers) {
		return frames, false
	}
	for _, c := range in.calls {
		function := in.function(c.code, in.headers[c.header*size:])
		if function == nil {
			return frames, false
		}
		// Since 3.13, a constructor's call has a frame of the interpreter's own, with this for its file.
		if function.File != "__init__" {
			frames = append(frames, Frame{function, in.line(function, c)})
		}
	}
	return frames, len(frames) > 0
}

func (in *Interpreter) function(address uint64, header []byte) *Function {
	field := func(offset uint64) uint64 { return le.Uint64(header[offset:]) }
	if !in.isCodeType(field(in.objectType)) {
		return nil
	}
	id := identity{field(in.name), field(in.file), field(in.lines), int32(field(in.firstLine))}
	if function := in.codes[address]; function != nil && function.identity == id {
		return function
	}
	name, hasName := in.text(id.name)
	file, _ := in.text(id.file)
	if !hasName {
		return nil
	}
	if len(in.codes) >= maxFunctions {
		clear(in.codes)
	}
	const longestTable = 256 << 10
	table := in.read(id.lines+in.bytes, min(in.word(id.lines+in.size), longestTable))
	in.codes[address] = &Function{Name: name, File: file, identity: id, table: table, lastOffset: math.MinInt}
	const generatorFlags = 0x20 | 0x80 | 0x200 // CO_GENERATOR, CO_COROUTINE and CO_ASYNC_GENERATOR
	in.codes[address].isGenerator = in.flags != 0 && field(in.flags)&generatorFlags != 0
	return in.codes[address]
}

func (in *Interpreter) isCodeType(address uint64) bool {
	const name = "code\x00"
	if in.codeType == 0 && string(in.read(in.word(address+in.typeName), uint64(len(name)))) == name {
		in.codeType = address
	}
	return address != 0 && address == in.codeType
}

func (in *Interpreter) read(address, size uint64) []byte {
	data := make([]byte, size)
	if _, err := in.memory.Memory.ReadAt(data, int64(address)); err != nil {
		return nil
	}
	return data
}

// text reads a string in the compact form of PEP 393, which all but those of subclasses have.
func (in *Interpreter) text(address uint64) (string, bool) {
	const longest, compact, ascii = 4096, 1 << 3, 1 << 4
	word := in.word(address + in.textState)
	state := word >> 2
	if in.minor >= 14 && in.freeThreaded == 1 {
		state = word >> 8
	}
	width := state & 7
	length := in.word(address + in.size)
	start := address + in.ascii
	if state&compact == 0 || length > longest || width != 1 && width != 2 && width != 4 {
		return "", false
	}
	if state&ascii == 0 {
		start += in.wideExtra
	}
	data := in.read(start, length*width)
	return Text(data, int(width)), data != nil
}

func (in *Interpreter) line(function *Function, c call) int {
	var offset int // in bytes
	switch {
	case c.copyIndex > 0:
		const firstCopy = 8 // in a _PyCodeArray
		offset = int(c.instruction - in.word(in.word(c.code+in.copies)+firstCopy+8*c.copyIndex))
	case in.minor >= 11:
		offset = int(c.instruction - c.code - in.instructions)
	case in.minor == 10:
		offset = 2 * int(int32(c.instruction))
	default:
		offset = int(int32(c.instruction))
	}
	if offset != function.lastOffset {
		function.lastOffset = offset
		function.lastLine = Line(in.minor, function.table, int(function.identity.firstLine), offset)
	}
	return function.lastLine
}
