package input

import (
	"io/fs"
	"iter"
	"os"
	"syscall"
)

// Entries goes through as much of a folder as can be read, in any order. Unlike os.ReadDir it holds and sorts
// nothing, which counts when a few names are looked for among hundreds of thousands.
func Entries(dir string) iter.Seq[fs.DirEntry] {
	return func(yield func(fs.DirEntry) bool) {
		folder, err := os.OpenFile(dir, os.O_RDONLY|syscall.O_DIRECTORY, 0)
		if err != nil {
			return
		}
		defer func() { _ = folder.Close() }()
		for err == nil {
			var entries []fs.DirEntry
			entries, err = folder.ReadDir(1024)
			for _, entry := range entries {
				if !yield(entry) {
					return
				}
			}
		}
	}
}
