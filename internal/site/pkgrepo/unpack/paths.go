package unpack

import (
	"archive/tar"
	"fmt"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"github.com/rankprof/rankprof/internal/base/lazy"
)

// Unsafe is the error of an archive that is refused, though it can be read.
type Unsafe struct{ reason string }

func (u Unsafe) Error() string { return u.reason }

func unsafe(format string, args ...any) error { return Unsafe{fmt.Sprintf(format, args...)} }

var (
	// AMD's packages install below /opt, and a distribution's below /usr.
	packageTop = lazy.Regexp(`^(?:opt/rocm/core-[\d.]+|opt/[^/]+|usr/local|usr)(?:/|$)`)
	// A source release has all in one folder, such as omniperf-2.0.1.
	archiveTop = lazy.Regexp(
		`^(?:[a-z][a-z-]*-v?\d+\.\d[^/]*|(?:omniperf|omnitrace|rocprofiler-(?:compute|systems))[^/]*)(?:/|$)`)
)

// split parts a clean path into the folder that stands for the tree, and the rest. It fails for what has no place in
// the tree.
func (a *archive) split(name string) (top, rest string, ok bool) {
	if a.fromRoot {
		top = packageTop().FindString(name)
		ok = top != ""
	} else {
		top = archiveTop().FindString(name)
		ok = true
	}
	return strings.TrimSuffix(top, "/"), path.Clean(name[len(top):]), ok
}

// clean refuses a name that climbs, or that is absolute where names are not.
func (a *archive) clean(name string) (string, error) {
	if slices.Contains(strings.Split(name, "/"), "..") || path.IsAbs(name) && !a.fromRoot {
		return "", unsafe("its entry %q lies outside the prefix", name)
	}
	return path.Clean(strings.TrimLeft(name, "/")), nil
}

// target returns where in the tree a link leads. One to /opt/rocm/lib/x leads to lib/x.
func (a *archive) target(header *tar.Header, name string) (string, error) {
	target := path.Join(path.Dir(name), header.Linkname)
	switch {
	case path.IsAbs(header.Linkname) && !a.fromRoot:
		target = header.Linkname
	case path.IsAbs(header.Linkname) || header.Typeflag == tar.TypeLink:
		target = path.Clean(strings.TrimLeft(header.Linkname, "/"))
	}
	from, _, _ := a.split(name)
	to, rest, ok := a.split(target)
	isROCm := to == "opt/rocm" || strings.HasPrefix(to, "opt/rocm-")
	if !ok || !filepath.IsLocal(target) || to != from && (!a.fromRoot || !isROCm) {
		return "", unsafe("its link %q leads outside the prefix, to %q", header.Name, header.Linkname)
	}
	return rest, nil
}
