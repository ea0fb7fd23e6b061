package symbols

import (
	"cmp"
	"debug/elf"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strings"

	"golang.org/x/sys/unix"

	"github.com/rankprof/rankprof/internal/model"
	"github.com/rankprof/rankprof/internal/record/sample/remote"
	"github.com/rankprof/rankprof/internal/record/sample/unwind"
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

// A binary is an open ELF file.
type binary struct {
	*elf.File
	image *unwind.Image
	file  *os.File
}

func (b *binary) close() {
	if b != nil {
		_ = b.file.Close()
	}
}

// open accepts only the build that ran, since another would give wrong names.
func open(path string, wanted model.Library) (*binary, error) {
	b := &binary{}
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
	if b.image, err = unwind.Open(contents); err != nil || b.image.BuildID != wanted.BuildID ||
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
func openHeld(wanted model.Library) *binary {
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
func (b *binary) debugFile(path string, l model.Library) *binary {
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

// withFiles calls read with the library's own file, and the one with the most debug information, which may be the same.
func (l *library) withFiles(read func(own, full *binary)) (err error) {
	defer func() {
		if fault := recover(); fault != nil { // debug/elf is not hardened against damaged files
			err = fmt.Errorf("cannot be read (%v)", fault)
		}
	}()
	var own *binary
	var path string
	for _, path = range l.paths {
		if own, err = open(path, l.Library); err == nil {
			break
		}
	}
	if err != nil {
		own = openHeld(l.Library)
		if own == nil {
			return err
		}
	}
	defer own.close()
	full := own
	if own.Section(".debug_info") == nil {
		if debug := own.debugFile(path, l.Library); debug != nil {
			defer debug.close()
			full = debug
		}
	}
	read(own, full)
	return nil
}

// readFile names sorted addresses.
func (l *library) readFile(addresses []uint64) error {
	return l.withFiles(func(own, full *binary) { l.name(addresses, own, full) })
}

func (l *library) name(addresses []uint64, own, full *binary) {
	functions := madeReadable(findFunctions(addresses, full.File, own.File))
	sources := findSources(addresses, full.File, l.Path)
	main := mainOf(own.image)
	for i, address := range addresses {
		f := functions[i]
		if f.name == "" {
			start, found := own.image.Function(address)
			if !found {
				start = address
			}
			f = (function{start, 0, l.offsetName(start)})
			if start == main {
				f.name = "main"
			}
		}
		if f.size > 0 {
			l.functions = append(l.functions, f)
		}
		l.frames[address] = l.framesOf(address, f, sources[i])
	}
	l.sortFunctions()
}

func (l *library) framesOf(address uint64, f function, sources []source) []*model.Frame {
	if len(sources) == 0 {
		return []*model.Frame{l.frame(address, f.name)}
	}
	frames := make([]*model.Frame, len(sources))
	for i, s := range sources {
		frames[i] = l.frame(address, cmp.Or(s.name, f.name))
		frames[i].File = s.file
		frames[i].Line = s.line
		frames[i].Inlined = i < len(sources)-1
	}
	// The symbol has the name under which the function is called, and its namespace.
	if f.size > 0 && f.name != fortranMain {
		frames[len(frames)-1].Function = f.name
	}
	return frames
}

// mainOf finds main in a stripped program, as the address that the start code hands to libc.
func mainOf(image *unwind.Image) uint64 {
	const size = 7
	code := image.Read(image.Entry(), 48)
	for i := 0; i+size <= len(code); i++ {
		switch operand := uint64(int32(le.Uint32(code[i+3:]))); string(code[i : i+3]) {
		case "\x48\x8d\x3d": // lea operand(%rip), %rdi
			return image.Entry() + uint64(i+size) + operand
		case "\x48\xc7\xc7": // mov $operand, %rdi
			return operand
		}
	}
	return 0
}
