package rundir

import (
	"encoding/json"
	"errors"
	"io/fs"
	"os"
	"path/filepath"

	"github.com/rankprof/rankprof/internal/base/regular"
	"github.com/rankprof/rankprof/internal/trace"
)

// SymbolsFile has the names of the addresses in all of a run's samples.
const SymbolsFile = "symbols.json"

// Symbols are the names in one library. Names and files are indices of Texts.
type Symbols struct {
	trace.Library
	Texts []string `json:"texts"`
	// Functions are each a start, a size and a name.
	Functions [][3]uint64 `json:"functions"`
	// Places are each an address, and then a name, a file and a line for each frame, the innermost first.
	Places [][]uint64 `json:"places"`
}

// ReadSymbols returns nothing if the file is absent.
func ReadSymbols(dir string) (all []Symbols, err error) {
	if err := ReadJSON(filepath.Join(dir, SymbolsFile), &all); err != nil && !errors.Is(err, fs.ErrNotExist) {
		return nil, err
	}
	return all, nil
}

// WriteSymbols replaces the file in one step, since others may be reading it. It writes to run folders only.
func WriteSymbols(dir string, all []Symbols) error {
	if _, err := os.Stat(filepath.Join(dir, ManifestFile)); err != nil {
		return err
	}
	return regular.Replace(filepath.Join(dir, SymbolsFile), fileMode, func(file *os.File) error {
		return json.NewEncoder(file).Encode(all)
	})
}
