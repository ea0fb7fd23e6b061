package rundir

import (
	"encoding/json"
	"slices"

	"github.com/rankprof/rankprof/internal/trace"
)

// symbolsBlock has the symbols of sampled functions, for a run that ends without a SymbolsFile.
const symbolsBlock blockKind = 'Y'

// Symbol is a function as its library's symbol table has it.
type Symbol struct {
	Start uint64 `json:"start"`
	Size  uint64 `json:"size"`
	Name  string `json:"name"`
}

type earlySymbols struct {
	trace.Library
	Symbols []Symbol `json:"symbols"`
}

// AddSymbols records some functions of a library.
func (l *SampleLog) AddSymbols(library trace.Library, symbols []Symbol) {
	// So many of the longest names fit a block, even if all their bytes are escaped.
	const longestName, symbolsPerBlock = 4 << 10, 32
	l.mutex.Lock()
	defer l.mutex.Unlock()
	for i := range symbols {
		symbols[i].Name = symbols[i].Name[:min(len(symbols[i].Name), longestName)]
	}
	for some := range slices.Chunk(symbols, symbolsPerBlock) {
		l.blocks = appendJSON(l.blocks, symbolsBlock, earlySymbols{library, some})
	}
}

// ReadEarlySymbols visits what AddSymbols has recorded in a log, as far as that can be read.
func ReadEarlySymbols(path string, visit func(trace.Library, []Symbol)) error {
	return scanFile(path, func(b block) {
		var some earlySymbols
		if b.kind == symbolsBlock && json.Unmarshal(b.payload, &some) == nil {
			visit(some.Library, some.Symbols)
		}
	})
}
