package unpack

import (
	"archive/tar"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"github.com/rankprof/rankprof/internal/base/parallel"
	"github.com/rankprof/rankprof/internal/base/words"
)

// Several archives are unpacked into one tree at once, and none of them is trusted: a name or a link may lead out of
// the tree, and the contents may be endless. So every file is written through an os.Root, within a budget of bytes and
// entries. While files are written the tree holds no link of these archives, so that none can be written through.
// Links come last, and each leads to a place inside the tree. If two archives have a file of the same name, either
// copy is kept.

// An archive may expand to slack plus maxRatio times its size, up to maxBytes. GPU code packs unusually well:
// Debian's librocsparse0 grows fourteenfold.
const (
	slack      = 64 << 20
	maxRatio   = 100
	maxBytes   = 128 << 30
	maxEntries = 200_000
	maxPath    = 4096
)

// Error is what went wrong with one of the files.
type Error struct {
	File string
	Err  error
}

func (e *Error) Error() string { return fmt.Sprintf("%s: %v", e.File, e.Err) }
func (e *Error) Unwrap() error { return e.Err }

type link struct {
	name, target string // both from the top of the tree
	hard         bool
}

// An extraction is one archive's.
type extraction struct {
	*archive
	root  *os.Root
	links []link
	tops  []string
}

// Into unpacks archives into one tree, laid out like a ROCm. For each it returns the folders, such as opt/rocm-6.4.0,
// that the tree stands for. What a package has elsewhere, as in /etc, is left out.
func Into(ctx context.Context, folder string, files []string) (tops [][]string, err error) {
	root, err := os.OpenRoot(folder)
	if err != nil {
		return nil, err
	}
	defer func() { _ = root.Close() }()
	extractions := make([]extraction, len(files))
	errs := make([]error, len(files))
	parallel.Each(len(files), func(i int) {
		errs[i] = withArchive(files[i], func(a *archive, size int64) error {
			extractions[i] = extraction{archive: a, root: root}
			return extractions[i].run(ctx, min(slack+size*maxRatio, maxBytes))
		})
	})
	for i, x := range extractions {
		if errs[i] == nil {
			errs[i] = x.makeLinks()
		}
		if errs[i] != nil {
			return nil, &Error{files[i], errs[i]}
		}
		tops = append(tops, x.tops)
	}
	return tops, nil
}

func (x *extraction) run(ctx context.Context, limit int64) error {
	left := limit
	for range maxEntries {
		header, contents, err := x.next()
		if err == io.EOF { //nolint:errorlint // one that is wrapped tells of an archive that is cut
			return nil
		} else if err := cmp.Or(err, ctx.Err()); err != nil {
			return err
		}
		if header.Size < 0 || header.Size > left {
			return unsafe("it expands to more than %s", words.Bytes(limit))
		}
		if max(len(header.Name), len(header.Linkname)) > maxPath {
			return unsafe("it has a name longer than any path")
		}
		left -= header.Size
		if err := x.extract(header, contents); err != nil {
			return err
		}
	}
	return unsafe("it has more than %d entries", maxEntries)
}

func (x *extraction) extract(header *tar.Header, contents io.Reader) error {
	whole, err := x.clean(header.Name)
	if err != nil {
		return err
	}
	top, name, wanted := x.split(whole)
	if !wanted || name == "." || strings.Contains(whole+"/", "/.build-id/") {
		return nil
	}
	if !slices.Contains(x.tops, top) {
		x.tops = append(x.tops, top)
	}
	switch header.Typeflag {
	case tar.TypeDir:
		return x.mkdir(name)
	case tar.TypeReg, tar.TypeGNUSparse:
		return x.write(name, header, contents)
	case tar.TypeSymlink, tar.TypeLink:
		target, err := x.target(header, whole)
		if err != nil {
			return err
		}
		x.links = append(x.links, link{name, target, header.Typeflag == tar.TypeLink})
		return x.mkdir(path.Dir(name))
	}
	return nil // devices and pipes
}

func (x *extraction) mkdir(name string) error {
	err := x.root.MkdirAll(name, 0o777)
	// Another archive's extraction may have made it meanwhile.
	if errors.Is(err, fs.ErrExist) {
		err = x.root.MkdirAll(name, 0o777)
	}
	return err
}

// write keeps nothing of a mode but whether the file may be run.
func (x *extraction) write(name string, header *tar.Header, contents io.Reader) error {
	mode := os.FileMode(0o666)
	if header.Mode&0o111 != 0 {
		mode = 0o777
	}
	if err := x.mkdir(path.Dir(name)); err != nil {
		return err
	}
	_ = x.root.Remove(name)
	file, err := x.root.OpenFile(name, os.O_WRONLY|os.O_CREATE|os.O_EXCL, mode)
	if errors.Is(err, fs.ErrExist) {
		return nil // another archive has it too
	} else if err != nil {
		return err
	}
	written, err := io.Copy(file, io.LimitReader(contents, header.Size+1))
	if err == nil && written != header.Size {
		err = io.ErrUnexpectedEOF
	}
	return cmp.Or(err, file.Close())
}

// makeLinks comes last, so that nothing is written through a link. Each is rewritten to climb only through
// real folders and then only descend, which keeps any chain of them inside the tree.
func (x *extraction) makeLinks() error {
	for _, l := range x.links {
		for folder := path.Dir(l.name); folder != "."; folder = path.Dir(folder) {
			if info, err := x.root.Lstat(folder); err != nil || !info.IsDir() {
				return unsafe("its link %q lies below another link", l.name)
			}
		}
		var err error
		if l.hard {
			if info, err := x.root.Lstat(l.target); err != nil || !info.Mode().IsRegular() {
				return unsafe("its hard link %q leads to no file of its own", l.name)
			}
			err = x.root.Link(l.target, l.name)
		} else if l.name != l.target {
			relative, _ := filepath.Rel(path.Dir(l.name), l.target)
			err = x.root.Symlink(relative, l.name)
		}
		if err != nil && !errors.Is(err, fs.ErrExist) {
			return err
		}
	}
	return nil
}
