package supervise

import (
	"debug/elf"
	"encoding/binary"
	"os"
	"os/signal"
	"sync"
	"syscall"
)

// signalSettings are what a process inherits, as sets with bit n-1 for signal n.
type signalSettings struct{ ignored, blocked uint64 }

func bit(s syscall.Signal) uint64 { return 1 << (s - 1) }

// inherited returns the settings with which this process started. The Go runtime replaces them before
// any of our code runs, and tells only of SIGHUP and SIGINT. It keeps the rest in two variables, which
// the binary's symbol table leads to; a stripped binary passes on only those two.
var inherited = sync.OnceValue(func() signalSettings {
	var settings signalSettings
	var handlers [lastSignal + 1]uint64
	readOwnVariables(map[string]any{"runtime.fwdSig": &handlers, "runtime.initSigmask": &settings.blocked})
	for s := syscall.Signal(1); s <= lastSignal; s++ {
		if handlers[s] == sigIgnore || signal.Ignored(s) {
			settings.ignored |= bit(s)
		}
	}
	return settings
})

// readOwnVariables leaves a place untouched unless a variable of that name and size exists.
func readOwnVariables(places map[string]any) {
	self, err := elf.Open("/proc/self/exe")
	if err != nil {
		return
	}
	defer func() { _ = self.Close() }()
	memory, err := os.Open("/proc/self/mem")
	if err != nil {
		return
	}
	defer func() { _ = memory.Close() }()
	symbols, _ := self.Symbols()
	for _, symbol := range symbols {
		if place := places[symbol.Name]; place != nil && self.Type == elf.ET_EXEC && uint64(binary.Size(place)) == symbol.Size {
			value := make([]byte, symbol.Size)
			if _, err := memory.ReadAt(value, int64(symbol.Value)); err == nil {
				_, _ = binary.Decode(value, binary.NativeEndian, place) // the sizes agree
			}
		}
	}
}
