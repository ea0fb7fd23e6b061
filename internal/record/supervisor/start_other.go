//go:build cgo || !amd64

package supervisor

import (
	"bytes"
	"debug/elf"
	"encoding/binary"
	"io"
	"os"
	"os/signal"
	"slices"
	"syscall"

	"golang.org/x/sys/unix"
)

// stateAtStart does without the hook of start_amd64.s, which cgo needs for itself. The runtime keeps the signal
// settings in two variables, to which the binary's symbol table leads. A stripped binary knows only of some ignored
// signals.
func stateAtStart() (state startState) {
	var handlers [lastSignal + 1]uint64
	readOwnVariables(map[string]any{"runtime.fwdSig": &handlers, "runtime.initSigmask": &state.blocked})
	for s := syscall.Signal(1); s <= lastSignal; s++ {
		if handlers[s] == ignoreSignal || signal.Ignored(s) || swapAction(s, nil).handler == ignoreSignal {
			state.ignored |= bit(s)
		}
	}
	return state
}

// readOwnVariables leaves a place untouched unless a variable of that name and size exists.
// It reads the table in place: elf.File.Symbols would add a sixth to a supervisor's start-up.
func readOwnVariables(places map[string]any) {
	self, err := os.Open("/proc/self/exe")
	if err != nil {
		return
	}
	defer func() { _ = self.Close() }()
	file, err := elf.NewFile(self)
	if err != nil || file.Type != elf.ET_EXEC || file.Class != elf.ELFCLASS64 {
		return
	}
	symbols := file.Section(".symtab")
	names := file.Section(".strtab")
	if symbols == nil || names == nil {
		return
	}
	image, err := unix.Mmap(int(self.Fd()), 0, int(max(symbols.Offset+symbols.Size, names.Offset+names.Size)),
		unix.PROT_READ, unix.MAP_PRIVATE)
	if err != nil {
		return
	}
	defer func() { _ = unix.Munmap(image) }()
	for name, place := range places {
		nameOffset := bytes.Index(image[names.Offset:][:names.Size], []byte("\x00"+name+"\x00")) + 1
		for entry := range slices.Chunk(image[symbols.Offset:][:symbols.Size], elf.Sym64Size) {
			if nameOffset > 0 && binary.NativeEndian.Uint32(entry) == uint32(nameOffset) {
				var symbol elf.Sym64
				_, _ = binary.Decode(entry, binary.NativeEndian, &symbol)
				readOwnMemory(symbol, place)
			}
		}
	}
}

func readOwnMemory(symbol elf.Sym64, place any) {
	memory, err := os.Open("/proc/self/mem")
	if err != nil {
		return
	}
	defer func() { _ = memory.Close() }()
	// A variable of another size cannot be what it was when this was written.
	if int(symbol.Size) == binary.Size(place) {
		_ = binary.Read(io.NewSectionReader(memory, int64(symbol.Value), int64(symbol.Size)), binary.NativeEndian, place)
	}
}
