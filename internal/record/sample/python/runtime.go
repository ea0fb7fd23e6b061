// Package python reads the stacks of a running CPython from outside, without stopping it.
//
// The interpreter goes on meanwhile, so nothing that is read is trusted: lists are bounded, and a frame counts
// only if it leads to a code object.
package python

import (
	"errors"
	"fmt"
	"os"

	"golang.org/x/sys/unix"

	"github.com/rankprof/rankprof/internal/system/elf"
)

// Runtime is a program or library that holds an interpreter.
type Runtime struct {
	minor   int
	address uint64 // of _PyRuntime, within the file
}

// ErrNoRuntime says that a file holds no interpreter.
var ErrNoRuntime = errors.New("it holds no Python")

// Identify looks for an interpreter in a file. Any error but ErrNoRuntime is about one that cannot be read.
func Identify(file *os.File) (Runtime, error) {
	info, err := file.Stat()
	if err != nil {
		return Runtime{}, ErrNoRuntime
	}
	data, err := unix.Mmap(int(file.Fd()), 0, int(info.Size()), unix.PROT_READ, unix.MAP_PRIVATE)
	if err != nil {
		return Runtime{}, ErrNoRuntime
	}
	defer func() { _ = unix.Munmap(data) }()
	parsed, err := elf.Parse(data)
	if err != nil || !parsed.Exports("Py_GetVersion") {
		return Runtime{}, ErrNoRuntime
	}
	version := "3.7 or older"
	minor := 0
	address, hasRuntime := parsed.AddressOf("_PyRuntime")
	switch at, published := parsed.AddressOf("Py_Version"); { // since 3.11; before, each is told by what it added
	case published && len(parsed.At(at)) >= 4:
		number := parsed.At(at)
		version = fmt.Sprintf("%d.%d", number[3], number[2])
		if number[3] == 3 {
			minor = int(number[2])
		}
	case parsed.Exports("Py_NewRef"):
		minor = 10
	case parsed.Exports("PyFrame_GetCode"):
		minor = 9
	case parsed.Exports("PyConfig_Clear"):
		minor = 8
	}
	if _, known := layouts()[minor]; !known || !hasRuntime {
		return Runtime{}, fmt.Errorf("this is Python %s, and rankprof reads CPython 3.8 to 3.14", version)
	}
	return Runtime{minor, address}, nil
}

// A layout holds the offsets of fields in the interpreter's structures.
//
// Since 3.13, those may change with any release, and the interpreter publishes them at the start of _PyRuntime.
// A row of layouts then says where each stands in that list.
type layout struct {
	firstInterpreter, nextInterpreter, firstThread, nextThread uint64
	pthread, threadID                                          uint64 // the latter since 3.11
	frame, innerFrame                                          uint64 // 3.11 and 3.12 go by way of a C frame
	caller, code, instruction, owner                           uint64
	instructions, lines, file, name, firstLine                 uint64
	flags                                                      uint64 // up to 3.12
	objectType, typeName, size, bytes                          uint64
	textState, ascii                                           uint64
	freeThreaded                                               uint64 // 1 or 0
	// without the GIL, 3.14 copies the instructions for each thread
	copies, copyIndex uint64
	wideExtra         uint64 // what other text has in its header beyond ASCII's
}

func (l *layout) published() []*uint64 {
	return []*uint64{
		&l.firstInterpreter, &l.nextInterpreter, &l.firstThread, &l.nextThread, &l.pthread, &l.threadID, &l.frame,
		&l.caller, &l.code, &l.instruction, &l.owner, &l.instructions, &l.lines, &l.file, &l.name, &l.firstLine,
		&l.objectType, &l.typeName, &l.size, &l.bytes, &l.textState, &l.ascii, &l.freeThreaded, &l.copies, &l.copyIndex,
	}
}
