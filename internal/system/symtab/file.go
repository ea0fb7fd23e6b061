package symtab

import (
	"debug/elf"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strings"

	"golang.org/x/sys/unix"

	"github.com/rankprof/rankprof/internal/system/remote"
	"github.com/rankprof/rankprof/internal/system/unwind"
	"github.com/rankprof/rankprof/internal/trace"
)

// VDSO is the path of the library that the kernel maps into every process.
const VDSO = "[vdso]"

// OwnVDSO reads that library as this process has it.
func OwnVDSO() io.ReaderAt {
	const atSysinfoEhdr, enough = 33, 64 << 10
	vector, _ := unix.Auxv()
	for _, entry := range vector {
		if entry[0] == atSysinfoEhdr {
			return io.NewSectionReader(remote.Memory(os.Getpid()), int64(entry[1]), enough)
		}
	}
	return strings.NewReader("")
}

// Stamp stands in for the build id of a file that has none.
func Stamp(file *os.File) string {
	info, err := file.Stat()
	if err != nil {
		return ""
	}
	return fmt.Sprintf("%d@%d", info.Size(), info.ModTime().Unix())
}

// A Binary is an open ELF file.
type Binary struct {
	*elf.File
	Image *unwind.Image
	file  *os.File
}

func (b *Binary) close() {
	if b != nil {
		_ = b.file.Close()
	}
}

// open accepts only the build that ran, since another would give wrong names.
func open(path string, wanted trace.Library) (*Binary, error) {
	b := &Binary{}
	contents := OwnVDSO()
	var err error
	if path != VDSO {
		if info, err := os.Stat(path); err != nil || !info.Mode().IsRegular() {
			return nil, errors.New("is not on this machine")
		}
		if b.file, err = os.Open(path); err != nil {
			return nil, fmt.Errorf("cannot be read (%w)", errors.Unwrap(err))
		}
		contents = b.file
	}
	if b.Image, err = unwind.Open(contents); err != nil || b.Image.BuildID != wanted.BuildID ||
		wanted.BuildID == "" && Stamp(b.file) != wanted.Stamp {
		b.close()
		return nil, errors.New("has changed since the run")
	}
	if b.File, err = elf.NewFile(contents); err != nil {
		b.File = &elf.File{} // it runs without sections, and its rules still tell its functions apart
	}
	return b, nil
}

// openHeld looks among this process's descriptors, since a recorder holds on to what was replaced while its rank ran.
func openHeld(wanted trace.Library) *Binary {
	paths, _ := filepath.Glob("/proc/self/fd/*")
	for _, path := range paths {
		if target, _ := os.Readlink(path); strings.HasPrefix(target, filepath.Dir(wanted.Path)) {
			if held, err := open(path, wanted); err == nil {
				return held
			}
		}
	}
	return nil
}

// debugFile finds separate debug information where gdb does.
func (b *Binary) debugFile(path string, l trace.Library) *Binary {
	const system = "/usr/lib/debug"
	if len(l.BuildID) < 3 {
		return nil
	}
	paths := []string{filepath.Join(system, ".build-id", l.BuildID[:2], l.BuildID[2:]+".debug")}
	if link := b.Section(".gnu_debuglink"); link != nil && link.Size < 4096 {
		data, _ := link.Data()
		name := unix.ByteSliceToString(data)
		folder := filepath.Dir(path)
		paths = append(paths, filepath.Join(folder, name), filepath.Join(folder, ".debug", name),
			filepath.Join(system, folder, name))
	}
	for _, candidate := range paths {
		if candidate == path {
			continue
		}
		if debug, err := open(candidate, l); err == nil {
			return debug
		}
	}
	return nil
}

// WithFiles looks for a library under each of the paths. It calls read with its own file, and with the one that has the
// most debug information, which may be the same.
func WithFiles(l trace.Library, paths []string, read func(own, full *Binary)) (err error) {
	defer func() {
		if fault := recover(); fault != nil { // debug/elf is not hardened against damaged files
			err = fmt.Errorf("cannot be read (%v)", fault)
		}
	}()
	var own *Binary
	var path string
	for _, path = range paths {
		if own, err = open(path, l); err == nil {
			break
		}
	}
	if err != nil {
		own = openHeld(l)
		if own == nil {
			return err
		}
	}
	defer own.close()
	full := own
	if own.Section(".debug_info") == nil {
		if debug := own.debugFile(path, l); debug != nil {
			defer debug.close()
			full = debug
		}
	}
	read(own, full)
	return nil
}
